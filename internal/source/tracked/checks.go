package tracked

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
)

// checkLookups fails if a lookup would repeat a row of the root or of a child.
func checkLookups(ctx context.Context, conn engine.Conn, b query.Builder, n *entity.Node, scope query.Scope) error {
	root := b.Entity.Root
	for _, lookup := range n.WithLookups() {
		if !lookup.MayRepeat() {
			continue
		}
		repeated := b.Repeated(lookup, scope)
		err := conn.Query(ctx, repeated.SQL, repeated.Args, func(row change.Row) error {
			return fmt.Errorf("%s matches more than one row of table %q for the record (%s); narrow its `on:` or `where:`, or make it a child",
				lookup, lookup.Label, change.DescribeKey(root.Table.Select(root.Key), row[:len(root.Key)]))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// keyCheck finds a repeated key among rows in key order, where the source does
// not rule one out.
type keyCheck struct {
	node *entity.Node
	part change.Part
	// recent holds the last keys: those that the source's collation takes as
	// equal come together, but in any order.
	recent []change.Row
}

func newKeyCheck(e *entity.Entity, part int) *keyCheck {
	n := e.Outputs[part].Node
	nullable := slices.ContainsFunc(n.Table.Select(n.Key), func(c change.Column) bool { return !c.NotNull })
	if n.Key == nil || n.Table.IsUnique(n.Key) && !nullable {
		return nil
	}
	return &keyCheck{node: n, part: e.Shape.Parts[part]}
}

func (c *keyCheck) add(row change.Row) error {
	const remembered = 8
	if c == nil {
		return nil
	}
	key := row.Pick(c.part.Key)
	if slices.ContainsFunc(c.recent, func(other change.Row) bool { return slices.Equal(key, other) }) {
		return fmt.Errorf("table %q has more than one row with the key (%s); mend the rows, or name a `key:` that is unique",
			c.node.Label, change.DescribeKey(c.part.KeyColumns(), key))
	}
	c.recent = append(c.recent[max(len(c.recent)-remembered, 0):], key)
	return nil
}

func (s *snapshot) CheckKeys(ctx context.Context, stream change.Stream, filter *change.Predicate) error {
	b, root := s.builder(stream), stream.Parts[0]
	nulls := b.NullKeys()
	if nulls == nil {
		return nil
	}
	return s.query(ctx, b.Matching(nulls, filter, 1), func(row change.Row) error {
		return fmt.Errorf("the record (%s) of entity %q has a NULL in its key; mend it, or leave it out with a filter",
			change.DescribeKey(root.KeyColumns(), row.Pick(root.Key)), stream.Entity)
	})
}

// Advise looks for what makes following an entity's changes blind or slow, and tries its statements.
func (s Source) Advise(ctx context.Context, e *entity.Entity, catalog change.Catalog) (warnings []string, faults []error) {
	warnings = append(e.Blindspots(), e.Surprises(catalog)...)
	for _, wanted := range e.WantedIndexes() {
		warnings = append(warnings, fmt.Sprintf("table %q has no index on %s, so following a change may read all of it; fix: %s",
			catalog.Short(wanted.Table), change.QuoteAll(wanted.Columns), engine.CreateIndex(s.DB, wanted.Table, wanted.Columns)))
	}
	conn, err := s.Conn(ctx)
	if err != nil {
		return warnings, []error{err}
	}
	b := query.Builder{Dialect: s.DB, Entity: e}
	for part, output := range e.Outputs {
		// Running it, even for no rows, is what makes the database check rights.
		none := b.Part(part, func(*engine.Args, []string) string { return "1 = 0" })
		if _, err := engine.Rows(ctx, conn, none.SQL, none.Args...); err != nil {
			return warnings, append(faults, err)
		}
		if err := checkLookups(ctx, conn, b, output.Node, nil); err != nil {
			faults = append(faults, err)
		}
	}
	return warnings, faults
}
