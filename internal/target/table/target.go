// Package table is the target that keeps entities in SQL tables, on any engine.
package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/export"
)

// Options are an export's settings.
type Options struct {
	Export string
	// Was is the export's earlier name, or empty.
	Was     string
	Schema  string
	Deletes config.Deletes
	// Into names the root table of each entity.
	Into            map[string]change.TableName
	Stamp, Versions bool
	// Partition holds the leading columns of every part. Rows with other values there are not the export's.
	Partition config.Partition
}

// Target is one export's tables, for one goroutine at a time.
type Target struct {
	db      *engine.Database
	options Options
	conn    engine.Conn
	unlock  func()

	// What the last inspection found, kept up to date with this target's own writes.
	catalog        change.Catalog
	index          tableIndex
	hasCheckpoints bool
	checkpoints    map[string]*checkpoint
	layouts        map[string]*layout
	// losses holds, by checkpoint, those that the last Inspect found. Inspect looks
	// for them from nextProbe on, which is zero unless the target is locked for a run.
	losses       map[string]loss
	nextProbe    time.Time
	ignoreLosses bool
}

// New returns a target that connects when it is first used.
func New(db *engine.Database, options Options) *Target {
	// Each partition has its own lock and checkpoints, whatever its export is called.
	for _, name := range []*string{&options.Export, &options.Was} {
		if *name != "" && options.Partition != nil {
			*name += " " + options.Partition.String()
		}
	}
	return &Target{db: db, options: options}
}

// Close implements [export.Target].
func (t *Target) Close() {
	if t.conn != nil {
		t.conn.Close()
	}
	if t.unlock != nil {
		t.unlock()
	}
	t.conn = nil
	t.unlock = nil
	t.nextProbe = time.Time{}
}

func (t *Target) connect(ctx context.Context) (err error) {
	if t.conn != nil {
		return nil
	}
	t.conn, err = t.db.Connect(ctx)
	if err != nil {
		return fmt.Errorf("target %s: %w", t.db.Address, err)
	}
	return nil
}

// Lock implements [export.Target].
func (t *Target) Lock(ctx context.Context) error {
	if err := t.connect(ctx); err != nil || t.unlock != nil {
		return err
	}
	unlock, err := t.db.Lock(ctx, t.options.Schema+"\x00"+t.options.Export)
	if err == nil {
		t.unlock = unlock
		t.nextProbe = time.Now()
	}
	return err
}

// Inspect implements [export.Target]. Only a run waits for a table that has a checkpoint.
func (t *Target) Inspect(ctx context.Context, streams []change.Stream) ([]export.TargetState, error) {
	if err := t.connect(ctx); err != nil {
		return nil, err
	}
	defer t.conn.Rollback()
	t.losses = map[string]loss{}
	probe := !t.nextProbe.IsZero() && !time.Now().Before(t.nextProbe)
	targetStates, err := t.inspect(ctx, streams, probe)
	if err == nil && probe && len(t.losses) == 0 {
		t.nextProbe = time.Now().Add(probeEvery)
	}
	return targetStates, err
}

// inspect leaves the connection in a snapshot of what it found.
func (t *Target) inspect(ctx context.Context, streams []change.Stream, probe bool) (_ []export.TargetState, err error) {
	if err := t.conn.Begin(ctx, engine.Snapshot); err != nil {
		return nil, err
	}
	if time.Now().Before(t.nextProbe) {
		err = t.refreshCatalog(ctx, streams)
	} else {
		err = t.readCatalog(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := t.loadCheckpoints(ctx); err != nil {
		return nil, err
	}
	if err := t.adoptCheckpoints(ctx); err != nil {
		return nil, err
	}
	if err := t.bindStreams(streams); err != nil {
		return nil, err
	}
	groups := t.groups(streams)
	unlisted := t.unlistedCompanies(streams)
	targetStates := make([]export.TargetState, len(streams))
	for i, stream := range streams {
		targetStates[i] = t.targetState(stream)
		targetStates[i].Group = groups[stream.Entity]
		targetStates[i].Warnings = append(t.rollbackWarnings(stream), unlisted[t.rootTable(stream)]...)
		if err := t.lookAtRows(ctx, stream, &targetStates[i], probe); err != nil {
			return nil, err
		}
	}
	return targetStates, nil
}

func (t *Target) targetState(stream change.Stream) (targetState export.TargetState) {
	l := t.layouts[stream.Entity]
	targetState.Err = l.err
	for _, b := range l.parts {
		if !b.versioned {
			targetState.Tables = append(targetState.Tables, b.shortName())
		}
		// Rows of a later range may be needed first, or must make room first.
		targetState.Whole = targetState.Whole || b.refersTo(b) || len(b.otherUniqueIndexes()) > 0
	}
	if saved := t.checkpoints[t.checkpointID(stream)]; saved != nil {
		targetState.Checkpoint = &saved.Checkpoint
		targetState.Reshaped = l.differences(saved.layout)
		targetState.Stale = l.stale(saved.layout)
		targetState.Err = cmp.Or(l.err, l.checkFormerColumns(saved.layout))
	}
	return targetState
}

// lookAtRows finds rows that no checkpoint accounts for, and with probe, a table that
// has lost its rows. A table that cannot be read stops only its own stream.
func (t *Target) lookAtRows(ctx context.Context, stream change.Stream, s *export.TargetState, probe bool) error {
	if s.Err != nil {
		return nil
	}
	if !t.checkpoints[t.checkpointID(stream)].vouches() {
		s.Err = t.layouts[stream.Entity].parts[0].checkSharing(ctx)
	}
	switch {
	case s.Err != nil:
	case s.Checkpoint == nil:
		s.Occupied, s.Err = t.hasRows(ctx, stream)
	case probe:
		var lost string
		lost, s.Err = t.findLoss(ctx, stream)
		s.Stale = cmp.Or(s.Stale, lost)
	}
	if s.Err == nil || ctx.Err() != nil || errors.Is(s.Err, change.ErrTransient) {
		return s.Err
	}
	// The error may have ended the transaction.
	t.conn.Rollback()
	return t.conn.Begin(ctx, engine.Snapshot)
}

// HasUnkeyedRows reports whether an inspected stream's root table has rows that no record could
// match, and that a merge would so double: it lacks a column of the key, or a GUID of it is NULL.
func (t *Target) HasUnkeyedRows(ctx context.Context, stream change.Stream) (bool, error) {
	b := t.layouts[stream.Entity].parts[0]
	var unkeyed []string
	for i, column := range stream.Parts[0].KeyColumns() {
		if held := b.key()[i]; !b.has(held) {
			unkeyed = append(unkeyed, "1 = 1")
		} else if column.Type.Kind == change.KindUUID {
			unkeyed = append(unkeyed, "t."+t.db.Quote(held.Name)+" IS NULL")
		}
	}
	if !b.exists || unkeyed == nil {
		return false, nil
	}
	query := "SELECT 1 WHERE EXISTS (" + b.selectWhere("1", "("+strings.Join(unkeyed, " OR ")+")") + ")"
	found, err := engine.First(ctx, t.conn, query)
	return found != nil, err
}

// hasRows reports whether any of a stream's tables has a row of its own.
func (t *Target) hasRows(ctx context.Context, stream change.Stream) (bool, error) {
	for _, b := range t.layouts[stream.Entity].parts {
		if !b.exists {
			continue
		}
		args := &engine.Args{Dialect: t.db}
		query := "SELECT 1 WHERE EXISTS (" + b.selectWhere("1", b.isOwn(args, stream.Only)) + ")"
		found, err := engine.First(ctx, t.conn, query, args.Values...)
		if err != nil {
			return false, fmt.Errorf("table %q: %w", b.name, err)
		}
		if found != nil {
			return true, nil
		}
	}
	return false, nil
}

// groups numbers the entities whose tables the target's foreign keys tie to one
// another. Neither order of separate commits would suit both inserts and deletes.
func (t *Target) groups(streams []change.Stream) map[string]int {
	groups := map[string]int{}
	owners := map[change.TableName]string{}
	for entity, l := range t.layouts {
		for _, b := range l.parts {
			owners[b.name] = entity
		}
	}
	for i, stream := range streams {
		for _, b := range t.layouts[stream.Entity].parts {
			for _, key := range b.foreignKeys() {
				if other, ours := owners[key.Parent]; ours && other != stream.Entity {
					unite(groups, stream.Entity, other, i+1)
				}
			}
		}
	}
	return groups
}

func unite(groups map[string]int, a, b string, number int) {
	ofA, ofB := groups[a], groups[b]
	for entity, group := range groups {
		if group == ofA || group == ofB {
			groups[entity] = number
		}
	}
	groups[a] = number
	groups[b] = number
}
