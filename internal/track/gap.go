package track

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const reinstall = "run `tidemark enable` to install its tracking again"

// usage is how a reader uses one table's log.
type usage struct {
	table change.Table
	label string
	// values lists the columns whose logged values it reads, and columns all
	// that it depends on.
	values, columns []string
}

// tracking returns the log behind a usage. The error is a gap if the log is
// there, but has stopped recording what the reader needs.
func (s *Snapshot) tracking(u usage) (*tracked, error) {
	t := s.registry.table(u.table.Name)
	if t == nil {
		return nil, fmt.Errorf("table %q is not tracked; %w", u.label, ErrNotEnabled)
	}
	if cause := cmp.Or(t.state.Ruined, t.state.Broken); cause != "" {
		return t, &change.Gap{Table: u.label, Cause: cause, Fix: reinstall}
	}
	for _, column := range u.table.Select(u.values) {
		switch logged, _ := t.Column(column.Name); {
		case logged.Values == 0:
			return t, fmt.Errorf("the log of table %q does not hold column %q; %w", u.label, column.Name, ErrNotEnabled)
		case t.unfit(s.db, logged, u.table):
			return t, &change.Gap{Table: u.label, Cause: engine.ColumnChanged(column.Name).Cause, Fix: reinstall}
		}
	}
	return t, nil
}

// floor returns the lowest version since which the log can answer a usage, and
// why it cannot answer from before.
func (t *tracked) floor(u usage) floor {
	highest := floor{Version: t.state.Started[0], Cause: cmp.Or(t.Replaces, "its tracking was enabled after that version")}
	consider := func(f floor) {
		if f.Version > highest.Version {
			highest = f
		}
	}
	consider(floor{Version: t.pruned, Cause: "changes older than the retention were pruned"})
	for _, f := range t.state.Floors {
		if f.Column == "" || slices.Contains(u.columns, f.Column) {
			consider(f)
		}
	}
	for _, column := range t.Select(u.values) {
		consider(floor{Version: t.started(column.Values), Cause: fmt.Sprintf("column %q was not yet being logged", column.Name)})
	}
	return highest
}

func (t *tracked) started(revision int) change.Version { return t.state.Started[max(revision, 1)-1] }

// answers returns a gap unless the log holds all that a usage needs since a version.
func (t *tracked) answers(u usage, since change.Version) error {
	if f := t.floor(u); since < f.Version {
		return &change.Gap{Table: u.label, Cause: fmt.Sprintf("%s (version %d is below the minimum valid version, %d)", f.Cause, since, f.Version)}
	}
	return nil
}

// mask returns the places of columns if the mask has covered them all since a
// version, and otherwise nil: any update may then have changed them.
func (t *tracked) mask(columns []string, since change.Version) []engine.LogColumn {
	places := t.Select(columns)
	if slices.ContainsFunc(places, func(c engine.LogColumn) bool { return c.Mask == 0 || t.started(c.Mask) > since }) {
		return nil
	}
	return places
}

func beyondLatest(asked, latest change.Version) error {
	return &change.Gap{Cause: fmt.Sprintf("version %d is above the source's latest, %d; the source may have been restored from a backup", asked, latest)}
}
