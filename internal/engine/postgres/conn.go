package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// conn exchanges values as text, which is exact for every type, and behind
// a pooler uses only unnamed statements.
type conn struct {
	postgres
	pg       *pgconn.PgConn
	lockWait time.Duration
	// reading is set in a transaction that [postgres.BeginRead] began.
	reading bool
	// untilRelease counts down the queries for [conn.releaseLocks], and is 0 in most transactions.
	untilRelease int
	slots        slotReader
	plans        keptPlans
}

// settings fix the text of values. Row security becomes an error rather than a
// partial copy. The rest suit statements that look up batches of keys in order:
// compiling them takes longer than they do.
const settings = `SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL TimeZone = 'UTC'; SET LOCAL IntervalStyle = postgres;
SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL lc_monetary = 'C';
SET LOCAL quote_all_identifiers = off; SET LOCAL array_nulls = on; SET LOCAL xmloption = content;
SET LOCAL row_security = off; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1; SET LOCAL work_mem = '64MB';
`

func (c *conn) Begin(ctx context.Context, isolation engine.Isolation) error {
	_, err := c.begin(ctx, isolation, "")
	return err
}

// begin also runs a script in the same round trip, and returns its [conn.value].
func (c *conn) begin(ctx context.Context, isolation engine.Isolation, script string) (string, error) {
	c.reading = false
	c.untilRelease = 0
	level := "READ COMMITTED"
	if isolation == engine.Snapshot {
		level = "REPEATABLE READ"
	}
	return c.value(ctx, "BEGIN ISOLATION LEVEL "+level+"; "+c.limitLocks()+settings+script)
}

func (c *conn) Commit(ctx context.Context) error {
	if c.pg.TxStatus() == 'E' {
		// COMMIT would roll back and report success.
		return errors.New("commit: the transaction has failed")
	}
	return c.script(ctx, "COMMIT")
}

func (c *conn) Rollback() {
	if c.pg.IsClosed() || c.pg.TxStatus() == 'I' {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), engine.CleanupTime)
	defer cancel()
	_ = c.script(ctx, "ROLLBACK")
}

func (c *conn) Close() {
	c.slots.close()
	ctx, cancel := context.WithTimeout(context.Background(), engine.CleanupTime)
	defer cancel()
	_ = c.pg.Close(ctx)
	// After a cancellation the driver is still telling the server to stop.
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
	}
}

func (c *conn) script(ctx context.Context, sql string) error {
	return c.fail(ctx, sql, c.pg.Exec(ctx, sql).Close())
}

// value runs a script, and returns the first value of its last statement, if that has one.
func (c *conn) value(ctx context.Context, script string) (string, error) {
	results, err := c.pg.Exec(ctx, script).ReadAll()
	if err != nil {
		return "", c.fail(ctx, script, err)
	}
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0]), nil
	}
	return "", nil
}

func (c *conn) Exec(ctx context.Context, sql string, args ...change.Value) (changed int64, err error) {
	err = c.underSettings(ctx, func() error {
		tag, err := c.pg.ExecParams(ctx, sql, change.Map(args, encodeArgument), nil, nil, nil).Close()
		changed = tag.RowsAffected()
		return c.fail(ctx, sql, err)
	})
	return changed, err
}

func (c *conn) Query(ctx context.Context, sql string, args []change.Value, visit func(change.Row) error) error {
	if err := c.releaseLocks(ctx); err != nil {
		return err
	}
	if err := c.underSettings(ctx, func() error { return c.query(ctx, sql, args, visit) }); err != nil {
		return err
	}
	return c.checkRewritten(ctx, sql)
}

func (c *conn) query(ctx context.Context, sql string, args []change.Value, visit func(change.Row) error) error {
	result := c.pg.ExecParams(ctx, sql, change.Map(args, encodeArgument), nil, nil, nil)
	visitErr := visitRows(result, visit)
	if _, err := result.Close(); visitErr == nil {
		return c.locateText(ctx, sql, args, c.fail(ctx, sql, err))
	}
	return visitErr
}

// visitRows leaves an error of the server's to the closing of result.
func visitRows(result *pgconn.ResultReader, visit func(change.Row) error) error {
	var arena engine.Arena
	for result.NextRow() {
		row, err := decodeRow(&arena, result.FieldDescriptions(), result.Values())
		if err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// serverError words a server's error for users.
type serverError struct{ *pgconn.PgError }

func (e serverError) Error() string {
	if e.Detail == "" {
		return e.Message
	}
	return e.Message + ": " + strings.ReplaceAll(e.Detail, "\n", " ")
}

func (e serverError) Unwrap() error { return e.PgError }

// transientCodes are SQLSTATE codes and classes: connection faults, conflicts
// and deadlocks, too many connections, a slot in use, and shutdowns.
var transientCodes = []string{"08", "40", "53300", "55006", "57P01", "57P02", "57P03", "57P05"}

func classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	server, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !ok:
		return change.Transient(fmt.Errorf("connection lost: %w", err))
	case slices.ContainsFunc(transientCodes, func(code string) bool { return strings.HasPrefix(server.Code, code) }):
		return change.Transient(serverError{server})
	case server.Routine == "check_enable_rls":
		return fmt.Errorf("%w; a copy must see every row, so give the role BYPASSRLS", serverError{server})
	case server.Code == "42501":
		return fmt.Errorf("%w; %w", serverError{server}, engine.ErrDenied)
	case server.Code == "25006":
		return fmt.Errorf("%w; connect to the primary, with a role whose default_transaction_read_only is off", serverError{server})
	case server.Code == "3D000", strings.HasPrefix(server.Code, "28"):
		return fmt.Errorf("%w; check the user, password and database in the URL", serverError{server})
	default:
		return serverError{server}
	}
}
