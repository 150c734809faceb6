package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
)

// Traits are the differences between engines that are plain data.
type Traits struct {
	// Schemas is set when tables live in schemas.
	Schemas bool
	// FoldsNames is set when names that differ only by case are the same name.
	FoldsNames bool
	// MaxName is the most bytes in a name, or 0 for no limit.
	MaxName int
	// MaxKeyValues is the most values that MatchKeys takes.
	MaxKeyValues int
	// ForeignKeys is set when a target enforces them on tidemark's writes.
	ForeignKeys bool
	// TablesPerPlan is the most tables whose tracking one transaction changes, or 0 for no limit.
	TablesPerPlan int
	// CountWindows is set when the server takes a window for a fixed share of its log,
	// and so must be told its size before it is joined to a table.
	CountWindows bool
	// TableOptions ends the CREATE TABLE of a target's table.
	TableOptions string
}

// Dialect is how an engine describes its tables and spells its SQL.
type Dialect interface {
	Traits() Traits
	// Catalog describes the named tables, or all when only is nil, in a fixed
	// number of queries. A named table that does not exist is left out.
	Catalog(ctx context.Context, conn Conn, only []change.TableName) (change.Catalog, error)
	// Describe returns a query's result columns without reading its rows.
	Describe(ctx context.Context, conn Conn, query string) ([]change.Column, error)

	// Quote makes a name an identifier.
	Quote(name string) string
	// Literal makes text a string constant, for scripts, where nothing can be bound.
	Literal(text string) string
	// Script writes statements for the engine's own client to run, as one
	// transaction where the engine can.
	Script(statements []string) string
	// Placeholder returns the marker of the nth argument, counting from 1.
	Placeholder(n int) string
	// Cast converts an expression so that it can share a UNION with column.
	Cast(expression string, column change.Column) string
	// Page returns what follows ORDER BY to skip rows and then take some.
	Page(skip, take int) string

	// Bytewise returns an expression that tells apart values which = does not,
	// such as 'a' and 'A', or 1.0 and 1.00. It returns "" when = is exact.
	Bytewise(expression string, column change.Column) string
	// Differs returns a condition, never NULL, that holds when any left
	// expression differs bytewise from its right one. Two NULLs do not differ.
	Differs(left, right []string, columns []change.Column) string
	// Same is = for values that may be NULL, and two NULLs are the same.
	Same(left, right string) string
	// Compare orders expressions against key, which holds no NULL, as ORDER BY
	// would. The operator is > or <=.
	Compare(args *Args, expressions []string, columns []change.Column, operator string, key change.Row) string
	// MatchKeys returns a condition that holds when expressions equal one of
	// keys, which hold no NULL. It must reach an index, inside a grouped
	// subquery too when grouped is set.
	MatchKeys(args *Args, expressions []string, columns []change.Column, keys []change.Row, grouped bool) string
}

// Args collects a statement's arguments. Add them in the order in which they
// appear, and use each marker once: some engines do not number them.
type Args struct {
	Dialect Dialect
	Values  []change.Value
	// Spell, if set, writes each value into the statement instead.
	Spell func(change.Value) string
}

// Add binds a value and returns its marker.
func (a *Args) Add(v change.Value) string {
	if a.Spell != nil {
		return a.Spell(v)
	}
	a.Values = append(a.Values, v)
	return a.Dialect.Placeholder(len(a.Values))
}

// Numbered replaces each ? in a fixed statement with the dialect's marker.
func Numbered(d Dialect, statement string) string {
	var sql strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			sql.WriteString(d.Placeholder(i))
		}
		sql.WriteString(part)
	}
	return sql.String()
}

// QuoteTable makes a table's name an identifier.
func QuoteTable(d Dialect, name change.TableName) string {
	if name.Schema == "" {
		return d.Quote(name.Name)
	}
	return d.Quote(name.Schema) + "." + d.Quote(name.Name)
}

// From names a table where a statement reads or changes its rows.
func From(d Dialect, table change.Table) string {
	if table.Only {
		return "ONLY " + QuoteTable(d, table.Name)
	}
	return QuoteTable(d, table.Name)
}

// Qualify quotes names, and puts prefix, such as "t.", before each.
func Qualify(d Dialect, prefix string, names []string) []string {
	return change.Map(names, func(name string) string { return prefix + d.Quote(name) })
}

// List joins the items of an SQL list.
func List(items []string) string { return strings.Join(items, ", ") }

// All joins conditions with AND, skipping empty ones. No conditions is true.
func All(conditions ...string) string { return join(conditions, " AND ", "1 = 1") }

// Any joins conditions with OR, skipping empty ones. No conditions is false.
func Any(conditions ...string) string { return "(" + join(conditions, " OR ", "1 = 0") + ")" }

func join(conditions []string, operator, none string) string {
	var kept []string
	for _, condition := range conditions {
		if condition != "" {
			kept = append(kept, condition)
		}
	}
	if kept == nil {
		return none
	}
	// Engines limit how deep an expression nests, and a flat chain nests once per term.
	if half := len(kept) / 2; half > 50 {
		return "(" + join(kept[:half], operator, none) + ")" + operator + "(" + join(kept[half:], operator, none) + ")"
	}
	return strings.Join(kept, operator)
}

// Equal returns the condition that each left expression equals its right one.
func Equal(left, right []string) string {
	pairs := make([]string, len(left))
	for i := range left {
		pairs[i] = left[i] + " = " + right[i]
	}
	return All(pairs...)
}

// EqualAs is [Equal] for values of these columns' types, whose = may be their own.
func EqualAs(left, right []string, columns []change.Column) string {
	pairs := make([]string, len(left))
	for i, column := range columns {
		pairs[i] = Operand(left[i], column) + " " + Operator("=", column) + " " + Operand(right[i], column)
	}
	return All(pairs...)
}

// Operator spells a comparison of two values of a column's type. Left to the
// search path, a type's own operator may be missed, and another taken without a word.
func Operator(symbol string, column change.Column) string {
	if column.OperatorSchema == "" {
		return symbol
	}
	return "OPERATOR(" + column.OperatorSchema + "." + symbol + ")"
}

// Operand makes a value of a column fit its [Operator].
func Operand(expression string, column change.Column) string {
	if column.ComparedAs == "" {
		return expression
	}
	return "CAST(" + expression + " AS " + column.ComparedAs + ")"
}

// Common returns, for each pair of columns, the one whose type compares them.
// For a pair of unlike types it returns none, which leaves that to the engine.
func Common(left, right []change.Column) []change.Column {
	common := make([]change.Column, len(left))
	for i := range left {
		if left[i].Type.Native == right[i].Type.Native {
			common[i] = left[i]
			common[i].ComparedAs = cmp.Or(left[i].ComparedAs, right[i].ComparedAs)
		}
	}
	return common
}

// Statements splits a script in which a semicolon and a blank line end each statement.
func Statements(script string) []string {
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(script, "\r\n", "\n")), ";\n\n")
}
