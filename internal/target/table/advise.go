package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// bindings returns the table of each part of inspected streams, once.
func (t *Target) bindings(streams []change.Stream) []*binding {
	var all []*binding
	for _, stream := range streams {
		if parts := t.layouts[stream.Entity].parts; !slices.Contains(all, parts[0]) {
			all = append(all, parts...)
		}
	}
	return all
}

func (t *Target) tableNames(streams []change.Stream) []change.TableName {
	return append(engine.Map(t.bindings(streams), func(b *binding) change.TableName { return b.name }), t.checkpointTable())
}

// Script returns, for inspected streams, the DDL that their first run needs, and
// the least grants for role, or else for the target's own.
func (t *Target) Script(ctx context.Context, streams []change.Stream, role string, survey func(change.Stream) (*change.Shape, error)) ([]string, error) {
	var statements []string
	for _, stream := range streams {
		needed, _, err := t.definition(ctx, stream, func() (*change.Shape, error) { return survey(stream) })
		if err != nil {
			return nil, err
		}
		statements = append(statements, slices.DeleteFunc(needed, func(s string) bool { return slices.Contains(statements, s) })...)
	}
	return append(statements, t.db.TargetGrants(cmp.Or(role, t.db.User), t.tableNames(streams))...), nil
}

// Advise returns, for inspected streams, what would fail a run, and what would
// make one slow or surprising.
func (t *Target) Advise(ctx context.Context, streams []change.Stream) (faults, warnings []string, err error) {
	if faults, err = t.db.MissingRights(ctx, t.conn, t.tableNames(streams)); err != nil {
		return nil, nil, err
	}
	for i := range faults {
		faults[i] += "; " + engine.ErrDenied.Error()
	}
	for _, b := range t.bindings(streams) {
		if !b.exists {
			continue
		}
		for _, column := range b.table.Columns {
			if column.NotNull && column.Default == "" && !column.Generated && !slices.Contains(change.Names(b.managed()), column.Name) {
				faults = append(faults, fmt.Sprintf("column %q of table %q needs a value that the entity does not give; add a field, or give it a default", column.Name, b.name))
			}
		}
		if key := change.Names(b.rootKey()); len(key) > 0 && !b.table.IsIndexed(key) {
			warnings = append(warnings, fmt.Sprintf("table %q has no index on its key, so every run reads all of it; fix: %s",
				b.name, engine.CreateIndex(b.db, b.name, key)))
		}
		for i, column := range b.columns {
			from := b.part.Columns[i].Type
			if !column.Type.Loose && !from.Loose && column.Type.Native != b.holder(b.part, i).Native && !column.Type.Covers(from) {
				warnings = append(warnings, fmt.Sprintf("column %q of table %q is %s, which may not hold every %s; a value that does not fit stops the entity",
					column.Name, b.name, column.Type.Native, from.Native))
			}
		}
		if name, cascades := b.cascade(); cascades {
			warnings = append(warnings, fmt.Sprintf("deleting from table %q also changes table %q, through a foreign key of the target", b.name, name))
		}
	}
	return faults, warnings, nil
}
