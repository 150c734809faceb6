package track

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
)

// NetQuery asks for a table's net changes.
type NetQuery struct {
	// Since is nil for all that are retained, and Until for all up to now.
	Since, Until *change.Version
	// Columns keeps only the changes that may have touched one of them.
	Columns []string
	// Rows asks for each row as it is now.
	Rows bool
}

// NetChange is what happened to one key, taken over the whole period.
type NetChange struct {
	Version change.Version
	// Created is zero unless the row was inserted in the period.
	Created change.Version
	Op      change.Op
	// KeyColumns describes Key, and is the same in every change.
	KeyColumns []change.Column
	Key        change.Row
	// Columns lists what updates changed. Nil means unknown, or all.
	Columns []string
	// Row is nil unless it was asked for and the row exists.
	Row change.Row
}

// NetChanges passes on the net changes of a plain table that the snapshot was
// opened for, in order. The error is a gap if the log cannot give them all.
func (s *Snapshot) NetChanges(ctx context.Context, n *entity.Node, q NetQuery, visit func(NetChange) error) error {
	u := usage{table: n.Table, label: n.Label, values: s.reportedKey(n.Table)}
	u.columns = change.Names(n.Table.Columns)
	if u.values == nil {
		return change.Invalidf("table %q has no usable key; name one with `key:` under `tables:`, and run `tidemark enable`", n.Label)
	}
	t, err := s.tracking(u)
	if err != nil {
		return err
	}
	since, until, err := s.period(t, u, q)
	if err != nil {
		return err
	}
	window, err := s.window(ctx, t, n.Table, since)
	if err != nil {
		return err
	}
	net := query.Net{Table: n.Table, Rows: s.db.Versioned(window), Until: until, Key: t.Select(u.values), WithRow: q.Rows}
	if net.Mask = t.mask(t.reported(n.Table), since); !change.Subset(q.Columns, maskNames(net.Mask)) {
		if net.Mask = t.mask(q.Columns, since); net.Mask == nil {
			return change.Invalidf("the log of table %q does not tell whether %s changed since version %d; "+
				"set `columns: true` for it under `tables:`, and run `tidemark enable`", n.Label, change.QuoteAll(q.Columns), since)
		}
	}
	key := n.Table.Select(u.values)
	return s.conn.Query(ctx, net.SQL(s.db), nil, func(row change.Row) error {
		c, err := netChange(row, key, net.Mask)
		if err != nil {
			return fmt.Errorf("table %q: %w", n.Label, err)
		}
		touched := func(column string) bool { return slices.Contains(c.Columns, column) }
		if q.Columns != nil && c.Columns != nil && !slices.ContainsFunc(q.Columns, touched) {
			return nil
		}
		return visit(c)
	})
}

func maskNames(mask []engine.LogColumn) []string {
	return engine.Map(mask, func(c engine.LogColumn) string { return c.Name })
}

// reportedKey returns the key that `tables:` names, else the table's own.
func (s *Snapshot) reportedKey(table change.Table) []string {
	if t := s.registry.table(table.Name); t != nil {
		for _, need := range t.Needs {
			if need.Key != nil && change.Subset(need.Key, change.Names(table.Columns)) {
				return need.Key
			}
		}
	}
	return table.Key()
}

// reported returns the columns whose updates `tables:` asks to have named.
func (t *tracked) reported(table change.Table) []string {
	asked := func(need Need) bool { return need.Key != nil && need.Mask != nil }
	if slices.ContainsFunc(t.Needs, func(need Need) bool { return need.AllColumns }) {
		// A column added since has no bit yet, and then nothing can be said.
		return change.Names(table.Columns)
	}
	return slices.DeleteFunc(change.Names(table.Columns), func(column string) bool {
		return !slices.ContainsFunc(t.Needs, func(need Need) bool { return asked(need) && slices.Contains(need.Mask, column) })
	})
}

func (s *Snapshot) period(t *tracked, u usage, q NetQuery) (since, until change.Version, err error) {
	since, until = t.floor(u).Version, s.Version()
	if q.Since != nil {
		since = *q.Since
	}
	if q.Until != nil {
		until = *q.Until
	}
	switch {
	case q.Since != nil && q.Until != nil && until < since:
		err = change.Invalidf("the period ends at version %d, before it starts at %d; swap them", until, since)
	case max(since, until) > s.Version():
		err = beyondLatest(max(since, until), s.Version())
	default:
		err = t.answers(u, min(since, until))
	}
	return since, until, err
}

func netChange(row change.Row, key []change.Column, mask []engine.LogColumn) (NetChange, error) {
	flags := query.NetKey + len(key)
	c := NetChange{
		Version: change.Version(row[query.NetVersion].Int()), Created: change.Version(row[query.NetCreated].Int()),
		KeyColumns: key, Key: row[query.NetKey:flags],
	}
	if c.Key.HasNull() {
		return c, fmt.Errorf("the key (%s) holds a NULL, so its row cannot be told from others; name another `key:`", change.DescribeKey(key, c.Key))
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
	if current := row[flags+len(mask):]; len(current) > 0 && c.Op != change.OpDelete && row[query.NetExists].Int() == 1 {
		c.Row = current
	}
	return c, nil
}
