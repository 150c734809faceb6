package track

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
)

// The most records in a page of a scan. Finding the end of a page may cost a
// query root a pass over its tables, so it takes larger ones.
const (
	nestedPage = 10_000
	flatPage   = 50_000
	queryPage  = 250_000
)

// Scan writes the next page of a stream's records after a position, or from the
// start, in key order. It returns the position after that page, or nil at the end.
func (s *Snapshot) Scan(ctx context.Context, stream change.Stream, after change.Row, w change.Writer) (change.Row, error) {
	b := s.builder(stream)
	var upTo change.Row
	scopes := []query.Scope{nil}
	if b.Entity.Root.Key != nil {
		var err error
		if upTo, err = s.first(ctx, b.Boundary(b.Range(after, nil), s.pageSize(b))); err != nil {
			return nil, err
		}
		scopes = []query.Scope{b.Range(after, upTo)}
		if nulls := b.NullKeys(); after == nil && nulls != nil {
			scopes = slices.Insert(scopes, 0, nulls)
		}
	}
	for _, scope := range scopes {
		if _, err := s.readPage(ctx, b, scope, w, nil); err != nil {
			return nil, err
		}
		if err := w.EndPage(ctx); err != nil {
			return nil, err
		}
	}
	return upTo, nil
}

func (s *Snapshot) pageSize(b query.Builder) int {
	switch {
	case s.tracker.PageSize > 0:
		return s.tracker.PageSize
	case len(b.Entity.Outputs) > 1:
		return nestedPage
	case b.Entity.Root.Derived():
		return queryPage
	default:
		return flatPage
	}
}

// Keys passes on the keys of all of a stream's records, in batches.
func (s *Snapshot) Keys(ctx context.Context, stream change.Stream, visit func([]change.Row) error) error {
	batch := batcher{flush: visit}
	if err := s.query(ctx, s.builder(stream).Present(nil), batch.add); err != nil {
		return err
	}
	return batch.close()
}

// Count counts a stream's records.
func (s *Snapshot) Count(ctx context.Context, stream change.Stream) (int64, error) {
	row, err := s.first(ctx, s.builder(stream).Count(nil))
	if err != nil {
		return 0, err
	}
	return row[0].Int(), nil
}

// Survey returns a stream's shape with what only its data can tell, for
// creating tables: a kind for each untyped column, and NotNull on each part's
// key unless a record has a NULL in its own.
func (s *Snapshot) Survey(ctx context.Context, stream change.Stream) (*change.Shape, error) {
	return s.tracker.Survey(ctx, s.entities[stream.Entity])
}

// Survey is [Snapshot.Survey] for a source that may not be tracked yet.
func (t *Tracker) Survey(ctx context.Context, e *entity.Entity) (*change.Shape, error) {
	b := query.Builder{Dialect: t.db, Entity: e}
	hasNullKey := false
	if nulls := b.NullKeys(); nulls != nil {
		count := b.Count(nulls)
		row, err := engine.First(ctx, t.reader, count.SQL, count.Args...)
		if err != nil {
			return nil, err
		}
		hasNullKey = row[0].Int() > 0
	}
	shape := *e.Shape
	shape.Parts = slices.Clone(shape.Parts)
	for i := range shape.Parts {
		part := &shape.Parts[i]
		part.Columns = slices.Clone(part.Columns)
		for _, position := range part.Key {
			part.Columns[position].NotNull = !hasNullKey
		}
		if err := guessKinds(ctx, t.reader, b.Part(i, nil), part.Columns); err != nil {
			return nil, err
		}
	}
	return &shape, nil
}

// guessKinds gives untyped columns the kind that their first rows fit.
func guessKinds(ctx context.Context, conn engine.Conn, rows query.Statement, columns []change.Column) error {
	const sample = 100_000
	if !slices.ContainsFunc(columns, func(c change.Column) bool { return c.Type.Kind == change.KindAny }) {
		return nil
	}
	kindOf := map[change.Class]change.Kind{
		change.ClassInt: change.KindDecimal, change.ClassFloat: change.KindDecimal,
		change.ClassText: change.KindText, change.ClassBytes: change.KindBinary,
	}
	kinds, count := make([]change.Kind, len(columns)), 0
	err := conn.Query(ctx, rows.SQL, rows.Args, func(row change.Row) error {
		for i, v := range row {
			if kind := kindOf[v.Class()]; kind != "" && kinds[i] != change.KindBinary && (kinds[i] == "" || kind != change.KindDecimal) {
				kinds[i] = kind
			}
		}
		if count++; count == sample {
			return errEnough
		}
		return nil
	})
	for i, kind := range kinds {
		if columns[i].Type.Kind == change.KindAny && kind != "" {
			columns[i].Type.Kind = kind
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
