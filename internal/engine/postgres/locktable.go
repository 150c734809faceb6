package postgres

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/engine"
)

// tablesAtOnce is how many tables tidemark works on before it gives their locks
// back. A transaction keeps a lock on each table and index that it has touched,
// and the server has room for about 6,400 by default. When that is full, the
// application's statements fail too.
const tablesAtOnce = 100

// giveBackLocks leaves a snapshot with only the locks that it began with. Rolling
// back to a savepoint does that, and keeps the snapshot.
const giveBackLocks = "ROLLBACK TO few_locks"

// readCatalog keeps no lock in a snapshot, where a VACUUM FULL of the
// catalog would wait for the snapshot, and every session behind it.
func (c *conn) readCatalog(ctx context.Context, steps ...engine.Step) error {
	if c.reading && c.pg.TxStatus() == 'T' {
		steps = append(steps, engine.Step{SQL: giveBackLocks})
	}
	// Even a single run reads the source's catalog twice, and most of a reading is planning.
	return c.pipeline(ctx, 1, steps)
}

// releaseLocks is called before each query. A snapshot of many tables gives locks back every so often.
func (c *conn) releaseLocks(ctx context.Context) error {
	if c.untilRelease == 0 || c.pg.TxStatus() != 'T' {
		return nil
	}
	c.untilRelease--
	if c.untilRelease > 0 {
		return nil
	}
	c.untilRelease = tablesAtOnce
	return c.script(ctx, giveBackLocks)
}

// inBatches reads many logs a few at a time, and gives back the locks of each batch.
func inBatches(ctx context.Context, c engine.Conn, logs []engine.Log, read func([]engine.Log) error) error {
	for batch := range slices.Chunk(logs, tablesAtOnce) {
		var err error
		if reader := c.(*conn); len(logs) > tablesAtOnce && reader.pg.TxStatus() == 'T' {
			err = reader.withoutKeepingLocks(ctx, func() error { return read(batch) })
		} else {
			err = read(batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) withoutKeepingLocks(ctx context.Context, read func() error) error {
	// Rolling back to the outer savepoint would remove this one.
	defer func(count int) { c.untilRelease = count }(c.untilRelease)
	c.untilRelease = 0
	if err := c.script(ctx, "SAVEPOINT batch"); err != nil {
		return err
	}
	if err := read(); err != nil {
		return err
	}
	return c.script(ctx, "ROLLBACK TO batch; RELEASE batch")
}
