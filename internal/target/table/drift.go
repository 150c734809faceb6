package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/engine"
)

// stale says what the target has lost, or what the export now does otherwise,
// since a checkpoint was written.
func (l *layout) stale(saved layoutRecord) string {
	switch options := l.parts[0].options; {
	case saved.Deletes != options.Deletes:
		return "resyncing, since `deletes:` changed"
	case options.Stamp && !saved.Stamp:
		return "resyncing, since `stamp:` is new"
	case options.Versions && !saved.Versions:
		return "resyncing, since `versions:` is new"
	}
	for _, b := range l.parts {
		if !b.exists {
			return fmt.Sprintf("table %q is missing from the target, and is rebuilt", b.name)
		}
		if missing := b.missing(); len(missing) > 0 {
			return fmt.Sprintf("table %q of the target has lost column %q, which is added again", b.name, missing[0].Name)
		}
	}
	return l.retyped(saved)
}

// retyped names a column of the target whose type has changed, which may have rounded or cut its values.
func (l *layout) retyped(saved layoutRecord) string {
	for _, b := range l.current() {
		for i, column := range b.columns {
			was, _ := saved.column(b.part.Child, b.part.Columns[i].Name)
			if was.Actual != "" && was.Actual != column.Type.Native {
				return fmt.Sprintf("resyncing, since column %q of table %q of the target changed from %s to %s",
					column.Name, b.name, was.Actual, column.Type.Native)
			}
		}
	}
	return ""
}

// layoutRecord is what a checkpoint remembers of the layout it was written for.
type layoutRecord struct {
	Deletes  config.Deletes `json:"deletes"`
	Columns  []columnRecord `json:"columns"`
	Stamp    bool           `json:"stamp,omitempty"`
	Versions bool           `json:"versions,omitempty"`
	// Partition names the columns.
	Partition []string `json:"partition,omitempty"`
	// Tables is missing from older checkpoints.
	Tables []tableState `json:"tables,omitempty"`
	// KeysDropped is set while a first load has the primary keys dropped.
	KeysDropped bool `json:"unkeyed,omitempty"`
}

type columnRecord struct {
	Child string `json:"child,omitempty"`
	Name  string `json:"name"`
	// Source is the type in the source, and Default the type that tidemark would create for it.
	Source  string `json:"source"`
	Default string `json:"holder"`
	// Actual is the type of the table's column. Older checkpoints lack it.
	Actual string `json:"actual,omitempty"`
}

func (l *layout) record() layoutRecord {
	options := l.parts[0].options
	record := layoutRecord{
		Deletes: options.Deletes, Stamp: options.Stamp, Versions: options.Versions, Partition: options.Partition.Columns(),
	}
	for _, b := range l.current() {
		for i, column := range b.part.Columns {
			record.Columns = append(record.Columns, columnRecord{
				Child:   b.part.Child,
				Name:    column.Name,
				Source:  column.Type.Native,
				Default: b.targetType(b.part, i).Native,
				Actual:  b.columns[i].Type.Native,
			})
		}
	}
	return record
}

func (r layoutRecord) column(child, name string) (columnRecord, bool) {
	i := slices.IndexFunc(r.Columns, func(c columnRecord) bool { return c.Child == child && c.Name == name })
	if i < 0 {
		return columnRecord{}, false
	}
	return r.Columns[i], true
}

// differences names the entity's columns that were added, removed or retyped since a checkpoint.
func (l *layout) differences(saved layoutRecord) string {
	now := l.record()
	if slices.Equal(saved.Columns, now.Columns) {
		return ""
	}
	var found []string
	for _, column := range now.Columns {
		if was, existed := saved.column(column.Child, column.Name); !existed {
			found = append(found, fmt.Sprintf("column %q was added", column.Name))
		} else if was.Source != column.Source {
			found = append(found, fmt.Sprintf("column %q changed from %s to %s", column.Name, was.Source, column.Source))
		}
	}
	for _, column := range saved.Columns {
		if _, exists := now.column(column.Child, column.Name); !exists {
			found = append(found, fmt.Sprintf("column %q is gone from the entity%s", column.Name, l.remains(column)))
		}
	}
	return strings.Join(found, ", ")
}

// checkFormerColumns refuses a table that needs a value for a column that the entity no longer
// has. It does so before any column is added, so that the user can still rename the old one.
func (l *layout) checkFormerColumns(saved layoutRecord) error {
	for _, b := range l.parts {
		for _, column := range b.unfilled() {
			if _, wasWritten := saved.column(b.part.Child, column.Name); wasWritten {
				return fmt.Errorf("column %q is gone from the entity, and table %q of the target needs a value for it; "+
					"rename it there too, drop it, or drop the table to have it rebuilt", column.Name, b.shortName())
			}
		}
	}
	return nil
}

// remains says where the values of a column that is no longer exported still are, and how to remove them.
func (l *layout) remains(gone columnRecord) string {
	root := l.parts[0]
	var statements []string
	for _, suffix := range []string{"", versionsSuffix} {
		table, _ := root.index.find(root.tableName(root.shape.Entity, gone.Child, suffix))
		found := change.Matches(root.shorten(gone.Name), change.Names(table.Columns))
		if len(found) > 0 && (suffix == "" || root.options.Versions) {
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s",
				engine.QuoteTable(root.db, table.Name), root.db.Quote(table.Columns[found[0]].Name)))
		}
	}
	if statements == nil {
		return ""
	}
	return " and its values remain in the target (to remove them: " + strings.Join(statements, "; ") + ")"
}
