package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// session is the driver's own connection. A pool would lose temporary tables and locks.
type session interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
}

// conn prepares every query, as only the binary protocol sends a FLOAT unrounded.
type conn struct {
	mysql
	session  session
	lockWait time.Duration
	// id is the server's number for the connection, or 0 until that is known.
	id int64
	// user is the account that the server matched, as USER@HOST.
	user                 string
	inTransaction, wrote bool
	// maxPacket is the longest value that the server takes, and lowerCase whether it folds tables' names.
	maxPacket int
	lowerCase bool
	page      pageSize
	// stages holds the temporary tables, which a rollback would leave.
	stages []string
	// latest is the statement that exec last prepared, and repeated the last that it ran twice.
	latest, repeated prepared
}

// prepared is a statement that the server holds, or the zero value for none.
type prepared struct {
	sql       string
	statement driver.Stmt
}

func (p *prepared) drop() {
	if p.statement != nil {
		_ = p.statement.Close()
	}
	*p = prepared{}
}

func (c *conn) Begin(ctx context.Context, isolation engine.Isolation) error {
	if isolation == engine.Snapshot {
		return c.beginSnapshot(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT")
	}
	c.inTransaction, c.wrote = true, true
	return c.script(ctx, "START TRANSACTION")
}

func (c *conn) beginSnapshot(ctx context.Context, start string) error {
	c.inTransaction = true
	return c.script(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", start)
}

func (c *conn) Commit(ctx context.Context) error { return c.end(ctx, "COMMIT") }

func (c *conn) Rollback() {
	if !c.inTransaction {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), engine.CleanupTime)
	defer cancel()
	if c.end(ctx, "ROLLBACK", "UNLOCK TABLES") != nil {
		c.Close()
	}
}

// end also gives up what other engines tie to a transaction, and this one to the session.
func (c *conn) end(ctx context.Context, statements ...string) error {
	if len(c.stages) > 0 {
		statements = append(statements, "DROP TEMPORARY TABLE IF EXISTS "+engine.List(c.stages))
	}
	if c.wrote {
		// A plan takes the lock twice: see [mysql.LockPlan].
		release := fmt.Sprintf("SET @tidemark_released = RELEASE_LOCK(%s) + RELEASE_LOCK(%[1]s)", c.cutLock())
		statements = append(statements, release+", "+c.limitLocks())
	}
	c.stages = nil
	c.dropKept()
	if err := c.script(ctx, statements...); err != nil {
		return err
	}
	c.inTransaction, c.wrote = false, false
	return nil
}

func (c *conn) Close() { _ = c.session.Close() }

func (c *conn) script(ctx context.Context, statements ...string) error {
	return engine.ExecAll(ctx, c, statements)
}

func (c *conn) Exec(ctx context.Context, sql string, args ...change.Value) (int64, error) {
	sql, err := c.twinStages(ctx, sql)
	if err != nil {
		return 0, err
	}
	result, err := c.exec(ctx, sql, args)
	if err != nil {
		return 0, c.fail(ctx, sql, err)
	}
	return result.RowsAffected()
}

// exec keeps statements prepared, at most until the transaction ends. The server takes nearly as long to
// prepare a long INSERT as to run it, so a load's full one outlasts the shorter ones that end its batches.
func (c *conn) exec(ctx context.Context, sql string, args []change.Value) (driver.Result, error) {
	if len(args) == 0 {
		return c.session.ExecContext(ctx, sql, nil)
	}
	if sql == c.latest.sql {
		c.latest, c.repeated = c.repeated, c.latest
	}
	chosen := c.repeated
	if sql != chosen.sql {
		c.latest.drop()
		statement, err := c.session.PrepareContext(ctx, sql)
		if err != nil {
			return nil, err
		}
		c.latest = prepared{sql: sql, statement: statement}
		chosen = c.latest
	}
	return chosen.statement.(driver.StmtExecContext).ExecContext(ctx, encodeArguments(args))
}

func (c *conn) dropKept() {
	c.latest.drop()
	c.repeated.drop()
}

func (c *conn) Query(ctx context.Context, sql string, args []change.Value, visit func(change.Row) error) error {
	err := c.open(ctx, sql, args, func(result driver.Rows) error {
		decoders := decodersOf(result)
		raw := make([]driver.Value, len(decoders))
		var arena engine.Arena
		for {
			if err := result.Next(raw); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return c.fail(ctx, sql, err)
			}
			row := arena.Row(len(raw))
			for i, v := range raw {
				row[i] = decoders[i].decode(&arena, v)
			}
			if err := visit(row); err != nil {
				return err
			}
		}
	})
	if err == nil && c.isMariaDB.Load() && strings.Contains(sql, " information_schema.") {
		return c.checkSkipped(ctx)
	}
	return err
}

func (c *conn) open(ctx context.Context, sql string, args []change.Value, read func(driver.Rows) error) error {
	sql, err := c.twinStages(ctx, sql)
	if err != nil {
		return err
	}
	statement, err := c.session.PrepareContext(ctx, sql)
	if err != nil {
		return c.fail(ctx, sql, err)
	}
	defer statement.Close()
	result, err := statement.(driver.StmtQueryContext).QueryContext(ctx, encodeArguments(args))
	if err != nil {
		return c.fail(ctx, sql, err)
	}
	defer result.Close()
	return read(result)
}
