package config

import "go.yaml.in/yaml/v4"

// Table is an entry of `tables:`, whose name may be a pattern.
type Table struct {
	Name Text
	Key  []Text
	// Number is the table's in Business Central, or 0.
	Number int
	// AllColumns and Columns choose the columns whose updates `changes` names.
	AllColumns bool
	Columns    []Text
	// History is nil for none.
	History *History
}

func tables() form[[]Table] {
	return form[[]Table]{namedOf(mapping(new(Table).settings())), func(r *reader, n *yaml.Node) (tables []Table) {
		r.named(n, func(name Text, settings *yaml.Node) {
			table := Table{Name: name}
			r.settings(settings, table.settings()...)
			tables = append(tables, table)
		})
		return tables
	}}
}

func (t *Table) settings() []setting {
	return []setting{
		texts.as("key", &t.Key, "A business key, or one for a table that has none."),
		history().as("history", &t.History, "Keeps who changed what, and when."),
		positive.as("number", &t.Number, "The table's number in Business Central."),
		{
			key: "columns", help: "Has `changes` name the columns that changed: true for all, or a list.",
			schema: anyOf(flag.schema, &schema{Type: "array", Items: scalar}),
			read: func(r *reader, n *yaml.Node) {
				if r.is(n, yaml.SequenceNode) {
					t.Columns = r.texts(n)
				} else {
					t.AllColumns = flag.read(r, n)
				}
			},
		},
	}
}
