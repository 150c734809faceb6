package track

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Period is the versions after From, up to and including To.
type Period struct {
	From change.Version
	To   Bookmark
}

// Delta returns the page at a cursor of the records that changed in a period,
// for whose start [Snapshot.Resume] found no gap. The records are as this
// snapshot has them, which may be newer than the period: the next period
// sends those again.
//
// Finding the changed keys takes a pass over the period's log, which is in no
// key order. So the keys wait in lists for the pages that follow, and a process
// that has no list makes one from the cursor on.
func (s *Snapshot) Delta(ctx context.Context, view View, period Period, at Cursor, lists *KeyLists) (*ViewPage, error) {
	if at.After == nil {
		if err := s.refuseNullKeys(ctx, view); err != nil {
			return nil, err
		}
	}
	id := listID{s.Checkpoint(view.Stream).Fingerprint, period}
	ranked, err := lists.read(id, at, view.Size, func(list *keyList) error { return s.listChanged(ctx, view.Stream, period, at.After, list) })
	if err != nil {
		return nil, err
	}
	page, err := s.fitPage(view, func(page *ViewPage) error {
		end := pageEnd(ranked, page.size)
		keys := engine.Map(ranked[:end], func(row change.Row) change.Row { return row[1:] })
		if end < len(ranked) {
			page.Next = &Cursor{After: keys[end-1], Passed: at.Passed + end}
		}
		return s.readKeys(ctx, view, keys, page)
	})
	if err == nil && page.Next == nil {
		lists.drop(id)
	}
	return page, err
}

// pageEnd returns how many ranked keys a page takes. Keys of one rank select
// the same record, so they share a page.
func pageEnd(ranked []change.Row, size int) int {
	end := min(size, len(ranked))
	for end < len(ranked) && ranked[end][0] == ranked[end-1][0] {
		end++
	}
	return end
}

// listChanged lists the keys above after that changed in a period, each after its rank.
func (s *Snapshot) listChanged(ctx context.Context, stream change.Stream, period Period, after change.Row, list *keyList) (err error) {
	then, registry := *s, *s.registry
	if registry.latest, err = s.cutFrom(ctx, period.To.Version); err != nil {
		return err
	}
	then.registry = &registry
	logs, err := then.logged(ctx, stream, period.From)
	if err != nil || logs == nil {
		return err
	}
	b := s.builder(stream)
	return s.query(ctx, b.Changed(logs, b.Range(after, nil), false), list.add)
}

// readKeys fills a page with the records that have these keys, and with the keys that have none.
func (s *Snapshot) readKeys(ctx context.Context, view View, keys []change.Row, page *ViewPage) error {
	if len(keys) == 0 {
		return nil
	}
	b := s.builder(view.Stream)
	if err := s.collect(ctx, b, page, 0, b.Matching(b.Keys(keys), view.Filter, 0)); err != nil {
		return err
	}
	matching, present := keySet{}, keySet{}
	for _, key := range page.keys(view) {
		matching.add(key)
	}
	gone := slices.DeleteFunc(keys, matching.has)
	if view.Filter != nil && len(gone) > 0 {
		err := s.query(ctx, b.Present(b.Keys(gone)), func(key change.Row) error {
			present.add(key)
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, key := range gone {
		if present.has(key) {
			page.Excluded = append(page.Excluded, key)
		} else {
			page.Deleted = append(page.Deleted, key)
		}
	}
	return s.complete(ctx, view, page)
}
