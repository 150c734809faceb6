package entity

import (
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
)

// link resolves `on:`, or infers it from a foreign key.
func (n *Node) link(on []config.Link) error {
	for _, spec := range on {
		column, err := n.column(spec.Column)
		if err != nil {
			return err
		}
		parent, err := n.Parent.column(spec.Parent)
		if err != nil {
			return err
		}
		n.Links = append(n.Links, Link{Column: column, Parent: parent})
	}
	if on == nil {
		candidates := n.foreignLinks()
		if len(candidates) != 1 {
			return n.At.Errorf("%s needs `on: {COLUMN: PARENT_COLUMN}`, since %d foreign keys link %q and %q",
				n, len(candidates), n.Label, n.Parent.Label)
		}
		n.Links = candidates[0]
	}
	if n.StandsIn() && !change.Subset(n.Parent.Key, n.ParentColumns()) {
		return n.At.Errorf("the `on:` of %s must cover the whole key of %s (%s); nest it under a watch that does",
			n, n.Parent, change.QuoteAll(n.Parent.Key))
	}
	return nil
}

// foreignLinks returns the links that foreign keys suggest. The direction that
// suits the role comes first, which settles a table that refers to itself.
func (n *Node) foreignLinks() [][]Link {
	var up, down [][]Link
	for _, key := range n.Table.ForeignKeys {
		if key.Parent == n.Parent.Table.Name {
			up = appendLinks(up, key.Columns, key.ParentColumns)
		}
	}
	for _, key := range n.Parent.Table.ForeignKeys {
		if key.Parent == n.Table.Name {
			down = appendLinks(down, key.ParentColumns, key.Columns)
		}
	}
	switch {
	case n.Role == RoleLookup && down != nil:
		return down
	case n.Role == RoleChild && up != nil:
		return up
	default:
		return append(up, down...)
	}
}

func appendLinks(candidates [][]Link, columns, parents []string) [][]Link {
	links := make([]Link, len(columns))
	for i := range links {
		links[i] = Link{Column: columns[i], Parent: parents[i]}
	}
	if slices.ContainsFunc(candidates, func(other []Link) bool { return slices.Equal(other, links) }) {
		return candidates
	}
	return append(candidates, links)
}
