package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Prepare implements [export.Target]. It creates tables, adds columns and widens
// those it created. It never drops anything.
func (t *Target) Prepare(ctx context.Context, stream change.Stream, survey func() (*change.Shape, error)) error {
	statements, incomplete, err := t.definition(ctx, stream, survey)
	if err != nil || statements == nil {
		return err
	}
	// Some engines commit DDL at once, so the checkpoints go first, on their own.
	if incomplete && t.hasCheckpoints {
		if err := t.distrust(ctx, stream); err != nil {
			return err
		}
	}
	l := t.layouts[stream.Entity]
	var catalog change.Catalog
	err = engine.InTransaction(ctx, t.conn, func() error {
		if err := engine.ExecAll(ctx, t.conn, statements); err != nil {
			return fmt.Errorf("prepare table %q: %w", l.parts[0].name, err)
		}
		catalog, err = t.db.Catalog(ctx, t.conn, engine.Map(l.parts, func(b *binding) change.TableName { return b.name }))
		return err
	})
	if err != nil {
		return err
	}
	t.hasCheckpoints, l.fresh = true, !slices.ContainsFunc(l.parts, func(b *binding) bool { return b.exists })
	for _, b := range l.parts {
		b.bind(catalog.Table(b.name))
	}
	return nil
}

// definition returns the DDL that a stream needs, and whether it adds a table or a column.
func (t *Target) definition(ctx context.Context, stream change.Stream, survey func() (*change.Shape, error)) (statements []string, incomplete bool, err error) {
	l, shape := t.layouts[stream.Entity], stream.Shape
	var schemas []string
	if !t.hasCheckpoints {
		schemas, statements = append(schemas, t.checkpointTable().Schema), t.createCheckpoints()
	}
	if incomplete = slices.ContainsFunc(l.parts, func(b *binding) bool { return b.missing() != nil }); incomplete {
		if shape, err = survey(); err != nil {
			return nil, false, err
		}
	}
	for i, b := range l.parts {
		if b.exists {
			statements = append(statements, b.alter(shape.Parts[i], t.checkpoints[t.checkpointID(stream)])...)
		} else {
			schemas, statements = append(schemas, b.name.Schema), append(statements, b.create(shape.Parts[i])...)
		}
	}
	for _, schema := range slices.Compact(schemas) {
		create, err := t.db.CreateSchema(ctx, t.conn, schema)
		if err != nil {
			return nil, false, err
		}
		statements = append(create, statements...)
	}
	return statements, incomplete, nil
}

// Definition returns the statements that create the table of a surveyed shape's root.
func Definition(db *engine.Database, name change.TableName, shape *change.Shape) []string {
	b := &binding{Target: New(db, Options{}), shape: shape, part: shape.Parts[0], name: name}
	b.bind(change.Table{}, false)
	return b.create(b.part)
}

func (t *Target) createCheckpoints() []string {
	columns := slices.Clone(checkpointColumns)
	for i := range columns {
		columns[i].Type, columns[i].NotNull = t.db.Holder(columns[i].Type, i == 0), true
	}
	return []string{t.createTable(t.checkpointTable(), columns, columns[:1])}
}

// createTable makes key the primary key, or a unique one if it may hold NULL.
func (t *Target) createTable(name change.TableName, columns, key []change.Column) string {
	var lines string
	for i, column := range columns {
		if i > 0 {
			lines += ",\n"
		}
		if lines += "  " + t.db.Quote(column.Name) + " " + column.Type.Native; column.NotNull {
			lines += " NOT NULL"
		}
	}
	if len(key) > 0 {
		constraint := "PRIMARY KEY"
		if !key[0].NotNull {
			constraint = "UNIQUE"
		}
		lines += fmt.Sprintf(",\n  %s (%s)", constraint, engine.List(engine.Qualify(t.db, "", change.Names(key))))
	}
	return fmt.Sprintf("CREATE TABLE %s (\n%s\n)%s", engine.QuoteTable(t.db, name), lines, t.db.Traits().TableOptions)
}

// create makes the table for the surveyed part. Only its key is constrained: the
// source decides what is valid, and may change its mind.
func (b *binding) create(surveyed change.Part) []string {
	columns := slices.Clone(b.managed())
	for i, column := range surveyed.Columns {
		columns[i].Type, columns[i].NotNull = b.holder(surveyed, i), column.NotNull
	}
	statements := []string{b.createTable(b.name, columns, engine.Map(b.part.Key, func(position int) change.Column { return columns[position] }))}
	if b.part.Key == nil && b.number > 0 {
		statements = append(statements, fmt.Sprintf("CREATE INDEX %s ON %s (%s)", b.db.Quote(b.shorten(change.Prefix+b.name.Name)),
			b.quoted(), engine.List(engine.Qualify(b.db, "", change.Names(b.rootKey())))))
	}
	return statements
}

// alter adds missing columns. It widens a column only if that still has the type
// that tidemark chose for it, as the checkpoint remembers.
func (b *binding) alter(surveyed change.Part, held *stored) []string {
	var statements []string
	for i, column := range b.managed() {
		_, present := b.table.Column(column.Name)
		if i < len(b.columns) && present && held != nil {
			was, _ := held.layout.column(b.part.Child, b.part.Columns[i].Name)
			wanted := b.holder(b.part, i)
			if was.Holder == column.Type.Native && wanted.Native != was.Holder && wanted.Covers(column.Type) {
				statements = append(statements, b.db.Widen(b.table, column.Name, wanted)...)
			}
		}
		if present {
			continue
		}
		if i < len(b.columns) {
			column.Type = b.holder(surveyed, i)
		}
		statements = append(statements, b.db.AddColumn(b.name, column))
	}
	return statements
}
