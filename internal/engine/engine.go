// Package engine states what differs between database engines: a connection, a
// Dialect, a Capture and a Loader. No package above it asks which engine it has.
package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/change"
)

// Database is one database of some engine. Making one opens nothing.
type Database struct {
	// Address is safe to show: it holds no secret.
	Address string
	// User is the role that Connect logs in as, or empty.
	User    string
	Connect func(context.Context) (Conn, error)
	// LockWait, unless zero, is how long a statement of a later connection waits for
	// a lock before it fails with a [change.LockError].
	LockWait time.Duration
	Dialect
	Capture
	Loader
}

// Isolation is the kind of transaction to begin.
type Isolation int

const (
	// Write is a transaction whose statements each see what is committed.
	Write Isolation = iota
	// Snapshot sees one state of the database, and writes only temporary tables.
	Snapshot
)

// Conn is one connection, for one goroutine at a time. It relies on no state
// that outlives a transaction, so that a pooler may sit in between. Values take
// the forms of [change.Kind] inside a transaction. An error that may pass is of
// class [change.ErrTransient], and a cancelled context stops a statement.
type Conn interface {
	Begin(ctx context.Context, isolation Isolation) error
	Commit(ctx context.Context) error
	// Rollback ends the transaction, if there is one, even after a cancellation.
	Rollback()
	// Exec runs one statement, and returns how many rows it changed.
	Exec(ctx context.Context, sql string, args ...change.Value) (int64, error)
	// Query passes each row to visit, which may keep it but may not use the
	// connection. An error from visit ends the query and is returned as it is.
	Query(ctx context.Context, sql string, args []change.Value, visit func(change.Row) error) error
	Close()
}

// ErrDenied is wrapped by errors that a missing right causes.
var ErrDenied = errors.New("`tidemark enable --dry-run` prints the rights that are needed")

// CleanupTime bounds a rollback or a goodbye after the context has ended.
const CleanupTime = 2 * time.Second

// Rows returns a whole result, which must be small.
func Rows(ctx context.Context, conn Conn, sql string, args ...change.Value) ([]change.Row, error) {
	var rows []change.Row
	err := conn.Query(ctx, sql, args, Collect(&rows))
	return rows, err
}

// Collect returns a visitor that appends to rows.
func Collect(rows *[]change.Row) func(change.Row) error {
	return func(row change.Row) error {
		*rows = append(*rows, row)
		return nil
	}
}

// Texts returns the first value of each row of a result.
func Texts(ctx context.Context, conn Conn, sql string, args ...change.Value) ([]string, error) {
	rows, err := Rows(ctx, conn, sql, args...)
	return change.Map(rows, func(row change.Row) string { return row[0].Text() }), err
}

// Batches passes a whole result through a batcher.
func Batches(ctx context.Context, conn Conn, batch change.Batcher, sql string, args ...change.Value) error {
	if err := conn.Query(ctx, sql, args, batch.Add); err != nil {
		return err
	}
	return batch.Flush()
}

// First returns the first row of a result, or nil if it has none.
func First(ctx context.Context, conn Conn, sql string, args ...change.Value) (change.Row, error) {
	rows, err := Rows(ctx, conn, sql, args...)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}

// Scalar returns the first value of a result, or NULL if it has none.
func Scalar(ctx context.Context, conn Conn, sql string, args ...change.Value) (change.Value, error) {
	row, err := First(ctx, conn, sql, args...)
	if row == nil {
		return change.Value{}, err
	}
	return row[0], nil
}

// ExecAll runs statements in order, and stops at the first error.
func ExecAll(ctx context.Context, conn Conn, statements []string) error {
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// InTransaction runs work in a writing transaction, and commits if it succeeds.
func InTransaction(ctx context.Context, conn Conn, work func() error) error {
	defer conn.Rollback()
	if err := conn.Begin(ctx, Write); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return conn.Commit(ctx)
}

// Sleep waits, or returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
