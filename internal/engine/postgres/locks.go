package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const lockNotAvailable = "55P03"

// limitLocks bounds the waits of the transaction that it runs in.
func (c *conn) limitLocks() string {
	return fmt.Sprintf("SET LOCAL lock_timeout = %d; ", c.lockWait.Milliseconds())
}

// underSettings gives a statement that is in no transaction one of its own, in which
// [settings] and the limit on waits hold: a session's would outlive it behind a pooler.
// Under the server's defaults, a SERIALIZABLE read of a log could also fail the
// application's commit. A connection with no limit is an ordinary client's.
func (c *conn) underSettings(ctx context.Context, statement func() error) error {
	if c.pg.TxStatus() != 'I' || c.lockWait == 0 {
		return statement()
	}
	return engine.InTransaction(ctx, c, statement)
}

// bare returns the one value of a query that needs no [settings], in one round trip.
// An extended query's portal would also keep a snapshot, and hold back vacuum, until the transaction ends.
func (c *conn) bare(ctx context.Context, query string) (string, error) {
	return c.value(ctx, c.limitLocks()+query)
}

// fail classifies a statement's error, and says what a lock timeout was for.
func (c *conn) fail(ctx context.Context, statement string, err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); !ok || server.Code != lockNotAvailable || ctx.Err() != nil {
		return classify(ctx, err)
	}
	if statement == awaitCutLock {
		return engine.CutLockError(c.address())
	}
	tables := engine.TablesIn(statement)
	holder := c.findHolder(ctx, tables)
	if holder == nil {
		return engine.TableLockError(c.address(), tables)
	}
	locked := engine.TableLockError(c.address(), []string{holder[0].Text()})
	locked.Lock += fmt.Sprintf(", which process %d is using", holder[1].Int())
	return locked
}

// selectHolder finds the strongest lock on some tables, and among equals the oldest transaction's.
const selectHolder = `SELECT c.relname, l.pid
FROM pg_locks l
JOIN pg_class c ON c.oid = l.relation
JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()
JOIN pg_stat_activity a ON a.pid = l.pid
WHERE c.relname = ANY ($1::name[]) AND l.pid <> $2::bigint
ORDER BY array_position(ARRAY['AccessExclusiveLock', 'ExclusiveLock', 'ShareRowExclusiveLock', 'ShareLock',
  'ShareUpdateExclusiveLock', 'RowExclusiveLock', 'RowShareLock'], l.mode), l.granted DESC, a.xact_start
LIMIT 1`

// findHolder returns a table and a process, or nil. It asks on another connection,
// since the transaction has failed, and briefly, since the catalog may be what is locked.
func (c *conn) findHolder(ctx context.Context, tables []string) change.Row {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	other, err := c.connect(ctx, 0)
	if err != nil {
		return nil
	}
	defer other.Close()
	names := change.Map(tables, func(name string) change.Value { return change.Text(strings.TrimPrefix(name, "tidemark.")) })
	holder, _ := engine.First(ctx, other, selectHolder, array(names), change.Int(int64(c.pg.PID())))
	return holder
}
