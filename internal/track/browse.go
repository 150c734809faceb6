package track

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/query"
)

// ViewBytes bounds a page of more than one record, as [change.Row.Size] counts.
const ViewBytes = 16 << 20

// View is what a reader that pulls pages wants of a stream.
type View struct {
	Stream change.Stream
	// Filter is nil for every record.
	Filter *change.Predicate
	// Children lists the parts to read besides the root.
	Children []int
	// Size is the most records in a page.
	Size int
}

// ViewPage is some whole records of a view.
type ViewPage struct {
	// Parts holds the rows of each part, in key order.
	Parts [][]change.Row
	// Deleted holds the keys of records that do not exist, and Excluded of
	// those that exist and fail the filter.
	Deleted, Excluded []change.Row
	// Next is where the next page starts, and nil on the last.
	Next *Cursor

	// size is the view's, or less where the records were too large for that.
	size, bytes int
}

// Cursor is a place between two pages. The zero Cursor is the start.
type Cursor struct {
	// After is the last key passed, and Passed about how many came before.
	After  change.Row
	Passed int
}

var errTooLarge = errors.New("the page is too large")

// Browse returns the page of a view's records at a cursor, in key order.
func (s *Snapshot) Browse(ctx context.Context, view View, at Cursor) (*ViewPage, error) {
	b := s.builder(view.Stream)
	if at.After == nil {
		if err := s.refuseNullKeys(ctx, view); err != nil {
			return nil, err
		}
	}
	return s.fitPage(view, func(page *ViewPage) error {
		if err := s.collect(ctx, b, page, 0, b.Matching(b.Range(at.After, nil), view.Filter, page.size+1)); err != nil {
			return err
		}
		if roots := page.Parts[0]; len(roots) > page.size {
			page.Parts[0], page.Next = roots[:page.size], &Cursor{After: roots[page.size-1].Pick(view.Stream.Parts[0].Key)}
		}
		return s.complete(ctx, view, page)
	})
}

// CountView counts a view's records.
func (s *Snapshot) CountView(ctx context.Context, view View) (int64, error) {
	row, err := s.first(ctx, s.builder(view.Stream).CountMatching(view.Filter))
	if err != nil {
		return 0, err
	}
	return row[0].Int(), nil
}

// refuseNullKeys fails on a record that no range of keys would reach.
func (s *Snapshot) refuseNullKeys(ctx context.Context, view View) error {
	b, root := s.builder(view.Stream), view.Stream.Parts[0]
	nulls := b.NullKeys()
	if nulls == nil {
		return nil
	}
	return s.query(ctx, b.Matching(nulls, view.Filter, 1), func(row change.Row) error {
		return fmt.Errorf("the record (%s) of entity %q has a NULL in its key; mend it, or leave it out with a filter",
			change.DescribeKey(root.KeyColumns(), row.Pick(root.Key)), view.Stream.Entity)
	})
}

// fitPage fills ever smaller pages until one fits in memory.
func (s *Snapshot) fitPage(view View, fill func(*ViewPage) error) (*ViewPage, error) {
	size := min(view.Size, s.db.Traits().MaxKeyValues*9/10/max(len(view.Stream.Parts[0].Key), 1))
	for ; ; size = max(size/4, 1) {
		page := &ViewPage{Parts: make([][]change.Row, len(view.Stream.Parts)), size: size}
		if err := fill(page); !errors.Is(err, errTooLarge) {
			return page, err
		}
	}
}

// collect adds the rows of one part to a page.
func (s *Snapshot) collect(ctx context.Context, b query.Builder, page *ViewPage, part int, rows query.Statement) error {
	distinct := newKeyCheck(b.Entity, part)
	return s.query(ctx, rows, func(row change.Row) error {
		if page.bytes += row.Size(); page.bytes > ViewBytes && page.size > 1 {
			return errTooLarge
		}
		page.Parts[part] = append(page.Parts[part], row)
		return distinct.add(row)
	})
}

// complete checks the lookups of a page's root rows, and adds their children.
func (s *Snapshot) complete(ctx context.Context, view View, page *ViewPage) error {
	if len(page.Parts[0]) == 0 {
		return nil
	}
	b := s.builder(view.Stream)
	var scope query.Scope
	if b.Entity.Root.Key != nil {
		scope = b.Keys(page.keys(view))
	}
	for _, part := range slices.Concat([]int{0}, view.Children) {
		err := s.tracker.CheckLookups(ctx, b, b.Entity.Outputs[part].Node, scope)
		if err == nil && part > 0 {
			err = s.collect(ctx, b, page, part, b.Part(part, scope))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *ViewPage) keys(view View) []change.Row {
	return engine.Map(p.Parts[0], func(row change.Row) change.Row { return row.Pick(view.Stream.Parts[0].Key) })
}
