package track

import (
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// isSpare reports whether only audited readers need a column's values, and none as a key.
func isSpare(table change.Table, needs []Need, column string) bool {
	return !slices.Contains(table.Key(), column) && !slices.ContainsFunc(needs, func(n Need) bool {
		return !n.Audit && slices.Contains(n.Values, column) || n.History != nil && slices.Contains(n.History.Key, column)
	})
}

// loseSpares records which spare columns the triggers have stopped logging:
// those that were altered or, if the catalog no longer shows which, all.
func (t *tracked) loseSpares() {
	spares := slices.DeleteFunc(t.Valued(), func(c engine.LogColumn) bool { return !c.Spare })
	altered := slices.DeleteFunc(slices.Clone(spares), func(c engine.LogColumn) bool {
		return !slices.ContainsFunc(t.state.Floors, func(f floor) bool { return f.Column == c.Name && f.Version > t.started(c.Values) })
	})
	if len(altered) > 0 {
		spares = altered
	}
	for _, column := range spares {
		if !slices.Contains(t.state.Lost, column.Slot) {
			t.state.Lost = append(t.state.Lost, column.Slot)
		}
	}
}

// unfit reports whether a place in the log has stopped taking its column's values.
func (t *tracked) unfit(installer engine.Installer, logged engine.LogColumn, table change.Table) bool {
	column, exists := table.Column(logged.Name)
	return !exists || logged.Stored != installer.Stored(column) || slices.Contains(t.state.Lost, logged.Slot)
}

// retireSpares gives up the places of spare columns that no longer suit them.
// Each gets a new place, so that the log goes on for the readers of the others.
func (t *tracked) retireSpares(installer engine.Installer, table change.Table) []engine.LogColumn {
	return engine.Map(t.Columns, func(logged engine.LogColumn) engine.LogColumn {
		if logged.Spare && t.unfit(installer, logged, table) {
			return engine.LogColumn{Slot: logged.Slot, Stored: logged.Stored}
		}
		return logged
	})
}
