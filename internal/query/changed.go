package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
)

// Logged is the log rows of one tracked node.
type Logged struct {
	Node *entity.Node
	// Rows holds the SELECT of [engine.LogReader.Changes], or those of an [engine.Slicer].
	Rows []string
	// Values is the log's places for the node's [entity.Node.Logged] columns.
	Values []engine.LogColumn
	// Mask is its places for the node's triggers, or nil if any update counts.
	Mask []engine.LogColumn
}

// Changed selects, in order, the keys in scope of the records that the log rows
// reach. Each row holds the key, then with causes a flag for each of logs. Unless
// [Builder.HasExactKey], it begins with a rank, which keys that the source takes as equal share.
//
// Every log row counts, old links and new, and filters are ignored: reading the
// entity for these keys is what tells upserts from deletes.
func (b Builder) Changed(logs []Logged, scope Scope, causes bool) Statement {
	var branches []string
	for i, log := range logs {
		branches = append(branches, b.reach(log, i)...)
	}
	key := names("k", len(b.Entity.Root.Key))
	list, groups := slices.Clone(key), bytewiseGroups(b.Dialect, key, b.keyColumns())
	for i := 0; causes && i < len(logs); i++ {
		list = append(list, fmt.Sprintf("max(CASE WHEN cause = %d THEN 1 ELSE 0 END)", i))
	}
	args := &engine.Args{Dialect: b.Dialect}
	var company string
	if at := slices.Index(b.Entity.Root.Key, b.Entity.Company); at >= 0 {
		company = b.inCompany(args, key[at])
	}
	where := engine.All(company, scope.on(args, key))
	if !b.HasExactKey() {
		list = slices.Insert(list, 0, "dense_rank() OVER (ORDER BY "+engine.List(key)+")")
	}
	sql := fmt.Sprintf(`SELECT %s
FROM (
%s
) reached
WHERE %s
GROUP BY %s
ORDER BY %s`,
		engine.List(list), strings.Join(branches, "\nUNION ALL\n"), where, engine.List(groups), engine.List(key))
	return Statement{SQL: sql, Args: args.Values}
}

// bytewiseGroups is the GROUP BY list that keeps apart keys such as 'a' and 'A'.
func bytewiseGroups(d engine.Dialect, key []string, columns []change.Column) []string {
	groups := slices.Clone(key)
	for i, column := range columns {
		if exact := d.Bytewise(key[i], column); exact != "" {
			groups = append(groups, exact)
		}
	}
	return groups
}

// reach returns selects that lead from one node's log rows to root keys.
func (b Builder) reach(log Logged, cause int) []string {
	n, logged := log.Node, names("l.v", len(log.Values))
	selectKey := func(values []string, owner *entity.Node, from string) string {
		return fmt.Sprintf("SELECT %s, %d AS cause FROM %s", b.asKey(values, owner), cause, from)
	}
	if n.Role == entity.RoleRoot {
		return []string{selectKey(logged, n, b.logged(log, false))}
	}
	if n.StandsIn() {
		branches := []string{selectKey(logged, n, b.logged(log, false))}
		// A group may be spelled as any of its rows is: 'ab' or 'AB'.
		inexact := func(c change.Column) bool {
			return c.Type.Kind != change.KindInteger && b.Dialect.Bytewise("", c) != ""
		}
		if links := b.columns(n, n.LinkColumns()); slices.ContainsFunc(n.Table.Select(n.LinkColumns()), inexact) {
			on := engine.EqualAs(links, logged, n.Table.Select(n.LinkColumns()))
			from := fmt.Sprintf("%s JOIN %s ON %s", b.logged(log, true), b.unfiltered(n), on)
			branches = append(branches, selectKey(links, n, from))
		}
		return branches
	}
	top := n.Parent
	on := engine.EqualAs(logged, b.columns(top, n.ParentColumns()), linkTypes(n))
	from := fmt.Sprintf("%s\nJOIN %s ON %s", b.logged(log, true), b.unfiltered(top), on)
	for ; top.Parent != nil && !top.StandsIn(); top = top.Parent {
		from += fmt.Sprintf("\nJOIN %s ON %s", b.unfiltered(top.Parent), b.link(top))
	}
	return []string{selectKey(b.columns(top, top.Logged()), top, from)}
}

// asKey lists values of the root's key, or of a stand-in's links, as the key.
func (b Builder) asKey(values []string, owner *entity.Node) string {
	list := make([]string, len(b.Entity.Root.Key))
	for i, column := range b.keyColumns() {
		if owner.StandsIn() {
			list[i] = b.Dialect.Cast(values[slices.Index(owner.ParentColumns(), column.Name)], column)
		} else {
			list[i] = values[i]
		}
		list[i] += fmt.Sprintf(" AS k%d", i)
	}
	return engine.List(list)
}

// logged is the table l of the old and new values in the log rows that matter.
func (b Builder) logged(log Logged, joined bool) string {
	union, quantifier, holds := "UNION ALL", "", "= 1"
	if joined {
		// A planner takes "= 1" to leave next to no rows. That suits a parallel sort, but misleads a join.
		union, quantifier, holds = "UNION", "DISTINCT ", "<> 0"
	}
	arrives, leaves := fmt.Sprintf("op <= %d", engine.LogUpdate), fmt.Sprintf("op >= %d", engine.LogUpdate)
	list := func(value func(engine.LogColumn) string) string {
		values := make([]string, len(log.Values))
		for i, column := range log.Values {
			values[i] = fmt.Sprintf("%s AS v%d", value(column), i)
		}
		return engine.List(values)
	}
	if !b.areIntegers(log.Node.Table.Select(loggedNames(log.Values))) {
		side := func(field func(engine.LogColumn) string, operations string) string {
			return log.selectEach(list(field), operations)
		}
		return fmt.Sprintf("(%s\n  %s %s) l", side(engine.LogColumn.Old, leaves), union, side(engine.LogColumn.New, arrives))
	}
	// Integers lose no spelling to DISTINCT and no collation to CASE, so one pass over the log will do.
	olds, news := change.Map(log.Values, engine.LogColumn.Old), change.Map(log.Values, engine.LogColumn.New)
	// As one CASE, the condition is not pushed below DISTINCT, where it would spoil the estimate.
	counts := fmt.Sprintf("CASE WHEN is_new = 1 THEN %s WHEN op = %d AND %s THEN 0 ELSE %s END %s",
		flag(arrives), engine.LogUpdate, engine.Equal(olds, news), flag(leaves), holds)
	return fmt.Sprintf(`(SELECT %s%s FROM (%s) w
  JOIN (SELECT 0 AS is_new UNION ALL SELECT 1) sides ON %s) l`,
		quantifier, list(func(c engine.LogColumn) string {
			return fmt.Sprintf("CASE is_new WHEN 0 THEN %s ELSE %s END", c.Old(), c.New())
		}),
		log.selectEach("DISTINCT op, "+engine.List(slices.Concat(olds, news)), ""), counts)
}

// selectEach selects a list from the rows that matter and meet a condition, from each SELECT apart.
func (log Logged) selectEach(list, condition string) string {
	selects := change.Map(log.Rows, func(rows string) string {
		return fmt.Sprintf("SELECT %s FROM (%s) w WHERE %s", list, rows, engine.All(condition, log.touched()))
	})
	return strings.Join(selects, "\n  UNION ALL ")
}

func (b Builder) areIntegers(columns []change.Column) bool {
	return b.areExact(columns) && !slices.ContainsFunc(columns, func(c change.Column) bool { return c.Type.Kind != change.KindInteger })
}

// touched is the condition that a log row matters to the node, or empty if all do.
func (log Logged) touched() string {
	if log.Mask == nil {
		return ""
	}
	tests := []string{fmt.Sprintf("op <> %d", engine.LogUpdate)}
	for _, word := range engine.Words(log.Mask) {
		var bits int64
		for _, column := range word.Columns {
			bits |= column.Bit()
		}
		tests = append(tests, fmt.Sprintf("%[1]s IS NULL OR (%[1]s & %d) <> 0", word.Name, bits))
	}
	return engine.Any(tests...)
}

func names(prefix string, count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf("%s%d", prefix, i)
	}
	return list
}
