package project

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/event"
	"github.com/tidemark/tidemark/internal/format"
	"github.com/tidemark/tidemark/internal/sink"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/track"
)

// resolveEvents works out what each event follows, once the entities are known.
func (p *Project) resolveEvents() error {
	p.events = nil
	for _, spec := range p.file.Events {
		if slices.ContainsFunc(p.file.Exports, func(e config.Export) bool { return e.Name.Value == spec.Name.Value }) {
			return spec.Name.At.Errorf("%q is both an export and an event; rename one", spec.Name.Value)
		}
		trigger, err := p.entity(spec.Entity)
		if err != nil {
			return err
		}
		payload, err := p.entity(spec.Payload)
		if err != nil {
			return err
		}
		subscription, err := entity.Subscribe(spec.Name.Value, trigger, payload, spec.ChangedLines)
		if err != nil {
			return spec.Name.At.Errorf("event %q: %w", spec.Name.Value, err)
		}
		if err := format.NewLayout(payload.Shape).CheckNames(); err != nil {
			return spec.Payload.At.Wrap(err)
		}
		if _, err := p.newSink(spec); err != nil {
			return err
		}
		p.events = append(p.events, event.Definition{Spec: spec, Subscription: subscription})
	}
	return nil
}

func (p *Project) eventNames() []string {
	return engine.Map(p.file.Events, func(e config.Event) string { return e.Name.Value })
}

func (p *Project) event(name string) (event.Definition, error) {
	i, err := change.Match("event", name, p.eventNames())
	if err != nil {
		return event.Definition{}, err
	}
	return p.events[i], nil
}

// withEvents adds the events' needs to a demand.
func (p *Project) withEvents(demand *track.Demand) *track.Demand {
	for _, e := range p.events {
		demand.Subscribe(e.Subscription)
	}
	return demand
}

// eventJobs lists the events as a service shows them.
func (p *Project) eventJobs() []Job {
	return engine.Map(p.file.Events, func(e config.Event) Job { return Job{e.Name.Value, KindEvent, shownAddress(e.To), e.Every} })
}

// enableGoal makes the source's tracking match. It leaves in started the events that it enables.
func (p *Project) enableGoal(started *[]string) track.Goal {
	return track.WithEvents(track.Enable(p.demand()), p.file.Owner, p.eventNames(), started)
}

// selectJobs returns the selected exports, for looking at, and the selected events.
func (p *Project) selectJobs(selection Selection) (exports []*job, events []event.Definition, err error) {
	if len(selection.Exports)+len(p.file.Exports)+len(p.events) == 0 && p.file.KeepsHistory() {
		return nil, nil, nil
	}
	var exportNames, eventNames []string
	for _, name := range selection.Exports {
		if len(p.events) == 0 {
			break
		}
		switch job, err := p.Job(name); {
		case err != nil:
			return nil, nil, err
		case job.Kind == KindEvent:
			eventNames = append(eventNames, job.Name)
		default:
			exportNames = append(exportNames, job.Name)
		}
	}
	var entities []*entity.Entity
	for _, name := range selection.Entities {
		e, err := p.entity(config.Text{Value: name})
		if entities = append(entities, e); err != nil {
			return nil, nil, err
		}
	}
	events = slices.DeleteFunc(slices.Clone(p.events), func(e event.Definition) bool {
		return len(selection.Exports) > 0 && !slices.Contains(eventNames, e.Name) || entities != nil && !slices.Contains(entities, e.Trigger)
	})
	if eventNames != nil {
		selection.Exports = exportNames
	}
	if len(p.events) == 0 || len(p.file.Exports) > 0 && (eventNames == nil || exportNames != nil) {
		if exports, err = p.newJobs(selection, asPreview); errors.As(err, &noneSelected{}) && len(events) > 0 {
			err = nil
		}
	} else if len(events) == 0 {
		err = change.Invalidf("no selected event follows %s; name another --entity, or leave it out", change.QuoteAll(selection.Entities))
	}
	return exports, events, err
}

// scope keeps apart the events of configurations that share a state database.
// It leaves out the folder, so that moving one loses no waiting message.
func (p *Project) scope() string {
	if filepath.IsAbs(p.file.Owner) {
		return filepath.Base(p.file.Owner)
	}
	return p.file.Owner
}

// noneSelected is a choice of entities that no selected export sends.
type noneSelected struct{ error }

func (e noneSelected) Unwrap() error { return e.error }

// outlets is what a project has open for events.
type outlets struct {
	store *state.Store
	// locked holds the events that it runs.
	locked map[string]*outlet
}

type outlet struct {
	outbox *state.Outbox
	sink   sink.Sink
}

func (o *outlets) close() {
	for _, each := range o.locked {
		each.sink.Close()
		each.outbox.Unlock()
	}
	if o.store != nil {
		o.store.Close()
	}
	*o = outlets{}
}

func (p *Project) eventStore(ctx context.Context) (_ *state.Store, err error) {
	if p.outlets.store == nil {
		p.outlets.store, err = p.OpenState(ctx, state.Events)
		p.outlets.locked = map[string]*outlet{}
	}
	return p.outlets.store, err
}

// lockEvent returns an event that stays locked until the project closes.
func (p *Project) lockEvent(ctx context.Context, name string) (event.Job, sink.Sink, error) {
	if err := p.resolve(ctx); err != nil {
		return event.Job{}, nil, err
	}
	definition, err := p.event(name)
	if err != nil {
		return event.Job{}, nil, err
	}
	open := p.outlets.locked[definition.Name]
	if open == nil {
		store, err := p.eventStore(ctx)
		if err != nil {
			return event.Job{}, nil, err
		}
		open = &outlet{}
		if open.sink, err = p.newSink(definition.Spec); err != nil {
			return event.Job{}, nil, err
		}
		if open.outbox, err = store.Lock(ctx, p.scope(), definition.Name); errors.Is(err, change.ErrBusy) {
			err = fmt.Errorf("%w; wait for it to end", err)
		}
		if err != nil {
			return event.Job{}, nil, err
		}
		p.outlets.locked[definition.Name] = open
	}
	return p.eventJob(definition, open.outbox), open.sink, nil
}

func (p *Project) eventJob(definition event.Definition, outbox *state.Outbox) event.Job {
	return event.Job{Definition: definition, Owner: p.file.Owner, Tracker: p.tracker, Outbox: outbox}
}

// outbox returns an event's outbox without its lock, and creates no state file.
func (p *Project) outbox(ctx context.Context, name string) (*state.Outbox, error) {
	if at, err := p.stateLocation(); err != nil || at.IsMissing() {
		return &state.Outbox{}, err
	}
	store, err := p.eventStore(ctx)
	if err != nil {
		return nil, err
	}
	return store.Outbox(ctx, p.scope(), name)
}
