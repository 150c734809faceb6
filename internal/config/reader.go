package config

import (
	"cmp"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidemark/tidemark/internal/change"
)

// The limits of a configuration file.
const (
	MaxBytes = 4 << 20
	// maxValues stops aliases that expand to more than any real file holds.
	maxValues = 500_000
	// maxDepth bounds how deep an entity's nodes nest.
	maxDepth = 32
)

// reader walks YAML nodes. The library's own decoding would lose the lines and
// could not offer the nearest key. After the first error it reads nothing more.
type reader struct {
	file   string
	values int
	err    error
}

func (r *reader) at(n *yaml.Node) Place { return Place{File: r.file, Line: n.Line} }

func (r *reader) fail(n *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = r.at(n).Errorf(format, args...)
	}
}

// open follows an alias. It returns nil for an empty value, or after an error.
func (r *reader) open(n *yaml.Node) *yaml.Node {
	if r.values++; r.values > maxValues {
		r.fail(n, "the file holds more than %d values once its aliases are expanded; split it", maxValues)
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.err != nil || n.ShortTag() == "!!null" {
		return nil
	}
	return n
}

func (r *reader) is(n *yaml.Node, kind yaml.Kind) bool {
	n = r.open(n)
	return n != nil && n.Kind == kind
}

// entries visits a mapping whose keys are the user's own names.
func (r *reader) entries(n *yaml.Node, visit func(name Text, value *yaml.Node)) {
	if n = r.open(n); n == nil {
		return
	}
	if n.Kind != yaml.MappingNode {
		r.fail(n, "expected `name: value` lines here")
		return
	}
	lines := map[string]int{}
	for i := 0; i < len(n.Content) && r.err == nil; i += 2 {
		name := r.text(n.Content[i])
		if first, repeated := lines[name.Value]; repeated {
			r.fail(n.Content[i], "%q is already given on line %d; keep one", name.Value, first)
		}
		lines[name.Value] = name.At.Line
		visit(name, n.Content[i+1])
	}
}

// settings reads a mapping whose keys are fixed.
func (r *reader) settings(n *yaml.Node, known ...setting) {
	keys := make([]string, len(known))
	for i, s := range known {
		keys[i] = s.key
	}
	given := make([]bool, len(known))
	r.entries(n, func(key Text, value *yaml.Node) {
		i, err := change.Match("key", key.Value, keys)
		switch {
		case r.err != nil:
		case err != nil:
			r.err = key.At.Errorf("%w (valid here: %s)", err, strings.Join(keys, ", "))
		case given[i]:
			r.err = key.At.Errorf("%q is given twice; keep one", keys[i])
		default:
			given[i] = true
			known[i].read(r, value)
		}
	})
}

// items visits a list. A lone value counts as a list of one.
func (r *reader) items(n *yaml.Node, visit func(*yaml.Node)) {
	switch n = r.open(n); {
	case n == nil:
	case n.Kind != yaml.SequenceNode:
		visit(n)
	default:
		for _, item := range n.Content {
			visit(item)
		}
	}
}

// named visits a mapping of names to settings, or a list whose items are bare
// names or such mappings.
func (r *reader) named(n *yaml.Node, visit func(name Text, settings *yaml.Node)) {
	r.items(n, func(item *yaml.Node) {
		if r.is(item, yaml.MappingNode) {
			r.entries(item, visit)
		} else {
			visit(r.text(item), &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
		}
	})
}

var variable = regexp.MustCompile(`\$?\$\{\w+(?::-[^}]*)?\}`)

func (r *reader) text(n *yaml.Node) Text {
	scalar := r.open(n)
	if scalar == nil || scalar.Kind != yaml.ScalarNode || scalar.Value == "" {
		r.fail(n, "expected one value here; put quotes around text that holds any of : , [ ] { } #")
		return Text{At: r.at(n)}
	}
	value := variable.ReplaceAllStringFunc(scalar.Value, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		name, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":-")
		value, ok := os.LookupEnv(name)
		if hasFallback {
			return cmp.Or(value, fallback)
		}
		if !ok {
			r.fail(n, "the environment variable %s is not set; set it, or write $${%[1]s} for the text itself", name)
		}
		return value
	})
	return Text{Value: value, At: r.at(n)}
}

func (r *reader) word(n *yaml.Node) string { return strings.TrimSpace(r.text(n).Value) }

func (r *reader) texts(n *yaml.Node) []Text {
	var texts []Text
	r.items(n, func(item *yaml.Node) { texts = append(texts, r.text(item)) })
	return texts
}

func (r *reader) choice(n *yaml.Node, choices ...string) string {
	i, err := change.Match("value", r.word(n), choices)
	if err != nil {
		r.fail(n, "%w (valid here: %s)", err, strings.Join(choices, ", "))
	}
	return choices[i]
}

// Escape returns the value that reads as text, whatever looks like a variable in it.
func Escape(text string) string { return variable.ReplaceAllString(text, "$$$0") }
