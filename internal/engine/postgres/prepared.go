package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// The queries of the catalog take ten times as long to plan as to run, and a continuous job
// makes three after every commit. A connection that goes on making one keeps its plan.

// prepareAfter is how often a query is planned for its own arguments first.
const prepareAfter = 3

// plannedOnce is Query for a constant statement, whose columns' types no DDL can change.
func (c *conn) plannedOnce(ctx context.Context, sql string, args []change.Value, visit func(change.Row) error) error {
	return c.underSettings(ctx, func() error {
		c.uses[sql]++
		if c.uses[sql] == prepareAfter {
			if err := c.prepare(ctx, sql); err != nil {
				return err
			}
		}
		if c.prepared[sql] == "" {
			return c.query(ctx, sql, args, visit)
		}
		if err := c.script(ctx, "SET LOCAL plan_cache_mode = force_generic_plan"); err != nil {
			return err
		}
		if err := c.query(ctx, sql, args, visit); err != nil {
			return err
		}
		return c.script(ctx, "SET LOCAL plan_cache_mode = auto")
	})
}

// prepare names a statement, unless a pooler is in between: it makes up the process id that it gives a client.
func (c *conn) prepare(ctx context.Context, sql string) error {
	pid, err := c.bare(ctx, "SELECT pg_backend_pid()")
	if err != nil || pid != fmt.Sprint(c.pg.PID()) {
		return err
	}
	name := change.Prefix + engine.Hash(sql)
	if _, err := c.pg.Prepare(ctx, name, sql, nil); err != nil {
		return c.fail(ctx, sql, err)
	}
	c.prepared[sql] = name
	return nil
}

func (c *conn) execute(ctx context.Context, sql string, args []change.Value) *pgconn.ResultReader {
	encoded := change.Map(args, encodeArgument)
	if name := c.prepared[sql]; name != "" {
		return c.pg.ExecPrepared(ctx, name, encoded, nil, nil)
	}
	return c.pg.ExecParams(ctx, sql, encoded, nil, nil, nil)
}
