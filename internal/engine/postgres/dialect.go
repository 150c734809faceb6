package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Traits leaves room in a target's pages: an update that stays on its page writes
// no index entry, and takes less than half the time.
func (postgres) Traits() engine.Traits {
	return engine.Traits{
		Schemas: true, MaxName: 63, MaxKeyValues: 1 << 20, ForeignKeys: true, CountWindows: true,
		TablesPerPlan: tablesAtOnce, TableOptions: " WITH (fillfactor = 80)",
	}
}

func (postgres) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal means the same whatever standard_conforming_strings is.
func (postgres) Literal(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

func (postgres) Script(statements []string) string {
	return "BEGIN;\n" + strings.Join(statements, ";\n") + ";\nCOMMIT;\n"
}

func (postgres) Placeholder(n int) string { return "$" + strconv.Itoa(n) }

func (postgres) Cast(expression string, column change.Column) string {
	cast := "CAST(" + expression + " AS " + baseType(column) + ")"
	if column.Collation != "" {
		return "(" + cast + " COLLATE " + column.Collation + ")"
	}
	return cast
}

func (postgres) Page(skip, take int) string { return fmt.Sprintf("LIMIT %d OFFSET %d", take, skip) }

func (postgres) Bytewise(expression string, column change.Column) string {
	if hasExactEquality(column) {
		return ""
	}
	// A cast to text would drop the padding of a char(n).
	return fmt.Sprintf(`(format('%%s', %s) COLLATE "C")`, expression)
}

// Differs uses a type's own equality where that is exact, since forming rows costs an update a third of its time.
func (p postgres) Differs(left, right []string, columns []change.Column) string {
	var tests, inexactLeft, inexactRight []string
	for i, column := range columns {
		a, b := left[i], right[i]
		// A log holds a domain's values in its base type, and the two do not compare.
		if column.Declared != "" {
			a, b = p.Cast(a, column), p.Cast(b, column)
		}
		if hasExactEquality(column) {
			tests = append(tests, a+" IS DISTINCT FROM "+b)
		} else {
			inexactLeft = append(inexactLeft, a)
			inexactRight = append(inexactRight, b)
		}
	}
	if inexactLeft != nil {
		tests = append(tests, imagesDiffer(engine.List(inexactLeft), engine.List(inexactRight)))
	}
	return engine.Any(tests...)
}

// imagesDiffer compares the stored bytes of two lists of values, which works for types that have no equality.
func imagesDiffer(left, right string) string {
	return fmt.Sprintf("record_image_ne(ROW(%s), ROW(%s))", left, right)
}

// Same can be a hash join, which IS NOT DISTINCT FROM cannot.
func (postgres) Same(left, right string) string {
	return fmt.Sprintf("ARRAY[%s] = ARRAY[%s]", left, right)
}

func (postgres) Compare(args *engine.Args, expressions []string, columns []change.Column, operator string, key change.Row) string {
	values := make([]string, len(key))
	for i, v := range key {
		values[i] = args.Add(v) + "::" + baseType(columns[i])
	}
	if !slices.ContainsFunc(columns, hasOwnOperators) {
		return fmt.Sprintf("(%s) %s (%s)", engine.List(expressions), operator, engine.List(values))
	}
	// A comparison of rows has one operator for all columns, so this one is spelled out.
	compare := func(i int, symbol string) string {
		return engine.Operand(expressions[i], columns[i]) + " " + engine.Operator(symbol, columns[i]) + " " + values[i]
	}
	strict := operator[:1]
	condition := compare(len(key)-1, operator)
	for i := len(key) - 2; i >= 0; i-- {
		condition = fmt.Sprintf("%s AND (%s OR %s)", compare(i, strict+"="), compare(i, strict), condition)
	}
	return "(" + condition + ")"
}

func hasOwnOperators(column change.Column) bool {
	return column.OperatorSchema != "" || column.ComparedAs != ""
}

func (postgres) MatchKeys(args *engine.Args, expressions []string, columns []change.Column, keys []change.Row, grouped bool) string {
	var conditions, arrays, names, typed []string
	for i, column := range columns {
		values := args.Add(array(change.Map(keys, func(key change.Row) change.Value { return key[i] }))) + "::text[]"
		// Unlike a join, = ANY is pushed down through GROUP BY. There are no arrays of arrays.
		if (grouped || len(columns) == 1) && !strings.HasSuffix(baseType(column), "[]") {
			conditions = append(conditions, fmt.Sprintf("%s %s ANY (%s::%s[])",
				engine.Operand(expressions[i], column), engine.Operator("=", column), values, baseType(column)))
		}
		name := fmt.Sprintf("%sk%d", change.Prefix, i)
		arrays = append(arrays, values)
		names = append(names, name)
		typed = append(typed, name+"::"+baseType(column))
	}
	if len(columns) == 1 && conditions != nil {
		return conditions[0]
	}
	from := fmt.Sprintf("unnest(%s) AS k (%s)", engine.List(arrays), engine.List(names))
	listed := fmt.Sprintf("(%s) IN (SELECT %s FROM %s)", engine.List(expressions), engine.List(typed), from)
	if slices.ContainsFunc(columns, hasOwnOperators) {
		listed = fmt.Sprintf("EXISTS (SELECT FROM %s WHERE %s)", from, engine.EqualAs(expressions, typed, columns))
	}
	return engine.All(append(conditions, listed)...)
}
