package query

import (
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// viewSpeller writes a node's `view:` for its engine.
type viewSpeller struct{ *engine.Args }

func (s viewSpeller) Column(name string) string  { return s.Dialect.Quote(name) }
func (s viewSpeller) Bind(v change.Value) string { return s.Add(v) }

func (s viewSpeller) Ordered(expression string, column change.Column) string {
	if loose, ok := engine.Loose(s.Dialect); ok {
		return loose.Ordered(expression, column)
	}
	return expression
}

var likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_", "[", "![", "*", "%", "?", "_")

func (s viewSpeller) Like(expression, pattern string) string {
	if loose, ok := engine.Loose(s.Dialect); ok {
		return loose.Like(s.Args, expression, pattern)
	}
	return expression + " LIKE " + s.Add(change.Text(likeEscapes.Replace(pattern))) + " ESCAPE '!'"
}
