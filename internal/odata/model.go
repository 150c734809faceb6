package odata

import (
	"net/http"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
)

// Model is the entity sets of a service.
type Model struct {
	Sets      []*Set
	container string
}

// Set is an entity as an entity set.
type Set struct {
	Name  string
	Shape *change.Shape
	root  *entityType
}

// entityType is the root of an entity, or a child, which its parent contains.
type entityType struct {
	name string
	part int
	// property is the name under which its parent has it.
	property   string
	properties []property
	// key holds positions among the properties.
	key      []int
	children []*entityType
}

type property struct {
	name string
	// column is what the property holds, at position in its part's rows.
	column   change.Column
	position int
	edm      edmType
	isKey    bool
}

// rowNumber is the position of the key that a part with none is given, since
// OData demands one: the row's place in its response.
const rowNumber = -1

// NewModel returns a set for each shape, in the same order.
func NewModel(shapes []*change.Shape) *Model {
	m := &Model{}
	var setNames, typeNames []string
	for _, shape := range shapes {
		setNames = append(setNames, shape.Entity)
	}
	var types []*entityType
	for i, name := range identifiers(setNames) {
		set := &Set{Name: name, Shape: shapes[i], root: newType(shapes[i], 0)}
		m.Sets = append(m.Sets, set)
		set.root.walk(name, func(t *entityType, path string) { types, typeNames = append(types, t), append(typeNames, path) })
	}
	typeNames = identifiers(append(typeNames, "Container"))
	for i, t := range types {
		t.name = typeNames[i]
	}
	m.container = typeNames[len(types)]
	return m
}

func newType(shape *change.Shape, index int) *entityType {
	part, t := shape.Parts[index], &entityType{part: index}
	for position := part.Inherited; position < len(part.Columns); position++ {
		column, isKey := part.Columns[position], slices.Contains(part.Key, position)
		t.properties = append(t.properties, property{column: column, position: position, edm: edmOf(column.Type, isKey), isKey: isKey})
	}
	if part.Key == nil {
		t.key = []int{len(t.properties)}
		column := change.Column{Name: "_row", Type: change.Type{Kind: change.KindInteger}}
		t.properties = append(t.properties, property{column: column, position: rowNumber, edm: edmInt32, isKey: true})
	} else {
		for _, position := range part.Key[part.Inherited:] {
			t.key = append(t.key, position-part.Inherited)
		}
	}
	var names []string
	for _, p := range t.properties {
		names = append(names, p.column.Name)
	}
	for i, child := range shape.Parts {
		if i > 0 && child.Parent == index {
			t.children, names = append(t.children, newType(shape, i)), append(names, child.Child)
		}
	}
	for i, name := range identifiers(names) {
		if i < len(t.properties) {
			t.properties[i].name = name
		} else {
			t.children[i-len(t.properties)].property = name
		}
	}
	return t
}

// walk visits t and the types below it. Path joins the names that lead to each.
func (t *entityType) walk(path string, visit func(t *entityType, path string)) {
	visit(t, path)
	for _, child := range t.children {
		child.walk(path+"_"+child.property, visit)
	}
}

// Find returns the position of the set that a client names.
func (m *Model) Find(name string) (int, error) {
	return find(http.StatusNotFound, "entity set", name, m.Sets, func(s *Set) string { return s.Name })
}

func (t *entityType) findProperty(name string) (int, error) {
	return find(http.StatusBadRequest, "property", name, t.properties, func(p property) string { return p.name })
}

func (t *entityType) findChild(status int, name string) (int, error) {
	return find(status, "navigation property", name, t.children, func(c *entityType) string { return c.property })
}

func find[T any](status int, what, name string, items []T, nameOf func(T) string) (int, error) {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	i, err := change.Match(what, shorten(name, maxName+1), names)
	if err != nil {
		return 0, Errorf(status, "%v", err)
	}
	return i, nil
}

// Keyed reports whether the set's records have a key of their own.
func (s *Set) Keyed() bool { return s.Shape.Parts[0].Key != nil }
