package table

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/job"
)

type tx struct {
	*Target
	intakes []*intake
	// stages holds the staging tables that exist, and created counts all so far.
	stages  []string
	created int

	knowsForeignKeys bool
}

// Begin implements [export.Target].
func (t *Target) Begin(ctx context.Context) (export.Tx, error) {
	if err := t.conn.Begin(ctx, engine.Write); err != nil {
		t.conn.Rollback()
		return nil, err
	}
	return &tx{Target: t}, nil
}

func (x *tx) Open(ctx context.Context, stream change.Stream, method export.Method) (export.Intake, error) {
	in := x.open(stream, method)
	x.intakes = append(x.intakes, in)
	if err := in.checkTables(ctx); err != nil {
		return nil, err
	}
	if err := in.setTime(); err != nil {
		return nil, err
	}
	return in, in.dropOrAddKeys(ctx)
}

func (x *tx) Rollback() { x.conn.Rollback() }

func (x *tx) Commit(ctx context.Context) error {
	if err := apply(ctx, x.intakes...); err != nil {
		return err
	}
	written := map[string]*checkpoint{}
	for _, in := range x.intakes {
		if in.to.Phase == "" || x.needsNoCheckpoint(in) {
			continue
		}
		if in.keysDropped && in.to.Phase == change.PhaseReady {
			if err := in.addKeys(ctx); err != nil {
				return err
			}
		}
		if err := in.stampOldRows(ctx); err != nil {
			return err
		}
		next, err := x.saveCheckpoint(ctx, in)
		if err != nil {
			return err
		}
		written[x.checkpointID(in.stream)] = next
	}
	if err := x.unstage(ctx, x.stages...); err != nil {
		return err
	}
	if err := x.conn.Commit(ctx); err != nil {
		return err
	}
	maps.Copy(x.checkpoints, written)
	return nil
}

// needsNoCheckpoint reports whether nothing changed in a stream that is compared
// in full on every run, whose version means nothing.
func (x *tx) needsNoCheckpoint(in *intake) bool {
	saved := in.saved()
	return in.stream.Unlogged != "" && saved != nil && !slices.ContainsFunc(in.Tallies(), job.Tally.Wrote) &&
		saved.layout.Stamp == x.options.Stamp && saved.layout.Versions == x.options.Versions &&
		saved.Phase == in.to.Phase && saved.Source == in.to.Source && saved.Fingerprint == in.to.Fingerprint
}

// stage creates an empty staging table for a list of expressions over a table t.
func (x *tx) stage(ctx context.Context, b *binding, list string, key []change.Column) (string, error) {
	x.created++
	name := fmt.Sprintf("%sstage_%d", change.Prefix, x.created)
	stage, err := x.db.Stage(ctx, x.conn, name, list, b.quoted()+" t", key)
	if err != nil {
		return "", fmt.Errorf("create a staging table: %w", err)
	}
	x.stages = append(x.stages, stage)
	return stage, nil
}

func (x *tx) unstage(ctx context.Context, stages ...string) error {
	var kept []string
	for _, stage := range x.stages {
		if !slices.Contains(stages, stage) {
			kept = append(kept, stage)
		} else if err := x.db.Unstage(ctx, x.conn, stage); err != nil {
			return err
		}
	}
	x.stages = kept
	return nil
}

// apply moves the staged rows into their tables. Deleting first frees unique
// values; but a table that foreign keys point at loses its rows last, after its
// children have left them.
func apply(ctx context.Context, intakes ...*intake) error {
	var all []*staged
	for _, in := range intakes {
		if err := in.parts[0].ready(ctx, in.keys); err != nil {
			return err
		}
		if err := in.readyRows(ctx); err != nil {
			return err
		}
		all = append(all, in.parts...)
	}
	all = parentsFirst(all)
	var late []*staged
	for _, s := range all {
		if slices.ContainsFunc(all, func(child *staged) bool { return child.refersTo(s.binding) }) {
			late = append(late, s)
		} else if err := s.remove(ctx); err != nil {
			return err
		}
	}
	for _, s := range all {
		if err := s.upsert(ctx); err != nil {
			return err
		}
	}
	for _, s := range slices.Backward(late) {
		if err := s.remove(ctx); err != nil {
			return err
		}
	}
	return nil
}

// parentsFirst orders tables by their foreign keys. A cycle is cut where it is met.
func parentsFirst(all []*staged) []*staged {
	var ordered []*staged
	visited := map[*staged]bool{}
	var visit func(*staged)
	visit = func(s *staged) {
		if visited[s] {
			return
		}
		visited[s] = true
		for _, parent := range all {
			if s.refersTo(parent.binding) {
				visit(parent)
			}
		}
		ordered = append(ordered, s)
	}
	for _, s := range all {
		visit(s)
	}
	return ordered
}
