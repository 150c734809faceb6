package viewfilter

import (
	"strings"

	"github.com/tidemark/tidemark/internal/change"
)

// Speller writes the parts of a condition that differ between engines. Its
// methods are called in the order in which their results appear.
type Speller interface {
	Column(name string) string
	// Bind returns the marker of a value that is compared with a column.
	Bind(v change.Value) string
	// Ordered wraps a column, or a value for it, so that the two compare by meaning.
	Ordered(expression string, column change.Column) string
	// Like matches text, minding case, against a pattern of * and ?.
	Like(expression, pattern string) string
}

// SQL returns a condition as SQL in which every value is bound.
func SQL(c Condition, s Speller) string {
	group := func(conditions []Condition, operator, empty string) string {
		parts := make([]string, len(conditions))
		for i, inner := range conditions {
			parts[i] = SQL(inner, s)
		}
		return join(parts, operator, empty)
	}
	switch c := c.(type) {
	case All:
		return group(c, " AND ", "1 = 1")
	case Any:
		return group(c, " OR ", "1 = 0")
	case Like:
		column, pattern := s.Column(c.Column.Name), c.Pattern
		if c.Fold {
			column, pattern = "lower("+column+")", strings.ToLower(pattern)
		}
		test := s.Like(column, pattern)
		if c.Not {
			test = "NOT (" + test + ")"
		}
		return orNull(c, c.Column, test, s)
	default:
		return c.(Compare).sql(s)
	}
}

// join halves a long list, since engines limit how deep an expression nests.
func join(parts []string, operator, empty string) string {
	switch half := len(parts) / 2; {
	case len(parts) == 0:
		return empty
	case len(parts) == 1:
		return parts[0]
	case half > 8:
		parts = []string{join(parts[:half], operator, empty), join(parts[half:], operator, empty)}
	}
	return "(" + strings.Join(parts, operator) + ")"
}

func (c Compare) sql(s Speller) string {
	column := s.Column(c.Column.Name)
	switch {
	case c.Value.IsNull() && c.Operator == "=":
		return column + " IS NULL"
	case c.Value.IsNull():
		return column + " IS NOT NULL"
	case c.Fold:
		return orNull(c, c.Column, "lower("+column+") "+c.Operator+" lower("+s.Bind(c.Value)+")", s)
	default:
		return orNull(c, c.Column, s.Ordered(column, c.Column)+" "+c.Operator+" "+s.Ordered(s.Bind(c.Value), c.Column), s)
	}
}

// orNull lets a NULL pass where the condition takes it, which SQL's own test never does.
func orNull(c Condition, column change.Column, test string, s Speller) string {
	if column.NotNull || !takesNull(c) {
		return test
	}
	return "(" + test + " OR " + s.Column(column.Name) + " IS NULL)"
}

func takesNull(c Condition) bool {
	return Matcher(c)(func(string) change.Value { return change.Value{} })
}

// Columns returns the names of the columns that a condition reads.
func Columns(c Condition) (names []string) {
	var inner []Condition
	switch c := c.(type) {
	case All:
		inner = c
	case Any:
		inner = c
	case Like:
		return []string{c.Column.Name}
	case Compare:
		return []string{c.Column.Name}
	}
	for _, condition := range inner {
		names = append(names, Columns(condition)...)
	}
	return names
}
