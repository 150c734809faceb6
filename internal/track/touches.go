package track

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
)

// Touches passes on the rows of [query.Builder.Touches] for one node of an
// event, after a start for which Follows found no gap. visit may not use the snapshot.
func (s *Snapshot) Touches(ctx context.Context, sub *entity.Subscription, n *entity.Node, from Start, visit func(change.Row) error) error {
	t := s.registry.table(n.Table.Name)
	// The cut that first sees a log does not look for its rows.
	if max(t.changed, t.state.Started[0]) <= from.Version {
		return nil
	}
	cut, err := s.cutAt(ctx, from.Version)
	if err != nil {
		return err
	}
	rows := s.db.Versioned(engine.Window{Log: t.Log, Table: n.Table, From: cut, To: s.registry.latest})
	b := query.Builder{Dialect: s.db, Entity: sub.Trigger}
	return s.query(ctx, b.Touches(query.Versioned{Node: n, Rows: rows, Values: t.Select(sub.Values(n)), AuditedOnly: from.Fresh}), visit)
}

// Records writes an entity's records with these keys, none of which comes twice.
func (s *Snapshot) Records(ctx context.Context, e *entity.Entity, keys []change.Row, w change.Writer) error {
	b := query.Builder{Dialect: s.db, Entity: e}
	var pages [][]change.Row
	for _, key := range keys {
		if key.HasNull() {
			pages = append(pages, []change.Row{key})
		}
	}
	whole := slices.DeleteFunc(slices.Clone(keys), change.Row.HasNull)
	for _, page := range slices.AppendSeq(pages, slices.Chunk(whole, s.db.Traits().MaxKeyValues/len(e.Root.Key))) {
		if _, err := s.readPage(ctx, b, b.Keys(page), w, nil); err != nil {
			return err
		}
	}
	return nil
}
