package track

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
)

// An event is a reader whose position has the event's name as its entity too.
// The plan that enables it writes that position with no time, as a marker of
// where it starts: a plan may be run by hand, long before the first run.

func eventPosition(owner, name string, v change.Version) Position {
	return Position{Owner: owner, Name: name, Entity: name, Version: v}
}

// Subscribe adds what an event needs.
func (d *Demand) Subscribe(s *entity.Subscription) {
	for _, n := range s.Nodes() {
		d.Add(n.Table, Need{Reader: s.Name, Values: s.Values(n), Audit: true})
	}
}

// WithEvents extends a goal to mark the start of each event that is not yet
// enabled. It leaves their names in started.
func WithEvents(goal Goal, owner string, events []string, started *[]string) Goal {
	return func(ctx context.Context, p *planner) error {
		if err := goal(ctx, p); err != nil {
			return err
		}
		*started = slices.DeleteFunc(slices.Clone(events), func(name string) bool { return p.registry.isSubscribed(owner, name) })
		for _, name := range *started {
			id, literal := p.db.Literal(eventPosition(owner, name, 0).id()), p.db.Literal(name)
			p.add("DELETE FROM {readers} WHERE id = %s", id)
			p.add("INSERT INTO {readers} (id, owner, name, entity, company, version, noted_at)\nSELECT %s, %s, %s, %s, '', coalesce(max(version), 0), 0 FROM {cuts}",
				id, p.db.Literal(owner), literal, literal)
		}
		return nil
	}
}

// isSubscribed reports whether an event has a position, and needs.
func (r *registry) isSubscribed(owner, name string) bool {
	at := slices.IndexFunc(r.readers, func(p Position) bool { return p == eventPosition(owner, name, p.Version) })
	return at >= 0 && slices.ContainsFunc(r.neededBy(r.readers[at]), func(t *tracked) bool {
		return slices.ContainsFunc(t.Needs, func(n Need) bool { return n.Reader == name && n.Audit })
	})
}

// StartEvents moves the markers that a plan has just written to the cut after
// it, which leaves out what was logged before the plan.
func (t *Tracker) StartEvents(ctx context.Context, owner string, events []string) error {
	for _, name := range events {
		_, err := t.reader.Exec(ctx, t.sql("UPDATE {readers} SET version = ? WHERE id = ? AND noted_at = 0"),
			version(t.last.latest.Version), change.Text(eventPosition(owner, name, 0).id()))
		if err != nil {
			return err
		}
	}
	return nil
}

// NoteEvent records an event's position, in place of its marker.
func (t *Tracker) NoteEvent(ctx context.Context, owner, name string, v change.Version, from Enrolment) error {
	position := eventPosition(owner, name, v)
	if from.Fresh && t.last != nil {
		t.last.readers = slices.DeleteFunc(t.last.readers, func(p Position) bool { return p == position })
	}
	return t.Note(ctx, []Position{position})
}

// Enrolment is what the source knows of an event.
type Enrolment struct {
	// Fresh is set when it has been enabled and has not run since. It starts after Version.
	Fresh bool
	// Own is set when it is enabled for this owner, and not only for another.
	Own     bool
	Version change.Version
}

// Enrolment finds an event's position: its owner's, or else a marker of its name.
func (s *Snapshot) Enrolment(ctx context.Context, owner, name string) (found Enrolment, err error) {
	err = s.conn.Query(ctx, s.tracker.sql("SELECT owner, version, noted_at FROM {readers} WHERE name = ? AND entity = ? ORDER BY version"),
		[]change.Value{change.Text(name), change.Text(name)}, func(row change.Row) error {
			if next := (Enrolment{row[2].Int() == 0, row[0].Text() == owner, change.Version(row[1].Int())}); next.Own || next.Fresh && !found.Own {
				found = next
			}
			return nil
		})
	return found, err
}

// Start is where an event reads from.
type Start struct {
	change.Checkpoint
	// Fresh is set for a marker, which has only a version.
	Fresh bool
}

// Follows returns a gap unless the log holds all that an event needs after a start.
func (s *Snapshot) Follows(ctx context.Context, sub *entity.Subscription, from Start) error {
	if err := s.Logs(sub); err != nil {
		return err
	}
	for _, n := range sub.Nodes() {
		t := s.registry.table(n.Table.Name)
		if from.Fresh {
			t = s.registry.backdated(t, from.Version)
		}
		if err := t.answers(usage{label: n.Label, values: n.Deciding(), columns: n.Triggers}, from.Version); err != nil {
			return err
		}
		if t.started(t.Audit) > from.Version {
			return &change.Gap{Table: n.Label, Cause: "it was not yet being logged for events"}
		}
	}
	if from.Fresh {
		return nil
	}
	_, err := s.Since(ctx, change.Stream{Shape: sub.Trigger.Shape}, from.Checkpoint)
	return err
}

// Logs reports whether an event's changes are being logged from here on.
func (s *Snapshot) Logs(sub *entity.Subscription) error {
	for _, n := range sub.Nodes() {
		t, err := s.tracking(usage{table: n.Table, label: n.Label, values: sub.Values(n)})
		if err != nil {
			return err
		}
		if t.Audit == 0 {
			return fmt.Errorf("table %q is not logged for events; %w", n.Label, ErrNotEnabled)
		}
	}
	return nil
}

// backdated counts from a marker what the plan that wrote it began to log, and
// not from the next cut. Only rows with a time are then read, so this holds for
// the revisions that are no later than the one that brought the time.
func (r *registry) backdated(stored *tracked, marker change.Version) *tracked {
	t := *stored
	if t.Replaces != "" && t.state.Started[0] > marker || r.pruned > marker {
		return stored
	}
	t.state.Started = slices.Clone(t.state.Started)
	for i, started := range t.state.Started[:t.Audit] {
		if started == marker+1 {
			t.state.Started[i] = marker
		}
	}
	return &t
}

// cutAt returns the cut of a start's version. Version 0 is before any cut.
func (s *Snapshot) cutAt(ctx context.Context, v change.Version) (engine.Cut, error) {
	if v == 0 {
		return engine.Cut{}, nil
	}
	return s.cutFrom(ctx, v)
}
