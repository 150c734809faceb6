package config

import (
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// History is a table's `history:`.
type History struct {
	At Place
	On []string
	// Fields is nil for every column.
	Fields []Text
	// Keep is zero for forever.
	Keep time.Duration
}

func (r *reader) history(n *yaml.Node) *History {
	operations := []string{"insert", "update", "delete", "rename"}
	h := &History{At: r.at(n), On: operations}
	if !r.is(n, yaml.MappingNode) {
		if !r.flag(n) {
			return nil
		}
		return h
	}
	r.settings(n,
		setting{"on", func(n *yaml.Node) {
			var chosen []string
			r.items(n, func(item *yaml.Node) { chosen = append(chosen, r.choice(item, operations...)) })
			if h.On = slices.DeleteFunc(slices.Clone(operations), func(op string) bool { return !slices.Contains(chosen, op) }); chosen == nil {
				r.fail(n, "`on:` lists nothing; name some of %s, or remove it for all", strings.Join(operations, ", "))
			}
		}},
		setting{"fields", func(n *yaml.Node) {
			if h.Fields = r.texts(n); h.Fields == nil {
				r.fail(n, "`fields:` lists nothing; name some, or remove it to log all")
			}
		}},
		set("keep", &h.Keep, r.keep),
	)
	return h
}

func (r *reader) keep(n *yaml.Node) time.Duration {
	word := r.word(n)
	if strings.EqualFold(word, "forever") {
		return 0
	}
	keep, err := ParseDuration(word)
	if err != nil || keep < time.Second {
		r.fail(n, "`keep:` takes forever, or a length of time of a second or more, such as 90d; not %q", word)
	}
	return keep
}

// KeepsHistory reports whether any table has a `history:`.
func (f *File) KeepsHistory() bool {
	return slices.ContainsFunc(f.Tables, func(t Table) bool { return t.History != nil })
}
