// Package capture installs, cuts and prunes a database's change log, in the same
// way on every engine. Its registry says what each log holds and since which
// version, and so whether a reader has a gap.
package capture

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/source"
)

// Tracker is one source's change log, for one goroutine at a time. It holds at
// most two connections, which it opens when it needs them.
type Tracker struct {
	DB *engine.Database

	archiver       Archiver
	reader, second engine.Conn
	// last is the registry as the latest snapshot saw it.
	last  *registry
	pulse string
	// sawChanges is set when new rows have been seen, so the next snapshot goes straight to a cut.
	sawChanges bool
	// streak counts the calls of MayHaveChanges in a row that said yes.
	streak   int
	prunedAt time.Time
	// advised is set once the engine's warnings have been logged.
	advised bool
}

// New returns the tracker of a database.
func New(db *engine.Database, archiver Archiver) *Tracker {
	return &Tracker{DB: db, archiver: archiver}
}

// Absent returns the tracker of a source that has no log. Whatever needs one
// fails with [source.ErrNoLog].
func Absent(address string) *Tracker {
	refuse := func(context.Context) (engine.Conn, error) { return nil, source.ErrNoLog }
	return New(&engine.Database{Address: address, Connect: refuse}, nil)
}

// Close closes the connections. The tracker can still be used, and reconnects.
func (t *Tracker) Close() {
	for _, conn := range []engine.Conn{t.reader, t.second} {
		if conn != nil {
			conn.Close()
		}
	}
	*t = Tracker{DB: t.DB, archiver: t.archiver, advised: t.advised}
}

// Conn returns the connection that snapshots read on, for use between them.
func (t *Tracker) Conn(ctx context.Context) (engine.Conn, error) { return t.connect(ctx, &t.reader) }

func (t *Tracker) connect(ctx context.Context, conn *engine.Conn) (engine.Conn, error) {
	if *conn == nil {
		opened, err := t.DB.Connect(ctx)
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", t.DB.Address, err)
		}
		*conn = opened
	}
	return *conn, nil
}

// sql fills in a fixed statement's markers and its {registry} tables.
func (t *Tracker) sql(statement string) string { return t.script(engine.Numbered(t.DB, statement)) }

func (t *Tracker) step(statement string, args ...change.Value) engine.Step {
	return engine.Step{SQL: t.sql(statement), Args: args}
}

func (t *Tracker) script(statement string) string {
	for _, name := range []string{engine.RegistryMeta, engine.RegistryCuts, engine.RegistryTables, engine.RegistryReaders} {
		statement = strings.ReplaceAll(statement, "{"+name+"}", t.DB.Registry(name))
	}
	return strings.TrimSpace(statement)
}

func version(v change.Version) change.Value { return change.Int(int64(v)) }

// RequireEnabled fails if nothing has ever been enabled on the source.
func (t *Tracker) RequireEnabled(ctx context.Context) error {
	conn, err := t.Conn(ctx)
	if err != nil {
		return err
	}
	if setUp, err := t.DB.IsSetUp(ctx, conn); err != nil || setUp {
		return err
	}
	return t.notEnabled()
}

func (t *Tracker) notEnabled() error {
	return fmt.Errorf("tracking is not enabled on %s; %w", t.DB.Address, source.ErrNotEnabled)
}

// steadyStreak is the streak from which changes are taken to come in a steady stream.
const steadyStreak = 3

// MayHaveChanges reports whether a tracked table may have changed since the last
// snapshot. It costs very little while nothing commits. Under a steady stream it
// does not look, until a snapshot finds nothing to cut.
func (t *Tracker) MayHaveChanges(ctx context.Context) (bool, error) {
	if t.last == nil {
		return true, nil
	}
	// Until a snapshot clears sawChanges, the last one tells nothing new.
	if t.streak >= steadyStreak && t.last.latest.Fresh && !t.sawChanges {
		t.sawChanges = true
		return true, nil
	}
	found, err := t.lookForChanges(ctx)
	t.streak++
	if !found {
		t.streak = 0
	}
	return found, err
}

func (t *Tracker) lookForChanges(ctx context.Context) (bool, error) {
	pulse, err := t.DB.Pulse(ctx, t.reader)
	if err != nil || pulse == t.pulse {
		return false, err
	}
	t.pulse = pulse
	// Whatever keeps the logs from being read, a full look will name.
	found, err := t.peek(ctx, t.last)
	t.sawChanges = found
	return found || err != nil, ctx.Err()
}

// BlocksWriters reports whether an open snapshot keeps the application from committing.
func (t *Tracker) BlocksWriters(ctx context.Context) (bool, error) {
	blocker, mayBlock := t.DB.Capture.(engine.Blocker)
	if !mayBlock {
		return false, nil
	}
	conn, err := t.Conn(ctx)
	if err != nil {
		return false, err
	}
	return blocker.BlocksWriters(ctx, conn)
}

// peek reports whether any log has rows beyond a registry's latest cut.
func (t *Tracker) peek(ctx context.Context, r *registry) (bool, error) {
	logs := r.probed()
	if len(logs) == 0 {
		return false, nil
	}
	if peeker, ok := t.DB.Capture.(engine.Peeker); ok {
		return peeker.Peek(ctx, t.reader, logs, r.latest)
	}
	found, err := t.DB.Probe(ctx, t.reader, logs, r.latest)
	return len(found) > 0, err
}
