package track

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/query"
	"github.com/tidemark/tidemark/internal/spool"
)

// keyPage is the most changed keys that one statement reads the records of.
const keyPage = 10_000

// Changed writes the records that changed after a checkpoint for which Since
// found no gap, and deletes those that are gone. During a load it leaves out
// the keys that the load has yet to reach.
func (s *Snapshot) Changed(ctx context.Context, stream change.Stream, from change.Checkpoint, w change.Writer) error {
	return s.changedKeys(ctx, stream, from, false, func(keys []change.Row, _ [][]string) error {
		return s.writeKeys(ctx, stream, keys, w)
	})
}

// writeKeys writes the records of a page of distinct keys, and deletes the keys that have none.
func (s *Snapshot) writeKeys(ctx context.Context, stream change.Stream, keys []change.Row, w change.Writer) error {
	b, present := s.builder(stream), keySet{}
	scope, seen := b.Keys(keys), func(row change.Row) { present.add(row.Pick(stream.Parts[0].Key)) }
	if s.movesRaw(b, 0, w) {
		seen = nil
	}
	records, err := s.readPage(ctx, b, scope, w, seen)
	if err != nil {
		return err
	}
	if records == len(keys) && b.HasExactKey() {
		return w.EndPage(ctx)
	}
	if seen == nil && records > 0 {
		if present, err = s.present(ctx, b, keys); err != nil {
			return err
		}
	}
	if gone := slices.DeleteFunc(keys, present.has); len(gone) > 0 {
		if err := w.Delete(ctx, gone); err != nil {
			return err
		}
	}
	return w.EndPage(ctx)
}

// present returns the keys of the records that keys select.
func (s *Snapshot) present(ctx context.Context, b query.Builder, keys []change.Row) (keySet, error) {
	present := keySet{}
	return present, s.query(ctx, b.Present(b.Keys(keys)), func(key change.Row) error {
		present.add(key)
		return nil
	})
}

// Pending passes on what Changed would write, and why.
func (s *Snapshot) Pending(ctx context.Context, stream change.Stream, from change.Checkpoint, visit func(change.Pending) error) error {
	b := s.builder(stream)
	return s.changedKeys(ctx, stream, from, true, func(keys []change.Row, causes [][]string) error {
		present, err := s.present(ctx, b, keys)
		for i := 0; i < len(keys) && err == nil; i++ {
			pending := change.Pending{Op: change.OpDelete, Key: keys[i], Because: causes[i]}
			if present.has(keys[i]) {
				pending.Op = change.OpUpsert
			}
			err = visit(pending)
		}
		return err
	})
}

// keySet compares keys bytewise, whatever the source's collation.
type keySet map[string]struct{}

func (s keySet) add(key change.Row) { s[string(key.Encode(nil))] = struct{}{} }

func (s keySet) has(key change.Row) bool {
	var buf [64]byte
	_, ok := s[string(key.Encode(buf[:0]))]
	return ok
}

// changedKeys passes on the changed keys in pages, and if asked the tables that caused each.
func (s *Snapshot) changedKeys(ctx context.Context, stream change.Stream, from change.Checkpoint, explain bool, visit func([]change.Row, [][]string) error) error {
	logs, err := s.logged(ctx, stream, from.Version)
	if err != nil || logs == nil {
		return err
	}
	b := s.builder(stream)
	var scope query.Scope
	if from.Phase != change.PhaseReady {
		scope = b.Copied(from.Position)
	}
	// A connection runs one query at a time, so the keys wait in a spool.
	var spooled spool.Rows
	defer spooled.Close()
	if err := s.query(ctx, b.Changed(logs, scope, explain), spooled.Add); err != nil {
		return err
	}
	width := len(b.Entity.Root.Key)
	// A page may overrun by the keys that share its last rank.
	limit := min(cmp.Or(s.tracker.PageSize, keyPage), s.db.Traits().MaxKeyValues*9/10/width)
	var keys []change.Row
	var causes [][]string
	var rank change.Value
	err = spooled.Each(func(row change.Row) (err error) {
		key := row[1 : 1+width]
		// Keys of one rank select the same record, so they share a page.
		if len(keys) > 0 && row[0] != rank && (len(keys) >= limit || key.HasNull() || keys[0].HasNull()) {
			err = visit(keys, causes)
			keys, causes = nil, nil
		}
		rank, keys, causes = row[0], append(keys, key), append(causes, causesOf(logs, row[1+width:]))
		return err
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	return visit(keys, causes)
}

func causesOf(logs []query.Logged, flags change.Row) []string {
	var tables []string
	for i, flag := range flags {
		if flag.Int() == 1 && !slices.Contains(tables, logs[i].Node.Label) {
			tables = append(tables, logs[i].Node.Label)
		}
	}
	return tables
}

// logged returns the log rows of each tracked node that has some.
func (s *Snapshot) logged(ctx context.Context, stream change.Stream, since change.Version) ([]query.Logged, error) {
	var logs []query.Logged
	for _, n := range s.trackedNodes(stream) {
		t := s.registry.table(n.Table.Name)
		if t.changed <= since {
			continue
		}
		window, err := s.window(ctx, t, n.Table, since)
		if err != nil {
			return nil, err
		}
		logs = append(logs, query.Logged{Node: n, Rows: s.db.Changes(window), Values: t.Select(n.Logged()), Mask: t.mask(n.Triggers, since)})
	}
	return logs, nil
}
