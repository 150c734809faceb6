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
		return c.queryPrepared(ctx, sql, args, visit)
	})
}

// queryPrepared has the server use the one plan, which it would otherwise take for too costly.
func (c *conn) queryPrepared(ctx context.Context, sql string, args []change.Value, visit func(change.Row) error) error {
	var batch pgconn.Batch
	batch.ExecParams("SET LOCAL plan_cache_mode = force_generic_plan", nil, nil, nil, nil)
	batch.ExecPrepared(c.prepared[sql], change.Map(args, encodeArgument), nil, nil)
	batch.ExecParams("SET LOCAL plan_cache_mode = auto", nil, nil, nil, nil)
	results, err := c.pg.ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return c.locateText(ctx, sql, args, c.fail(ctx, sql, err))
	}
	var arena engine.Arena
	for _, texts := range results[1].Rows {
		row, err := decodeRow(&arena, results[1].FieldDescriptions, texts)
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
