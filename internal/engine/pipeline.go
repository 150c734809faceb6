package engine

import (
	"context"

	"github.com/tidemark/tidemark/internal/change"
)

// Step is a statement that every run repeats with the same text, on the catalog or on
// tidemark's bookkeeping. An engine may keep its plan, so it must not read a log or a user's table.
type Step struct {
	SQL  string
	Args []change.Value
	// Visit takes the rows of a query, and is nil for any other statement.
	Visit func(change.Row) error
}

// Pipeliner is a connection that sends several steps in one round trip.
type Pipeliner interface {
	Pipeline(ctx context.Context, steps ...Step) error
}

// Pipeline runs steps in order, and returns the first error. The steps that
// follow a failed Visit may still run, but their rows are not visited.
func Pipeline(ctx context.Context, conn Conn, steps ...Step) (err error) {
	if pipeliner, ok := conn.(Pipeliner); ok {
		return pipeliner.Pipeline(ctx, steps...)
	}
	for _, step := range steps {
		if step.Visit == nil {
			_, err = conn.Exec(ctx, step.SQL, step.Args...)
		} else {
			err = conn.Query(ctx, step.SQL, step.Args, step.Visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
