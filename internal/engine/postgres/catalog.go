package postgres

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

//go:embed catalog.sql
var catalogSQL string

func (postgres) Catalog(ctx context.Context, c engine.Conn, only []change.TableName) (change.Catalog, error) {
	var catalog change.Catalog
	setSchema := func(row change.Row) error {
		catalog.DefaultSchema = row[0].Text()
		return nil
	}
	args := make([]change.Value, 2)
	if only != nil {
		args = nameArrays(only)
	}
	addTable := func(row change.Row) error {
		var table change.Table
		if err := json.Unmarshal([]byte(row[0].Text()), &table); err != nil {
			return fmt.Errorf("read the catalog: %w", err)
		}
		for i, column := range table.Columns {
			table.Columns[i].Type = typeOf(column.Type.Native)
		}
		catalog.Tables = append(catalog.Tables, table)
		return nil
	}
	err := c.(*conn).readCatalog(ctx,
		engine.Step{SQL: "SELECT coalesce(current_schema(), 'public')", Visit: setSchema},
		engine.Step{SQL: catalogSQL, Args: args, Visit: addTable})
	return catalog, err
}

func nameArrays(names []change.TableName) []change.Value {
	return []change.Value{
		array(change.Map(names, func(n change.TableName) change.Value { return change.Text(n.Schema) })),
		array(change.Map(names, func(n change.TableName) change.Value { return change.Text(n.Name) })),
	}
}

// describeTypes spells types as catalog.sql does. The protocol has already
// replaced each domain with its base.
const describeTypes = `SELECT CASE
    WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN format_type(t.oid, f.modifier)
    WHEN t.typcategory = 'A' THEN format('%s.%I[]', t.typnamespace::regnamespace, (SELECT typname FROM pg_type WHERE oid = t.typelem))
    ELSE format('%s.%I', t.typnamespace::regnamespace, t.typname) END,
  (SELECT format('%s.%I', c.collnamespace::regnamespace, c.collname) FROM pg_attribute a JOIN pg_collation c ON c.oid = a.attcollation
   WHERE a.attrelid = f.origin AND a.attnum = f.number AND c.collname <> 'default'),
  (SELECT oprnamespace::regnamespace::text FROM pg_operator
   WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid AND oprnamespace = t.typnamespace
     AND oprnamespace <> 'pg_catalog'::regnamespace),
  CASE WHEN t.typname IN ('geometry', 'geography', '_geometry', '_geography') AND t.typmodin <> 0
    THEN regexp_replace(format_type(t.oid, f.modifier), '^.*[.]', '') END
FROM unnest($1::oid[], $2::int[], $3::oid[], $4::int[]) WITH ORDINALITY f (type, modifier, origin, number, place)
JOIN pg_type t ON t.oid = f.type
ORDER BY f.place`

func (postgres) Describe(ctx context.Context, c engine.Conn, query string) ([]change.Column, error) {
	var described *pgconn.StatementDescription
	err := c.(*conn).underSettings(ctx, func() (err error) {
		described, err = c.(*conn).pg.Prepare(ctx, "", query, nil)
		return c.(*conn).fail(ctx, query, err)
	})
	if err != nil {
		return nil, err
	}
	each := func(number func(pgconn.FieldDescription) int64) change.Value {
		return array(change.Map(described.Fields, func(f pgconn.FieldDescription) change.Value { return change.Int(number(f)) }))
	}
	rows, err := engine.Rows(ctx, c, describeTypes,
		each(func(f pgconn.FieldDescription) int64 { return int64(f.DataTypeOID) }),
		each(func(f pgconn.FieldDescription) int64 { return int64(f.TypeModifier) }),
		each(func(f pgconn.FieldDescription) int64 { return int64(f.TableOID) }),
		each(func(f pgconn.FieldDescription) int64 { return int64(f.TableAttributeNumber) }))
	columns := make([]change.Column, len(rows))
	for i, row := range rows {
		columns[i] = change.Column{
			Name: described.Fields[i].Name, Type: typeOf(row[0].Text()),
			Collation: row[1].Text(), OperatorSchema: row[2].Text(), Spatial: row[3].Text(),
		}
	}
	return columns, err
}
