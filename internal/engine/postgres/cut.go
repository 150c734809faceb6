package postgres

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// BeginRead locks before the snapshot is taken: after a concurrent rewrite or
// TRUNCATE, an older snapshot would read a table as empty.
func (p postgres) BeginRead(ctx context.Context, reader engine.Conn, tables []change.TableName) error {
	c := reader.(*conn)
	// Giving up before the server looks for deadlocks keeps a migration from being the victim.
	script := "SET LOCAL lock_timeout = '500ms'; "
	if len(tables) > 0 {
		names := change.Map(tables, func(t change.TableName) string { return engine.QuoteTable(p, t) })
		script += "LOCK TABLE " + engine.List(names) + " IN ACCESS SHARE MODE; "
	}
	if _, err := c.begin(ctx, engine.Snapshot, script+"SAVEPOINT few_locks"); err != nil {
		return err
	}
	c.reading = true
	if len(tables) > tablesAtOnce {
		c.untilRelease = tablesAtOnce
	}
	return nil
}

func (p postgres) BeginCut(ctx context.Context, reader engine.Conn, second func() (engine.Conn, error), tables []change.TableName) (engine.Cutting, error) {
	writer, err := second()
	if err != nil {
		return nil, err
	}
	slot, err := p.lockSlot(ctx, reader.(*conn), writer.(*conn))
	if err == nil {
		err = p.BeginRead(ctx, reader, tables)
	}
	if err == nil && slot != nil {
		err = slot.drainInto(ctx, reader.(*conn))
	}
	return cutting{reader: reader, writer: writer, slot: slot}, err
}

// lockCut polls. Waiting inside the server would hold a pooler's connection that the lock's holder needs.
func (p postgres) lockCut(ctx context.Context, c engine.Conn) error {
	for start := time.Now(); time.Since(start) < engine.LockWait; {
		if held, err := tryLock(ctx, c, cutLock); held || err != nil {
			return err
		}
		if err := engine.Sleep(ctx, 2*time.Millisecond); err != nil {
			return err
		}
	}
	return engine.CutLockError(p.address())
}

// tryLock leaves c in a transaction that holds the lock, or in none.
func tryLock(ctx context.Context, c engine.Conn, key int64) (bool, error) {
	held, err := c.(*conn).begin(ctx, engine.Write, fmt.Sprintf("SELECT pg_try_advisory_xact_lock(%d)", key))
	if held != "t" {
		c.Rollback()
		return false, err
	}
	return true, nil
}

type cutting struct {
	reader, writer engine.Conn
	// slot is nil unless one was drained.
	slot *slot
}

func (c cutting) Writer() engine.Conn { return c.writer }

func (c cutting) Mark(ctx context.Context, _ change.Version, _ []engine.Log) (string, error) {
	snapshot, err := engine.Scalar(ctx, c.reader, "SELECT pg_current_snapshot()")
	return snapshot.Text(), err
}

// commitDurably waits for the disk whatever the server's default: a target is about to rely on the cut.
const commitDurably = `SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';
COMMIT`

func (c cutting) Commit(ctx context.Context) error {
	if err := c.writer.(*conn).script(ctx, commitDurably); err != nil || c.slot == nil {
		return err
	}
	return c.slot.release(ctx)
}

// Probe reads one row of each log, and its alarms.
func (postgres) Probe(ctx context.Context, reader engine.Conn, logs []engine.Log, last engine.Cut) (map[int]engine.LogOp, error) {
	found := map[int]engine.LogOp{}
	return found, inBatches(ctx, reader, logs, func(logs []engine.Log) error {
		probes := change.Map(logs, func(log engine.Log) string { return fmt.Sprintf(probeLog, log.ID, logName(log)) })
		query := fmt.Sprintf(probeLogs, unseen("$1::pg_snapshot", "pg_current_snapshot()"), engine.List(probes))
		operations, err := engine.ProbeRows(ctx, reader, query, change.Text(last.Mark))
		maps.Copy(found, operations)
		return err
	})
}

const (
	probeLog = `(%d, (
  SELECT l.op FROM unseen r, LATERAL (SELECT op FROM %s WHERE xid BETWEEN r.lo AND r.hi ORDER BY xid LIMIT 1) l LIMIT 1))`
	probeLogs = `WITH unseen AS MATERIALIZED (%s)
SELECT p.log, greatest(p.op, (
  SELECT max(a.op)
  FROM unseen r, LATERAL (SELECT op FROM tidemark.alarms
    WHERE log IN (p.log, -p.log) AND xid BETWEEN r.lo AND r.hi OFFSET 0) a))
FROM (VALUES %s) p (log, op)`
)

func (postgres) Pulse(ctx context.Context, c engine.Conn) (string, error) {
	return c.(*conn).bare(ctx, "SELECT pg_current_snapshot()")
}
