package config

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

func (r *reader) entities(n *yaml.Node) []Entity {
	var entities []Entity
	r.entries(n, func(name Text, settings *yaml.Node) {
		entity := Entity{Root: Node{Name: name}, TrackAll: true}
		r.settings(settings, append(r.exportingSettings(&entity.Root, 1),
			set("query", &entity.Query, r.text),
			set("company", &entity.Company, r.text),
			setting{"track", func(n *yaml.Node) { r.track(n, &entity) }},
		)...)
		if (entity.Root.Table.Value == "") == (entity.Query.Value == "") && r.err == nil {
			r.err = name.At.Errorf("entity %q needs either `table:` or `query:`", name.Value)
		}
		entities = append(entities, entity)
	})
	return entities
}

func (r *reader) track(n *yaml.Node, entity *Entity) {
	if r.is(n, yaml.SequenceNode) {
		entity.TrackAll, entity.Track = false, r.texts(n)
	} else {
		entity.TrackAll = r.choice(n, "entity", "primary") == "entity"
	}
}

// nodeSettings are those that every node takes.
func (r *reader) nodeSettings(node *Node, depth int) []setting {
	return []setting{
		set("table", &node.Table, r.text),
		set("key", &node.Key, r.texts),
		set("fields", &node.Fields, r.fields),
		set("omit", &node.Omit, r.texts),
		set("where", &node.Where, r.text),
		set("view", &node.View, r.text),
		r.nodes("watch", &node.Watches, depth, r.nodeSettings),
	}
}

// exportingSettings are those of every node but a watch.
func (r *reader) exportingSettings(node *Node, depth int) []setting {
	return append(r.nodeSettings(node, depth),
		r.nodes("lookups", &node.Lookups, depth, r.lookupSettings),
		r.nodes("children", &node.Children, depth, r.exportingSettings),
	)
}

func (r *reader) lookupSettings(node *Node, depth int) []setting {
	return append(r.exportingSettings(node, depth), set("required", &node.Required, r.flag))
}

func (r *reader) nodes(key string, into *[]Node, depth int, settingsOf func(*Node, int) []setting) setting {
	return setting{key, func(n *yaml.Node) {
		if depth >= maxDepth {
			r.fail(n, "an entity nests at most %d tables deep; split it", maxDepth)
		}
		r.entries(n, func(name Text, settings *yaml.Node) {
			node := Node{Name: name, Table: name}
			r.settings(settings, append(settingsOf(&node, depth+1), set("on", &node.On, r.links))...)
			*into = append(*into, node)
		})
	}}
}

func (r *reader) fields(n *yaml.Node) []Field {
	fields := []Field{}
	r.items(n, func(item *yaml.Node) {
		if !r.is(item, yaml.MappingNode) {
			fields = append(fields, Field{Column: r.text(item)})
			return
		}
		r.entries(item, func(name Text, value *yaml.Node) {
			field := Field{Name: strings.TrimSpace(name.Value)}
			if r.is(value, yaml.MappingNode) {
				r.settings(value, set("sql", &field.SQL, r.text))
			} else {
				field.Column = r.text(value)
			}
			if field.SQL.Value == "" && field.Column.Value == "" {
				r.fail(value, "field %q needs a column, or {sql: EXPRESSION}", name.Value)
			}
			fields = append(fields, field)
		})
	})
	return fields
}

func (r *reader) links(n *yaml.Node) []Link {
	var links []Link
	r.items(n, func(item *yaml.Node) {
		if !r.is(item, yaml.MappingNode) {
			shared := r.text(item)
			links = append(links, Link{Column: shared, Parent: shared})
			return
		}
		r.entries(item, func(column Text, parent *yaml.Node) {
			links = append(links, Link{Column: column, Parent: r.text(parent)})
		})
	})
	return links
}
