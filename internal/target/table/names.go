package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

func (t *Target) nameKey(name string) string {
	if t.db.Traits().FoldsNames {
		return strings.ToLower(name)
	}
	return name
}

// tableIndex holds tables by their names in lower case.
type tableIndex map[string][]change.Table

func indexTables(tables []change.Table) tableIndex {
	index := tableIndex{}
	for _, table := range tables {
		key := strings.ToLower(table.Name.String())
		index[key] = append(index[key], table)
	}
	return index
}

// find returns the table of exactly this name, else the only one that differs by case.
func (index tableIndex) find(name change.TableName) (change.Table, bool) {
	alike := index[strings.ToLower(name.String())]
	if i := slices.IndexFunc(alike, func(t change.Table) bool { return t.Name == name }); i >= 0 {
		return alike[i], true
	}
	if len(alike) == 1 {
		return alike[0], true
	}
	return change.Table{}, false
}

// tableName names the table of an entity's child, or with no child, of its root.
func (t *Target) tableName(entity, child, suffix string) change.TableName {
	name := t.options.Into[entity]
	if child != "" {
		name.Name += "_" + child
	}
	name.Name += suffix
	return t.qualify(name)
}

// qualify gives a table its schema. A schema that the table cannot keep becomes part of its name.
func (t *Target) qualify(name change.TableName) change.TableName {
	if !t.db.Traits().Schemas {
		if name.Schema == "" {
			name.Schema = t.options.Schema
		}
		short := t.shorten(name.String())
		if t.catalog.LowerCase {
			short = strings.ToLower(short)
		}
		return change.TableName{Name: short}
	}
	if t.options.Schema != "" {
		name = change.TableName{Schema: t.options.Schema, Name: name.String()}
	}
	return change.TableName{Schema: cmp.Or(name.Schema, t.catalog.DefaultSchema), Name: t.shorten(name.Name)}
}

// shorten ends a name that is too long with a hash of all of it, so that long
// names that start alike stay apart.
func (t *Target) shorten(name string) string {
	const hashLength = 8
	limit := t.db.Traits().MaxName
	if limit == 0 || len(name) <= limit {
		return name
	}
	return strings.ToValidUTF8(name[:limit-hashLength-1], "") + "_" + engine.Hash(name)[:hashLength]
}
