package tracked

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
	"github.com/tidemark/tidemark/internal/source"
)

// The most records in a page of a scan. Finding the end of a page may cost a
// query root a pass over its tables, so it takes larger ones.
const (
	nestedPage = 10_000
	flatPage   = 50_000
	queryPage  = 250_000
)

const rawBatchBytes = 2 << 20

func (s *snapshot) Records(ctx context.Context, stream change.Stream, q source.Query, w change.Writer) (change.Row, error) {
	r := reading{snapshot: s, b: s.builder(stream), to: w, filter: q.Filter, omit: q.Omit}
	switch {
	case len(q.Keys) > 0:
		for _, keys := range s.statementsOf(q.Keys) {
			if err := r.byKeys(ctx, keys); err != nil {
				return nil, err
			}
		}
		return nil, nil
	case q.Limit > 0:
		return r.firstAfter(ctx, q.After, q.Limit)
	default:
		return r.scan(ctx, q.After)
	}
}

// statementsOf divides keys into as many as one statement takes. A key that holds a NULL comes alone.
func (s *snapshot) statementsOf(keys []change.Row) [][]change.Row {
	var groups [][]change.Row
	var whole []change.Row
	for _, key := range keys {
		if key.HasNull() {
			groups = append(groups, []change.Row{key})
		} else {
			whole = append(whole, key)
		}
	}
	return slices.AppendSeq(groups, slices.Chunk(whole, s.DB.Traits().MaxKeyValues/len(keys[0])))
}

func (s *snapshot) Keys(ctx context.Context, stream change.Stream, visit func([]change.Row) error) error {
	keys := s.builder(stream).Present(nil)
	return engine.Batches(ctx, s.Conn, change.Batcher{Send: visit}, keys.SQL, keys.Args...)
}

func (s *snapshot) Present(ctx context.Context, stream change.Stream, keys []change.Row) (change.KeySet, error) {
	b := s.builder(stream)
	present := change.KeySet{}
	for _, some := range s.statementsOf(keys) {
		err := s.query(ctx, b.Present(b.Keys(some)), func(key change.Row) error {
			present.Add(key)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return present, nil
}

func (s *snapshot) Count(ctx context.Context, stream change.Stream, filter *change.Predicate) (int64, error) {
	row, err := s.first(ctx, s.builder(stream).CountMatching(filter))
	if err != nil {
		return 0, err
	}
	return row[0].Int(), nil
}

// reading moves an entity's records to a writer. Every record that any reader gets passes through one.
type reading struct {
	snapshot *snapshot
	b        query.Builder
	to       change.Writer
	filter   *change.Predicate
	omit     []int
}

func (r reading) keyOf(root change.Row) change.Row { return root.Pick(r.b.Entity.Shape.Parts[0].Key) }

// scan writes a range of keys, and returns its end, or nil for the last.
func (r reading) scan(ctx context.Context, after change.Row) (upTo change.Row, err error) {
	scopes := []query.Scope{nil}
	if r.b.Entity.Root.Key != nil {
		upTo, err = r.snapshot.first(ctx, r.b.Boundary(r.b.Range(after, nil), r.snapshot.scanSize(r.b.Entity)))
		if err != nil {
			return nil, err
		}
		scopes = []query.Scope{r.b.Range(after, upTo)}
		if nulls := r.b.NullKeys(); after == nil && nulls != nil {
			scopes = slices.Insert(scopes, 0, nulls)
		}
	}
	for _, scope := range scopes {
		if _, err := r.records(ctx, scope, nil); err != nil {
			return nil, err
		}
		if err := r.to.EndPage(ctx); err != nil {
			return nil, err
		}
	}
	return upTo, nil
}

func (s *snapshot) scanSize(e *entity.Entity) int {
	switch {
	case s.pageSize > 0:
		return s.pageSize
	case len(e.Outputs) > 1:
		return nestedPage
	case e.Root.Derived():
		return queryPage
	default:
		return flatPage
	}
}

// byKeys writes the records of one statement's keys, and deletes the keys that have none.
func (r reading) byKeys(ctx context.Context, keys []change.Row) error {
	if r.filter != nil {
		found, _, err := r.matching(ctx, r.b.Keys(keys), 0)
		if err != nil {
			return err
		}
		return r.deleteOthers(ctx, keys, change.NewKeySet(found))
	}
	present := change.KeySet{}
	seen := func(root change.Row) { present.Add(r.keyOf(root)) }
	if r.movesRaw(0) {
		seen = nil
	}
	count, err := r.records(ctx, r.b.Keys(keys), seen)
	if err != nil {
		return err
	}
	if count == len(keys) && r.b.HasExactKey() {
		return r.to.EndPage(ctx)
	}
	if seen == nil && count > 0 {
		present, err = r.snapshot.Present(ctx, change.Stream{Shape: r.b.Entity.Shape, Only: r.b.Company}, keys)
		if err != nil {
			return err
		}
	}
	return r.deleteOthers(ctx, keys, present)
}

// deleteOthers ends a page with the keys that are not present.
func (r reading) deleteOthers(ctx context.Context, keys []change.Row, present change.KeySet) error {
	if gone := slices.DeleteFunc(keys, present.Has); len(gone) > 0 {
		if err := r.to.Delete(ctx, gone); err != nil {
			return err
		}
	}
	return r.to.EndPage(ctx)
}

// firstAfter writes the first records above a key. If more follow, it returns the last one's key.
func (r reading) firstAfter(ctx context.Context, after change.Row, limit int) (change.Row, error) {
	keys, more, err := r.matching(ctx, r.b.Range(after, nil), limit)
	if err == nil {
		err = r.to.EndPage(ctx)
	}
	if err != nil || !more {
		return nil, err
	}
	return keys[len(keys)-1], nil
}

// matching writes the records in scope that pass the filter, at most limit
// unless that is zero. Only their keys can then select their children.
func (r reading) matching(ctx context.Context, scope query.Scope, limit int) (keys []change.Row, more bool, err error) {
	selected := limit
	if limit > 0 {
		selected++
	}
	_, err = r.rows(ctx, 0, r.b.Matching(scope, r.filter, selected), func(root change.Row) bool {
		more = limit > 0 && len(keys) == limit
		if !more {
			keys = append(keys, r.keyOf(root))
		}
		return !more
	})
	if err != nil || keys == nil {
		return nil, false, err
	}
	var found query.Scope
	if r.b.Entity.Root.Key != nil {
		found = r.b.Keys(keys)
	}
	if err := checkLookups(ctx, r.snapshot.Conn, r.b, r.b.Entity.Root, found); err != nil {
		return nil, false, err
	}
	return keys, more, r.children(ctx, found)
}

// records writes and counts the records in scope. It passes each root row to seen, unless that is nil.
func (r reading) records(ctx context.Context, scope query.Scope, seen func(change.Row)) (int, error) {
	count, err := r.part(ctx, 0, scope, seen)
	if err != nil || count == 0 {
		return 0, err
	}
	return count, r.children(ctx, scope)
}

func (r reading) children(ctx context.Context, scope query.Scope) error {
	for part := 1; part < len(r.b.Entity.Outputs); part++ {
		if slices.Contains(r.omit, part) {
			continue
		}
		if _, err := r.part(ctx, part, scope, nil); err != nil {
			return err
		}
	}
	return nil
}

// movesRaw reports whether a part's rows can reach the writer undecoded.
func (r reading) movesRaw(part int) bool {
	_, copies := r.snapshot.DB.Loader.(engine.RawCopier)
	raw, takes := r.to.(change.RawWriter)
	return copies && takes && newKeyCheck(r.b.Entity, part) == nil && raw.TakesRaw(part)
}

// part writes and counts one part's rows of the records in scope.
func (r reading) part(ctx context.Context, part int, scope query.Scope, seen func(change.Row)) (count int, err error) {
	if err := checkLookups(ctx, r.snapshot.Conn, r.b, r.b.Entity.Outputs[part].Node, scope); err != nil {
		return 0, err
	}
	if seen != nil || !r.movesRaw(part) {
		return r.rows(ctx, part, r.b.Part(part, scope), func(row change.Row) bool {
			if seen != nil {
				seen(row)
			}
			return true
		})
	}
	copier := r.snapshot.DB.Loader.(engine.RawCopier)
	r.b.Spell = copier.Constant
	err = copier.CopyOut(ctx, r.snapshot.Conn, r.b.Part(part, scope).SQL, rawBatchBytes, func(batch change.Raw) error {
		count += batch.Rows
		return r.to.(change.RawWriter).WriteRaw(ctx, part, batch)
	})
	return count, err
}

// rows writes and counts those of a statement's rows that take accepts.
func (r reading) rows(ctx context.Context, part int, statement query.Statement, take func(change.Row) bool) (count int, err error) {
	distinct := newKeyCheck(r.b.Entity, part)
	batch := change.Batcher{Send: func(rows []change.Row) error { return r.to.Write(ctx, part, rows) }}
	err = r.snapshot.query(ctx, statement, func(row change.Row) error {
		if err := distinct.add(row); err != nil || !take(row) {
			return err
		}
		count++
		return batch.Add(row)
	})
	if err != nil {
		return 0, err
	}
	return count, batch.Flush()
}
