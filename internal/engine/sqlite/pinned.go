package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
)

// pinnedColumns warns of tables on which tidemark's triggers would stop a
// migration. Each trigger is a row of its table, name and text. A key's columns
// do not count, as SQLite never drops them.
func pinnedColumns(triggers []change.Row, tables []change.Table) []string {
	var pinned []string
	for _, t := range tables {
		pins := func(trigger change.Row) bool {
			return trigger[0].Text() == t.Name.Name && strings.HasPrefix(trigger[1].Text(), change.Prefix) &&
				slices.ContainsFunc(t.Columns, func(c change.Column) bool {
					return !slices.Contains(t.Key(), c.Name) && strings.Contains(trigger[2].Text(), "OLD."+sqlite{}.Quote(c.Name)) && !t.IsUnique([]string{c.Name})
				})
		}
		if slices.ContainsFunc(triggers, pins) {
			pinned = append(pinned, t.Name.Name)
		}
	}
	if pinned == nil {
		return nil
	}
	return []string{fmt.Sprintf("SQLite refuses DROP COLUMN for the columns that the triggers on %s compare or log; "+
		"run `tidemark disable NAME` before such a migration, and `tidemark enable` after it", change.QuoteAll(pinned))}
}
