package engine

import "github.com/tidemark/tidemark/internal/change"

// LooseFilterer is what a [LooseComparer] needs for a [change.Predicate], whose
// times may be finer than milliseconds, and whose text holds no wildcards.
type LooseFilterer interface {
	// Comparable returns an expression and values that compare as what they
	// mean, whichever form is stored.
	Comparable(expression string, t change.Type, values []change.Value) (string, []change.Value)
	// Search returns the condition that an expression is text, with any
	// characters before it if before is set, and after it if after is.
	Search(args *Args, expression, text string, before, after bool) string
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
