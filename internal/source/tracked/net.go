package tracked

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/capture"
	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/format"
	"github.com/tidemark/tidemark/internal/query"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/spool"
)

func (s *snapshot) NetChanges(ctx context.Context, stream change.Stream, q source.NetQuery, visit func(source.NetChange) error) error {
	n := s.entities[stream.Shape].Root
	u := capture.Use{Table: n.Table, Label: n.Label, Values: s.reportedKey(n.Table), Columns: change.Names(n.Table.Columns)}
	if u.Values == nil {
		return change.Invalidf("table %q has no usable key; name one with `key:` under `tables:`, and run `tidemark enable`", n.Label)
	}
	t, err := s.Snapshot.Check(u)
	if err != nil {
		return err
	}
	since, until := t.Floor(u).Version, s.Version()
	if q.Since != nil {
		since = *q.Since
	}
	if q.Until != nil {
		until = *q.Until
	}
	if q.Since != nil && q.Until != nil && until < since {
		return change.Invalidf("the period ends at version %d, before it starts at %d; swap them", until, since)
	}
	after, err := s.period(ctx, u, since, until)
	if err != nil {
		return err
	}
	rows, err := s.joinable(ctx, s.DB.Versioned, s.Window(t, n.Table, after))
	if err != nil {
		return err
	}
	net := query.Net{
		Table:   n.Table,
		Rows:    rows,
		Until:   until,
		Key:     t.Select(u.Values),
		WithRow: q.Rows,
	}
	net.Mask, err = reportedMask(t, u, q.Columns, since)
	if err != nil {
		return err
	}
	key := n.Table.Select(u.Values)
	read := func(add func(change.Row) error) error { return s.Conn.Query(ctx, net.SQL(s.DB), nil, add) }
	// A rename's two keys share a change, and the one that was left comes first.
	return spool.InOrder([]int{query.NetVersion, query.NetSeq, query.NetBalance}, read, func(row change.Row) error {
		c, err := netChange(row, key, net)
		if err != nil {
			return fmt.Errorf("table %q: %w", n.Label, err)
		}
		if q.NestedJSON && c.Row != nil {
			*c.Row = c.Row.Nest()
		}
		touched := func(column string) bool { return slices.Contains(c.Columns, column) }
		if q.Columns != nil && c.Columns != nil && !slices.ContainsFunc(q.Columns, touched) {
			return nil
		}
		return visit(c)
	})
}

func names(columns []engine.LogColumn) []string {
	return change.Map(columns, func(c engine.LogColumn) string { return c.Name })
}

// reportedKey returns the key that `tables:` names, else the table's own.
func (s *snapshot) reportedKey(table change.Table) []string {
	if t := s.Table(table.Name); t != nil {
		for _, need := range t.Needs {
			if need.Key != nil && change.Subset(need.Key, change.Names(table.Columns)) {
				return need.Key
			}
		}
	}
	return table.Key()
}

// reported returns the columns whose updates `tables:` asks to have named.
func reported(t *capture.Table, table change.Table) []string {
	asked := func(need capture.Need) bool { return need.Key != nil && need.Mask != nil }
	if slices.ContainsFunc(t.Needs, func(need capture.Need) bool { return need.AllColumns }) {
		// A column added since has no bit yet, and then nothing can be said.
		return change.Names(table.Columns)
	}
	return slices.DeleteFunc(change.Names(table.Columns), func(column string) bool {
		return !slices.ContainsFunc(t.Needs, func(need capture.Need) bool { return asked(need) && slices.Contains(need.Mask, column) })
	})
}

// reportedMask returns the places of the columns that changes name, which must include those asked for.
func reportedMask(t *capture.Table, u capture.Use, asked []string, since change.Version) ([]engine.LogColumn, error) {
	if mask := t.Mask(reported(t, u.Table), since); change.Subset(asked, names(mask)) {
		return mask, nil
	}
	if mask := t.Mask(asked, since); mask != nil {
		return mask, nil
	}
	return nil, change.Invalidf("the log of table %q does not tell whether %s changed since version %d; "+
		"set `columns: true` for it under `tables:`, and run `tidemark enable`", u.Label, change.QuoteAll(asked), since)
}

// period returns the cut after which a period starts, or a gap unless the log reaches both its ends.
func (s *snapshot) period(ctx context.Context, u capture.Use, since, until change.Version) (engine.Cut, error) {
	uses := []capture.Use{u}
	if _, err := s.Snapshot.Resume(ctx, uses, change.Checkpoint{Version: max(since, until)}); err != nil {
		return engine.Cut{}, err
	}
	return s.Snapshot.Resume(ctx, uses, change.Checkpoint{Version: min(since, until)})
}

func netChange(row change.Row, key []change.Column, net query.Net) (source.NetChange, error) {
	mask, flags := net.Mask, query.NetKey+len(key)
	c := source.NetChange{
		Version: change.Version(row[query.NetVersion].Int()),
		Key:     format.Object{Columns: key, Row: row[query.NetKey:flags]},
	}
	if created := change.Version(row[query.NetCreated].Int()); created != 0 {
		c.Created = &created
	}
	if c.Key.Row.HasNull() {
		return c, fmt.Errorf("the key (%s) holds a NULL, so its row cannot be told from others; name another `key:`", change.DescribeKey(key, c.Key.Row))
	}
	existsAfter := row[query.NetExists].Int() - row[query.NetLater].Int()
	switch existedBefore := existsAfter - row[query.NetBalance].Int(); {
	case existsAfter <= 0:
		c.Op = change.OpDelete
	case existedBefore <= 0:
		c.Op = change.OpInsert
	default:
		c.Op = change.OpUpdate
	}
	if c.Op == change.OpUpdate && row[query.NetWhole].Int() == 0 && len(mask) > 0 {
		c.Columns = []string{}
		for i, column := range mask {
			if row[flags+i].Int() == 1 {
				c.Columns = append(c.Columns, column.Name)
			}
		}
	}
	if net.WithRow {
		c.Row = &format.Object{Columns: net.Table.Columns}
		if c.Op != change.OpDelete && row[query.NetExists].Int() == 1 {
			c.Row.Row = row[flags+len(mask):]
		}
	}
	return c, nil
}
