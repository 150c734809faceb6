package odata

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"text/template"

	"github.com/tidemark/tidemark/internal/change"
)

//go:embed metadata.xml.tmpl
var metadataText string

// metadata escapes nothing: all that it is given are identifiers and numbers.
var metadata = template.Must(template.New("metadata").Parse(metadataText))

type (
	schemaView struct {
		Container string
		Types     []typeView
		Sets      []setView
		Functions []string
	}
	typeView struct {
		Name                 string
		Key                  []string
		Properties, Children []memberView
	}
	memberView struct{ Name, Type, Facets string }
	setView    struct {
		Name, Type             string
		Tracked                bool
		Filterable, Expandable []string
	}
)

// Metadata returns the model as CSDL XML.
func (m *Model) Metadata() ([]byte, error) {
	schema := schemaView{Container: m.container, Functions: slices.Concat(
		slices.Sorted(maps.Keys(mirrored)), []string{"and", "or", "not", "in"}, slices.Sorted(maps.Keys(searches)))}
	for _, set := range m.Sets {
		set.root.walk(set.Name, func(t *entityType, _ string) { schema.Types = append(schema.Types, t.view()) })
		schema.Sets = append(schema.Sets, set.view())
	}
	var out bytes.Buffer
	err := metadata.Execute(&out, schema)
	return out.Bytes(), err
}

func (s *Set) view() setView {
	view := setView{Name: s.Name, Type: s.root.name, Tracked: s.Shape.Unlogged == ""}
	for _, p := range s.root.properties {
		if !s.Shape.Parts[0].IsUntracked(p.position) {
			view.Filterable = append(view.Filterable, p.name)
		}
	}
	for _, child := range s.root.children {
		if part := s.Shape.Parts[child.part]; !part.UntrackedRows && part.UntrackedColumns == nil {
			view.Expandable = append(view.Expandable, child.property)
		}
	}
	return view
}

func (t *entityType) view() typeView {
	view := typeView{Name: t.name}
	for _, i := range t.key {
		view.Key = append(view.Key, t.properties[i].name)
	}
	for _, p := range t.properties {
		member := memberView{p.name, string(p.edm), p.facets()}
		if p.isKey {
			member.Facets += ` Nullable="false"`
		}
		view.Properties = append(view.Properties, member)
	}
	for _, child := range t.children {
		view.Children = append(view.Children, memberView{Name: child.property, Type: child.name})
	}
	return view
}

// facets states the digits of decimals and seconds, which are otherwise taken to be none.
func (p property) facets() string {
	switch t := p.column.Type; {
	case t.Kind == change.KindDecimal && t.Size > 0 && t.Scale >= 0 && t.Scale <= t.Size:
		return fmt.Sprintf(` Precision="%d" Scale="%d"`, t.Size, t.Scale)
	case p.edm == edmDecimal:
		return ` Scale="variable"`
	case p.edm == edmTime || p.edm == edmInstant:
		return fmt.Sprintf(` Precision="%d"`, t.Scale)
	default:
		return ""
	}
}
