package query

import (
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// viewSpeller writes a node's `view:` for its engine.
type viewSpeller struct{ *engine.Args }

// loose returns the dialect's own way of comparing, if it has one.
func (s viewSpeller) loose() (engine.LooseComparer, bool) {
	d := s.Dialect
	if db, ok := d.(*engine.Database); ok {
		d = db.Dialect
	}
	comparer, ok := d.(engine.LooseComparer)
	return comparer, ok
}

func (s viewSpeller) Column(name string) string  { return s.Dialect.Quote(name) }
func (s viewSpeller) Bind(v change.Value) string { return s.Add(v) }

func (s viewSpeller) Ordered(expression string, column change.Column) string {
	if loose, ok := s.loose(); ok {
		return loose.Ordered(expression, column)
	}
	return expression
}

var likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_", "[", "![", "*", "%", "?", "_")

func (s viewSpeller) Like(expression, pattern string) string {
	if loose, ok := s.loose(); ok {
		return loose.Like(s.Args, expression, pattern)
	}
	return expression + " LIKE " + s.Add(change.Text(likeEscapes.Replace(pattern))) + " ESCAPE '!'"
}
