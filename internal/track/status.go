package track

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// TableStatus is the state of one tracked table.
type TableStatus struct {
	Table    change.TableName
	NeededBy []string
	// Owners lists the configurations that need it.
	Owners []string
	engine.Size
	MinValid change.Version
	// Problem says why its changes are not being logged, or is empty.
	Problem string
}

// ReaderStatus is how far behind one reader is.
type ReaderStatus struct {
	Position
	// Changes counts the log rows of its tables that it has not read.
	Changes int64
	// Behind is the time since the first cut that it has not read, if there are any.
	Behind time.Duration
	// Gap says why it cannot catch up from the log, or is empty.
	Gap string
}

// Tables returns the state of every tracked table.
func (s *Snapshot) Tables(ctx context.Context) ([]TableStatus, error) {
	var sizes []engine.Size
	if logs := s.registry.probed(); len(logs) > 0 {
		var err error
		if sizes, err = s.db.Measure(ctx, s.conn, logs); err != nil {
			return nil, err
		}
	}
	statuses := make([]TableStatus, len(s.registry.tables))
	for i, t := range s.registry.tables {
		all := usage{columns: engine.Map(t.state.Floors, func(f floor) string { return f.Column })}
		statuses[i] = TableStatus{
			Table: t.Table, NeededBy: readers(t.Needs), MinValid: t.floor(all).Version, Problem: cmp.Or(t.state.Ruined, t.state.Broken),
			Owners: slices.Compact(engine.Map(t.Needs, func(n Need) string { return n.Owner })),
		}
		if !t.logGone {
			statuses[i].Size, sizes = sizes[0], sizes[1:]
		}
	}
	return statuses, nil
}

// Readers returns the lag of every reader that has noted a position.
func (s *Snapshot) Readers(ctx context.Context) ([]ReaderStatus, error) {
	statuses := make([]ReaderStatus, len(s.registry.readers))
	for i, position := range s.registry.readers {
		statuses[i].Position = position
		if err := s.lag(ctx, &statuses[i]); err != nil {
			return nil, err
		}
	}
	return statuses, nil
}

func (s *Snapshot) lag(ctx context.Context, status *ReaderStatus) error {
	oldest := s.Version() + 1
	for _, t := range s.registry.neededBy(status.Position) {
		if status.Position == eventPosition(status.Owner, status.Name, status.Version) {
			t = s.registry.backdated(t, status.Version)
		}
		if cause := cmp.Or(t.state.Ruined, t.state.Broken); cause != "" {
			status.Gap = (&change.Gap{Table: t.Table.String(), Cause: cause, Fix: reinstall}).Error()
		} else if err := t.answers(usage{label: t.Table.String()}, status.Version); err != nil {
			status.Gap = err.Error()
		} else if t.changed > status.Version {
			window, err := s.window(ctx, t, change.Table{}, status.Version)
			if err != nil {
				return err
			}
			row, err := engine.First(ctx, s.conn, s.db.Extent(window))
			if err != nil {
				return err
			}
			if status.Changes += row[0].Int(); row[0].Int() > 0 {
				oldest = min(oldest, change.Version(row[1].Int()))
			}
		}
	}
	if status.Changes == 0 {
		return nil
	}
	cutAt, err := engine.Scalar(ctx, s.conn, s.tracker.sql("SELECT cut_at FROM {cuts} WHERE version = ?"), version(oldest))
	if !cutAt.IsNull() {
		status.Behind = max(time.Since(time.UnixMilli(cutAt.Int())), 0)
	}
	return err
}

// neededBy returns a reader's tables. If it was enabled under another owner, as
// by a DBA on another machine, any need of its entity's name counts.
func (r *registry) neededBy(p Position) []*tracked {
	pick := func(match func(Need) bool) []*tracked {
		return slices.DeleteFunc(slices.Clone(r.tables), func(t *tracked) bool { return !slices.ContainsFunc(t.Needs, match) })
	}
	if own := pick(func(n Need) bool { return n.Reader == p.Entity && n.Owner == p.Owner }); len(own) > 0 {
		return own
	}
	return pick(func(n Need) bool { return n.Reader == p.Entity })
}
