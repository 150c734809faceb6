package capture

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// begin leaves the reader in a snapshot that is exactly the registry's latest
// cut. It makes a cut only if there is something new, and only then takes a lock.
func (t *Tracker) begin(ctx context.Context, tables []change.TableName) (*registry, error) {
	reader, err := t.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if !t.sawChanges {
		if r, err := t.beginQuietly(ctx, tables); r != nil || err != nil {
			return r, err
		}
		reader.Rollback()
	}
	t.sawChanges = false
	cutting, err := t.DB.BeginCut(ctx, reader, func() (engine.Conn, error) { return t.connect(ctx, &t.second) }, tables)
	defer func() {
		if t.second != nil {
			t.second.Rollback()
		}
	}()
	if err != nil {
		return nil, err
	}
	r, err := t.loadEnabled(ctx)
	if err != nil {
		return nil, err
	}
	found, err := t.advance(ctx, reader, r, true)
	if err == nil && found.any {
		err = t.store(ctx, cutting, r, found)
	}
	if err != nil {
		return nil, err
	}
	return r, cutting.Commit(ctx)
}

// news is what a snapshot sees that the latest cut did not.
type news struct {
	any bool
	// altered holds the tables whose registry row must change.
	altered []*Table
}

// beginQuietly begins a snapshot without the lock. It returns nil if that needs a cut.
func (t *Tracker) beginQuietly(ctx context.Context, tables []change.TableName) (*registry, error) {
	if err := t.DB.BeginRead(ctx, t.reader, tables); err != nil {
		return nil, err
	}
	r, err := t.loadEnabled(ctx)
	if err != nil {
		return nil, err
	}
	found, err := t.advance(ctx, t.reader, r, false)
	if err != nil || found.any {
		return nil, err
	}
	if written, err := t.peek(ctx, r); err != nil || written {
		return nil, err
	}
	return r, nil
}

func (t *Tracker) loadEnabled(ctx context.Context) (*registry, error) {
	r, err := t.load(ctx, t.reader)
	if r == nil && err == nil {
		err = t.notEnabled()
	}
	return r, err
}

// advance brings the tables of r, in memory, to what the next cut would make them.
// Without probe, it leaves their logs' rows out of account.
func (t *Tracker) advance(ctx context.Context, conn engine.Conn, r *registry, probe bool) (news, error) {
	found := news{any: r.source == ""}
	if len(r.tables) == 0 {
		return found, nil
	}
	healths, err := t.DB.Inspect(ctx, conn, logsOf(r.tables))
	if err != nil {
		return found, err
	}
	for i, table := range r.tables {
		table.LogGone = healths[i].LogGone
	}
	var operations map[int]engine.LogOp
	if logs := r.probed(); probe && len(logs) > 0 {
		if operations, err = t.DB.Probe(ctx, conn, logs, r.latest); err != nil {
			return found, err
		}
	}
	next := r.latest.Version + 1
	for i, table := range r.tables {
		before := encode(table.State)
		if err := table.observe(t.DB, healths[i], operations[table.ID], next); err != nil {
			return found, err
		}
		if operations[table.ID] != 0 {
			table.Changed = next
		}
		if table.Changed == next || encode(table.State) != before {
			found.any = true
			found.altered = append(found.altered, table)
		}
	}
	return found, nil
}

// observe records, as of version, what happened to a table outside its log.
func (t *Table) observe(cutter engine.Cutter, health engine.Health, highest engine.LogOp, version change.Version) error {
	s := &t.State
	for len(s.Started) < t.Revision {
		s.Started = append(s.Started, version)
	}
	if s.Signature != "" && health.Signature != "" && s.Signature != health.Signature {
		drifts, err := cutter.Drift(s.Signature, health.Signature)
		if err != nil {
			return err
		}
		for _, drift := range drifts {
			s.raise(Floor{Column: drift.Column, Version: version, Cause: drift.Cause})
			if drift.Lasting {
				s.Untrusted = drift.Cause
			}
		}
	}
	if health.LogGone {
		s.Untrusted = "its log table was dropped"
	}
	switch highest {
	case engine.LogUnreadable:
		s.Untrusted = cmp.Or(s.Untrusted, health.Broken, "a key or link column was renamed, dropped or retyped, so its triggers no longer fit")
	case engine.LogTruncate:
		s.raise(Floor{Version: version, Cause: Truncated})
	case engine.LogPartial:
		t.loseOptional()
	case engine.LogMiscounted:
		s.raise(Floor{Version: version, Cause: "it was truncated, or written while its trigger was disabled or bypassed"})
	case engine.LogSlotLost:
		s.raise(Floor{Version: version, Cause: "the replication slot was lost, or read by another client"})
	case engine.LogNoOldRow:
		s.raise(Floor{Version: version, Cause: "it was written while its replica identity was not FULL"})
	case engine.LogExpired:
		s.raise(Floor{Version: version, Cause: expired})
	}
	if s.Broken != health.Broken {
		s.raise(Floor{Version: version, Cause: cmp.Or(health.Broken, s.Broken)})
	}
	s.Broken = health.Broken
	s.Signature = cmp.Or(health.Signature, s.Signature)
	return nil
}

// Truncated is the cause of the floor that a TRUNCATE leaves.
const Truncated = "it was truncated"

// raise keeps the last floor of each cause, newest first: a history records them all.
func (s *State) raise(f Floor) {
	others := slices.DeleteFunc(s.Floors, func(old Floor) bool { return old.Column == f.Column && old.Cause == f.Cause })
	s.Floors = slices.Insert(others, 0, f)
}

func (t *Tracker) store(ctx context.Context, cutting engine.Cutting, r *registry, found news) (err error) {
	cut := engine.Cut{Version: r.latest.Version + 1, Token: rand.Text(), Fresh: true}
	marked := slices.DeleteFunc(slices.Clone(found.altered), func(table *Table) bool { return table.LogGone })
	if cut.Mark, err = cutting.Mark(ctx, cut.Version, logsOf(marked)); err != nil {
		return err
	}
	r.latest = cut
	r.cuts[cut.Version] = cut
	var steps []engine.Step
	if r.source == "" {
		r.source = rand.Text()
		steps = append(steps, t.step("UPDATE {meta} SET source = ?", change.Text(r.source)))
	}
	for _, table := range found.altered {
		steps = append(steps, t.step("UPDATE {tables} SET state = ?, changed = ? WHERE id = ?",
			change.Text(encode(table.State)), version(table.Changed), change.Int(int64(table.ID))))
	}
	steps = append(steps, t.step("INSERT INTO {cuts} (version, token, mark, cut_at) VALUES (?, ?, ?, ?)",
		version(cut.Version), change.Text(cut.Token), change.Text(cut.Mark), change.Int(time.Now().UnixMilli())))
	return engine.Pipeline(ctx, cutting.Writer(), steps...)
}
