package enginetest

import (
	"slices"

	"github.com/tidemark/tidemark/internal/change"
)

// records holds, by root key, a sorted line for each row of each table of a record.
type records map[string][]string

// oracle computes an entity from scratch. With onlyTracked it sees only the
// nodes and fields that are tracked.
type oracle struct {
	onlyTracked bool
	lines       []string
}

func (o *oracle) records(root *tree, wanted func(modelRow) bool) records {
	all := records{}
	for _, row := range o.matches(root, nil) {
		if wanted(row) {
			o.lines = nil
			o.emit(root, row, nil)
			slices.Sort(o.lines)
			all[Line(row.values(root.key))] = o.lines
		}
	}
	return all
}

func (o *oracle) sees(n *tree) bool { return n != nil && (n.tracked || !o.onlyTracked) }

func equal(a, b change.Value) bool { return a == b && !a.IsNull() }

// matches returns the rows of n that belong to a row of its parent.
func (o *oracle) matches(n *tree, parent modelRow) []modelRow {
	return slices.DeleteFunc(n.rows(), func(row modelRow) bool {
		unlinked := slices.ContainsFunc(n.links, func(l [2]string) bool { return !equal(row[l[0]], parent[l[1]]) })
		filtered := n.filtered && (row["v"].IsNull() || row["v"].Int() == 1)
		vetoed := o.sees(n.watched) && slices.ContainsFunc(n.watched.table.rows, func(w modelRow) bool {
			return equal(w["a"], row["id"]) && w["v"] == change.Int(0)
		})
		lacking := slices.ContainsFunc(n.below, func(below *tree) bool { return below.required && o.sees(below) && len(o.matches(below, row)) == 0 })
		return unlinked || filtered || vetoed || lacking
	})
}

func (n *tree) rows() []modelRow {
	if n.joined == nil {
		return slices.Clone(n.table.rows)
	}
	var groups []modelRow
	for id := range int64(modelRange) {
		group := modelRow{"id": change.Int(id)}
		for _, x := range n.table.rows {
			for _, y := range n.joined.rows {
				if x["a"] != group["id"] || !equal(y["id"], x["b"]) {
					continue
				}
				if group["v"] = change.Int(group["v"].Int() + 1); group["b"].IsNull() || y["v"].Int() > group["b"].Int() {
					group["b"] = y["v"]
				}
			}
		}
		if !group["v"].IsNull() {
			groups = append(groups, group)
		}
	}
	return groups
}

// emit adds the line of a root's or a child's row, and those of all rows below it.
func (o *oracle) emit(n *tree, row modelRow, inherited change.Row) {
	key := slices.Concat(inherited, row.values(n.key))
	cells := o.cells(n, row, key)
	o.lines = append(o.lines, n.name+":"+Line(slices.Concat(key, cells)))
}

// cells returns the fields of n and of its lookups. row is nil for a lookup with no match.
func (o *oracle) cells(n *tree, row modelRow, key change.Row) change.Row {
	cells := row.values(n.fields)
	if n.computed {
		sum := change.Int(row["id"].Int() + row["b"].Int())
		if row == nil {
			sum = change.Value{}
		} else if row["b"].IsNull() {
			sum = change.Int(sum.Int() + 9)
		}
		cells = append(cells, sum)
	}
	if n.narrowed && o.onlyTracked {
		cells = cells[:1]
	}
	for _, below := range n.below {
		switch matches := o.matches(below, row); {
		case !o.sees(below):
		case below.role == "lookups":
			cells = append(cells, o.cells(below, append(matches, nil)[0], key)...)
		default:
			for _, match := range matches {
				o.emit(below, match, key)
			}
		}
	}
	return cells
}
