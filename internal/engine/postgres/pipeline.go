package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// A continuous job reads the catalog and its bookkeeping after every commit. Those
// statements take far longer to send and to plan than to run, so they travel
// together, and a connection that goes on making one keeps its plan.

const (
	// prepareAt is the use at which a statement is taken to be one that repeats.
	prepareAt = 3
	// replanEvery counts pipelines. Without autovacuum, a plan made for a small table would outlive its growth.
	replanEvery = 10_000
)

// keptPlans is what a connection knows of the steps that it has run.
type keptPlans struct {
	pipelines int
	// uses and names are by statement.
	uses  map[string]int
	names map[string]string
}

// Pipeline implements [engine.Pipeliner].
func (c *conn) Pipeline(ctx context.Context, steps ...engine.Step) error {
	return c.pipeline(ctx, prepareAt, steps)
}

// pipeline prepares each step at its nth use.
func (c *conn) pipeline(ctx context.Context, nth int, steps []engine.Step) error {
	return c.underSettings(ctx, func() error {
		if err := c.keepPlans(ctx, nth, steps); err != nil {
			return err
		}
		// The server would otherwise take the one plan for too costly.
		if slices.ContainsFunc(steps, func(s engine.Step) bool { return s.Args != nil && c.plans.names[s.SQL] != "" }) {
			steps = slices.Concat(
				[]engine.Step{{SQL: "SET LOCAL plan_cache_mode = force_generic_plan"}},
				steps,
				[]engine.Step{{SQL: "SET LOCAL plan_cache_mode = auto"}})
		}
		return c.send(ctx, steps)
	})
}

func (c *conn) send(ctx context.Context, steps []engine.Step) error {
	var batch pgconn.Batch
	for _, step := range steps {
		args := change.Map(step.Args, encodeArgument)
		if name := c.plans.names[step.SQL]; name != "" {
			batch.ExecPrepared(name, args, nil, nil)
		} else {
			batch.ExecParams(step.SQL, args, nil, nil, nil)
		}
	}
	results := c.pg.ExecBatch(ctx, &batch)
	var current engine.Step
	var visitErr error
	for _, current = range steps {
		if !results.NextResult() {
			break
		}
		visitErr = visitRows(results.ResultReader(), current.Visit)
		if _, err := results.ResultReader().Close(); err != nil || visitErr != nil {
			break
		}
	}
	if err := results.Close(); visitErr == nil {
		return c.locateText(ctx, current.SQL, current.Args, c.fail(ctx, current.SQL, err))
	}
	return visitErr
}

func (c *conn) keepPlans(ctx context.Context, nth int, steps []engine.Step) error {
	for _, step := range steps {
		c.plans.uses[step.SQL]++
		if c.plans.uses[step.SQL] != nth {
			continue
		}
		if err := c.prepare(ctx, step.SQL); err != nil {
			return err
		}
	}
	c.plans.pipelines++
	if c.plans.pipelines%replanEvery == 0 {
		return c.script(ctx, "DISCARD PLANS")
	}
	return nil
}

// prepare names a statement, unless a pooler is in between: it makes up the process id that it gives a client.
func (c *conn) prepare(ctx context.Context, sql string) error {
	if len(c.plans.names) == 0 {
		pid, err := c.value(ctx, "SELECT pg_backend_pid()")
		if err != nil || pid != fmt.Sprint(c.pg.PID()) {
			return err
		}
	}
	name := change.Prefix + engine.Hash(sql)
	if _, err := c.pg.Prepare(ctx, name, sql, nil); err != nil {
		return c.fail(ctx, sql, err)
	}
	c.plans.names[sql] = name
	return nil
}
