package change

import (
	"slices"
	"strconv"
	"strings"
)

// Prefix starts the name of everything that tidemark puts among a user's tables.
const Prefix = "_tidemark_"

// TableName names a table. Schema is empty on an engine that has no schemas.
type TableName struct {
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name"`
}

func (n TableName) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Column is a column of a table or of a query's result.
type Column struct {
	Name string
	Type Type
	// Declared is the type as the catalog spells it, where a domain or an enum
	// makes that differ from Type.Native.
	Declared  string
	Collation string
	// OperatorSchema is the quoted schema of the type's own comparison
	// operators, where they are not built in.
	OperatorSchema string
	// ComparedAs is the type to cast values to first, where their own has no operators.
	ComparedAs string
	// Default is the SQL of the column's default, or empty.
	Default string
	NotNull bool
	// Nested is set when JSON holds the value as JSON, and not as a string. Masked is set when a mask hides it.
	Nested, Masked bool
	// Spatial is a PostGIS type with its limits and without its schema: geometry(Point,4326).
	Spatial string
	// Generated columns take no value. Fixed ones take one only on insert.
	Generated, Fixed bool
	// Number and Caption are the application's own number and name for it, where the source says.
	Number  int
	Caption string
	// Options is set for a column that holds one of a list of members. The list is empty if they are not known.
	Options *[]Option
}

// Option is a member of an enumeration.
type Option struct {
	Ordinal int64
	Name    string
}

// Index is an index, or the constraint that it enforces.
type Index struct {
	Name string
	// Columns holds "" for a term that is an expression.
	Columns                  []string
	Primary, Unique, Partial bool
	// Deferrable uniqueness is checked at the end of a statement, or later.
	Deferrable bool
}

// Identifies reports whether the index makes its columns unique in every row.
func (x Index) Identifies() bool {
	return x.Unique && !x.Partial && !slices.Contains(x.Columns, "")
}

// ForeignKey is a reference from a table's Columns to Parent.
type ForeignKey struct {
	Name          string
	Columns       []string
	Parent        TableName
	ParentColumns []string
	// Cascades is set when deleting a parent deletes or alters its children.
	Cascades bool
}

// Table is a table or a view.
type Table struct {
	Name        TableName
	Columns     []Column
	Indexes     []Index
	ForeignKeys []ForeignKey
	// View is a view's definition. An engine may leave a view's Columns empty.
	View string
	// Strict is set when the table enforces types that are otherwise [Type.Loose].
	Strict bool
	// Company is the column that names the company, where the source says.
	Company string
	// Number and Caption are the application's own number and name for it, where the source says.
	Number  int
	Caption string
	// Streams names the properties of a service's table that are no part of its records.
	Streams []string
	// Partition is set for a part of a partitioned table.
	Partition bool
	// Heirs lists the tables that inherit from it, directly or not. Their rows
	// count as its own unless Only is set.
	Heirs []TableName
	Only  bool
	// Untrackable says why triggers cannot see all changes: "it is a view".
	Untrackable string
	// NoTransactions is set when a rollback does not undo writes to the table.
	NoTransactions bool
}

// Column returns the column with exactly this name.
func (t Table) Column(name string) (Column, bool) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

// Select returns the named columns, which must exist.
func (t Table) Select(names []string) []Column {
	return Map(names, func(name string) Column {
		column, _ := t.Column(name)
		return column
	})
}

// Key returns the primary key, else the first unique index on columns that
// cannot be NULL, else nil.
func (t Table) Key() []string {
	var key []string
	for _, index := range t.Indexes {
		if index.Primary {
			return index.Columns
		}
		nullable := func(c Column) bool { return !c.NotNull }
		if key == nil && index.Identifies() && !slices.ContainsFunc(t.Select(index.Columns), nullable) {
			key = index.Columns
		}
	}
	return key
}

// IsUnique reports whether at most one row has given values in these columns.
func (t Table) IsUnique(columns []string) bool {
	if t.Heirs != nil && !t.Only {
		// No index spans the heirs.
		return false
	}
	return slices.ContainsFunc(t.Indexes, func(x Index) bool { return x.Identifies() && Subset(x.Columns, columns) })
}

// IsIndexed reports whether an index finds rows by all of these columns, or one row by some of them.
func (t Table) IsIndexed(columns []string) bool {
	return slices.ContainsFunc(t.Indexes, func(x Index) bool {
		for end := range x.Columns {
			if leading := x.Columns[:end+1]; Subset(leading, columns) && Subset(columns, leading) {
				return true
			}
		}
		return x.Unique && Subset(x.Columns, columns)
	})
}

// Catalog is the tables of a database, without the engine's own.
type Catalog struct {
	DefaultSchema string
	// LowerCase is set when the server turns the name of a new table into lower case.
	LowerCase bool
	Tables    []Table
}

// Table returns the table with exactly this name.
func (c Catalog) Table(name TableName) (Table, bool) {
	i := slices.IndexFunc(c.Tables, func(t Table) bool { return t.Name == name })
	if i < 0 {
		return Table{}, false
	}
	return c.Tables[i], true
}

// Short returns a name without its schema, if that is the default one.
func (c Catalog) Short(name TableName) TableName {
	if name.Schema == c.DefaultSchema {
		name.Schema = ""
	}
	return name
}

// Find returns the table that a user means by name, with or without its schema, or else by its caption or number.
func (c Catalog) Find(name string) (Table, error) {
	// A configuration may name thousands of tables, nearly all exactly.
	exact, found := c.Table(TableName{Schema: c.DefaultSchema, Name: name})
	if found && !strings.Contains(name, ".") && !strings.HasPrefix(name, Prefix) {
		return exact, nil
	}
	var spellings []string
	var tables []int
	for i, t := range c.Tables {
		if strings.HasPrefix(t.Name.Name, Prefix) {
			continue
		}
		spellings = append(spellings, c.Short(t.Name).String())
		tables = append(tables, i)
		if t.Name != c.Short(t.Name) {
			spellings = append(spellings, t.Name.String())
			tables = append(tables, i)
		}
	}
	i, err := Match("table", name, spellings)
	if err == nil {
		return c.Tables[tables[i]], nil
	}
	for _, t := range c.Tables {
		if t.Number != 0 && Matches(name, []string{t.Caption, strconv.Itoa(t.Number)}) != nil {
			return t, nil
		}
	}
	return Table{}, err
}

// Names returns the names of columns.
func Names(columns []Column) []string { return Map(columns, func(c Column) string { return c.Name }) }

// ParseTableName reads NAME or SCHEMA.NAME.
func ParseTableName(text string) TableName {
	if schema, name, _ := strings.Cut(text, "."); schema != "" && name != "" {
		return TableName{Schema: schema, Name: name}
	}
	return TableName{Name: text}
}
