package table

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Advise looks over the existing tables of an inspected stream. It returns what
// would fail a run, and what would make one slow or surprising.
func (t *Target) Advise(stream change.Stream) (faults, warnings []string) {
	for _, b := range t.layouts[stream.Entity].parts {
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
	return faults, warnings
}
