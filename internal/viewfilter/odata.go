package viewfilter

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
)

// OData returns a $filter that every matching row passes, or "" for all rows.
// What services do not reliably support is left out, so test the rows with a
// [Matcher] too. literal spells a value, or returns "" if it cannot.
func OData(c Condition, literal func(change.Value, change.Column) string) string {
	each := func(conditions []Condition) []string {
		parts := make([]string, len(conditions))
		for i, inner := range conditions {
			parts[i] = OData(inner, literal)
		}
		return parts
	}
	switch c := c.(type) {
	case All:
		return join(slices.DeleteFunc(each(c), func(part string) bool { return part == "" }), " and ", "")
	case Any:
		if parts := each(c); !slices.Contains(parts, "") {
			return join(parts, " or ", "")
		}
	case Like:
		prefix := c.Pattern[:strings.IndexAny(c.Pattern, "*?")]
		if value := literal(change.Text(prefix), c.Column); prefix != "" && value != "" && !c.Not && !c.Fold {
			return "startswith(" + c.Column.Name + "," + value + ")"
		}
	case Compare:
		// A service orders text by its own collation, and may ignore case.
		exact := !c.Fold && !c.Value.IsNull() && !takesNull(c) && (c.Operator == "=" || !isText(c.Column))
		if value := literal(c.Value, c.Column); exact && value != "" {
			return c.Column.Name + " " + operators[c.Operator] + " " + value
		}
	}
	return ""
}

var operators = map[string]string{"=": "eq", "<>": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
