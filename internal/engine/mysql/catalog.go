package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// The server joins its information schema slowly, so each view is read alone.
// Each query starts with a table's name, and %s restricts that.
const (
	selectTables = `SELECT table_name, table_type, engine FROM information_schema.tables
WHERE table_schema = database() AND table_type NOT IN ('SEQUENCE', 'TEMPORARY') AND %s ORDER BY table_name`
	selectViews   = "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = database() AND %s"
	selectColumns = `SELECT table_name, column_name, column_type, collation_name, column_default, is_nullable, extra
FROM information_schema.columns WHERE table_schema = database() AND %s ORDER BY ordinal_position`
	selectIndexes = `SELECT table_name, index_name, column_name, CAST(non_unique AS SIGNED) FROM information_schema.statistics
WHERE table_schema = database() AND %s ORDER BY index_name, seq_in_index`
)

// schema is tables by name, as far as they have been read.
type schema map[string]*change.Table

func (m mysql) Catalog(ctx context.Context, conn engine.Conn, only []change.TableName) (change.Catalog, error) {
	tables, err := m.readTables(ctx, conn, only)
	if err != nil {
		return change.Catalog{}, err
	}
	keys, err := readForeignKeys(ctx, conn)
	var catalog change.Catalog
	for name, table := range tables {
		for _, key := range keys {
			if key.child == name {
				table.ForeignKeys = append(table.ForeignKeys, key.ForeignKey)
			}
		}
		_, unfollowed := keys.cascadesInto(name)
		table.Untrackable = cmp.Or(table.Untrackable, unfollowed)
		catalog.Tables = append(catalog.Tables, *table)
	}
	slices.SortFunc(catalog.Tables, func(a, b change.Table) int { return strings.Compare(a.Name.Name, b.Name.Name) })
	return catalog, err
}

// readTables leaves out foreign keys.
func (m mysql) readTables(ctx context.Context, conn engine.Conn, only []change.TableName) (schema, error) {
	tables, args, named := schema{}, &engine.Args{Dialect: m}, "TRUE"
	if only != nil {
		named = "table_name IN (" + engine.List(append(engine.Map(only, func(n change.TableName) string { return args.Add(change.Text(n.Name)) }), "''")) + ")"
	}
	err := conn.Query(ctx, fmt.Sprintf(selectTables, named), args.Values, func(row change.Row) error {
		// The server compares names without regard to case.
		if name := (change.TableName{Name: row[0].Text()}); only == nil || slices.Contains(only, name) {
			tables[name.Name] = tableOf(name, row[1].Text(), row[2].Text())
		}
		return nil
	})
	for _, step := range []struct {
		query string
		add   func(*change.Table, change.Row)
	}{{selectViews, addView}, {selectColumns, addColumn}, {selectIndexes, addIndex}} {
		if err != nil {
			break
		}
		err = conn.Query(ctx, fmt.Sprintf(step.query, named), args.Values, func(row change.Row) error {
			if table := tables[row[0].Text()]; table != nil {
				step.add(table, row[1:])
			}
			return nil
		})
	}
	return tables, err
}

func tableOf(name change.TableName, kind, storage string) *change.Table {
	switch {
	case kind == "VIEW":
		// Only a user with SHOW VIEW gets the definition.
		return &change.Table{Name: name, View: "(hidden)", Untrackable: "it is a view"}
	case storage != "InnoDB":
		return &change.Table{Name: name, Untrackable: fmt.Sprintf("its storage engine is %s, not InnoDB", storage)}
	default:
		return &change.Table{Name: name}
	}
}

func addView(table *change.Table, row change.Row) { table.View = cmp.Or(row[0].Text(), table.View) }

func addColumn(table *change.Table, row change.Row) {
	column, extra := columnOf(row[0].Text(), row[1].Text(), row[2].Text()), row[5].Text()
	column.NotNull = row[4].Text() == "NO"
	column.Generated = strings.Contains(extra, "STORED GENERATED") || strings.Contains(extra, "VIRTUAL GENERATED")
	if strings.Contains(extra, "auto_increment") {
		column.Default = "AUTO_INCREMENT"
	} else if !row[3].IsNull() && row[3].Text() != "NULL" {
		column.Default = cmp.Or(row[3].Text(), "''")
	}
	table.Columns = append(table.Columns, column)
}

func addIndex(table *change.Table, row change.Row) {
	name := row[0].Text()
	if n := len(table.Indexes); n == 0 || table.Indexes[n-1].Name != name {
		table.Indexes = append(table.Indexes, change.Index{Name: name, Primary: name == "PRIMARY", Unique: row[2].Int() == 0})
	}
	index := &table.Indexes[len(table.Indexes)-1]
	index.Columns = append(index.Columns, row[1].Text())
}

// Describe makes an empty table of the result: the protocol gives its names, but
// no lengths, collations or members.
func (m mysql) Describe(ctx context.Context, c engine.Conn, query string) ([]change.Column, error) {
	names, err := resultNames(ctx, c.(*conn), query)
	if err != nil {
		return nil, err
	}
	const described = change.Prefix + "described"
	places := make([]string, len(names))
	for i := range places {
		places[i] = fmt.Sprintf("c%d", i)
	}
	err = c.(*conn).createTemporary(ctx, fmt.Sprintf("%s WITH %sresult (%s) AS (%s\n) SELECT * FROM %[2]sresult LIMIT 0",
		described, change.Prefix, engine.List(places), query))
	if err != nil {
		return nil, err
	}
	rows, err := engine.Rows(ctx, c, "SHOW FULL COLUMNS FROM "+described)
	_, dropErr := c.Exec(ctx, "DROP TEMPORARY TABLE "+described)
	columns := make([]change.Column, len(rows))
	for i, row := range rows {
		columns[i] = columnOf(names[i], row[1].Text(), row[2].Text())
	}
	return columns, cmp.Or(err, dropErr)
}

func resultNames(ctx context.Context, c *conn, query string) (names []string, err error) {
	if err := c.script(ctx, "SET sql_select_limit = 0"); err != nil {
		return nil, err
	}
	err = c.open(ctx, query, nil, func(result driver.Rows) error {
		names = result.Columns()
		return nil
	})
	return names, cmp.Or(err, c.script(ctx, "SET "+allRows))
}
