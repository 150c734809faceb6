//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

// copyLimit is as fast as a load can be: binary COPY piped into COPY, and then the key.
func (l *lab) copyLimit(source, target *enginetest.DB) time.Duration {
	target.Exec("CREATE TABLE t (" + columns + ")")
	return l.pipeCopy(source, "t", target, "t", "ALTER TABLE t ADD PRIMARY KEY (id)")
}

// pipeCopy times a binary COPY from a table or query into a table, and then a statement on the target.
func (l *lab) pipeCopy(source *enginetest.DB, rows string, target *enginetest.DB, into, then string) time.Duration {
	ctx := context.Background()
	from, err := pgconn.Connect(ctx, source.Address)
	l.must(err)
	defer from.Close(ctx)
	to, err := pgconn.Connect(ctx, target.Address)
	l.must(err)
	defer to.Close(ctx)
	return timed(func() {
		reader, writer := io.Pipe()
		go func() {
			buffered := bufio.NewWriterSize(writer, 1<<16)
			_, err := from.CopyTo(ctx, buffered, "COPY "+rows+" TO STDOUT (FORMAT binary)")
			writer.CloseWithError(cmp.Or(err, buffered.Flush()))
		}()
		_, err := to.CopyFrom(ctx, reader, "COPY "+into+" FROM STDIN (FORMAT binary)")
		l.must(err)
		target.Exec(then)
	})
}

// subscription is PostgreSQL's logical replication of t, from a source without our triggers.
type subscription struct {
	*lab
	from, to *enginetest.DB
	name     string
}

// subscribe returns how long the first copy took, from when its worker was connected.
func (l *lab) subscribe(from, to *enginetest.DB) (subscription, time.Duration) {
	s := subscription{l, from, to, testserver.Name()}
	from.Exec("CREATE PUBLICATION " + s.name + " FOR TABLE t")
	to.Exec(createTable)
	l.settle()
	to.Exec(fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION %[1]s WITH (binary = true)", s.name, from.Address))
	l.Cleanup(func() { to.Exec("DROP SUBSCRIPTION " + s.name) })
	l.await(to, "SELECT FROM pg_subscription_rel WHERE srsubstate <> 'i'")
	took := timed(func() { l.await(to, "SELECT FROM pg_subscription_rel WHERE srsubstate IN ('f', 's', 'r')") })
	l.await(to, "SELECT FROM pg_subscription_rel WHERE srsubstate = 'r'")
	return s, took
}

func (s subscription) activeSlot() string {
	return fmt.Sprintf("SELECT FROM pg_replication_slots WHERE slot_name = '%s' AND active", s.name)
}

func (s subscription) pause() {
	s.to.Exec("ALTER SUBSCRIPTION " + s.name + " DISABLE")
	s.await(s.from, s.activeSlot()+" = false")
}

func (s subscription) resume() {
	s.to.Exec("ALTER SUBSCRIPTION " + s.name + " ENABLE")
	s.await(s.from, s.activeSlot())
}

// passOthers waits for the slot to read past the others' writes, which a timed stretch must not have to.
func (s subscription) passOthers() {
	s.await(s.from, "SELECT FROM pg_stat_replication WHERE sent_lsn >= pg_current_wal_flush_lsn()")
}

// catchUp times the replication of writes that were made while it was stopped.
func (s subscription) catchUp(write func(*enginetest.DB)) time.Duration {
	s.passOthers()
	s.pause()
	write(s.from)
	arrived := mark(s.from)
	s.to.Exec("VACUUM ANALYZE t")
	s.settle()
	s.resume()
	took := timed(func() { s.await(s.to, arrived) })
	same(s.from, s.to)
	return took
}
