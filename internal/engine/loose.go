package engine

import "github.com/tidemark/tidemark/internal/change"

// LooseComparer is a dialect whose plain comparisons do not follow a column's
// declared type, or whose LIKE ignores case.
type LooseComparer interface {
	// Ordered wraps a column, or a value for it, so that the two compare by
	// meaning, to the millisecond.
	Ordered(expression string, column change.Column) string
	// Comparable returns an expression and values that compare exactly as what
	// they mean, whichever form is stored.
	Comparable(expression string, t change.Type, values []change.Value) (string, []change.Value)
	// Like matches text, minding case, against a pattern of * and ?.
	Like(args *Args, expression, pattern string) string
	// Search returns the condition that an expression is text, with any
	// characters before it if before is set, and after it if after is.
	Search(args *Args, expression, text string, before, after bool) string
}

// Loose returns a dialect's own way of comparing, if it has one.
func Loose(d Dialect) (LooseComparer, bool) {
	if db, ok := d.(*Database); ok {
		d = db.Dialect
	}
	comparer, ok := d.(LooseComparer)
	return comparer, ok
}

// Pattern puts a wildcard before and after escaped text, as asked.
func Pattern(escaped, wildcard string, before, after bool) change.Value {
	if before {
		escaped = wildcard + escaped
	}
	if after {
		escaped += wildcard
	}
	return change.Text(escaped)
}
