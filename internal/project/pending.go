package project

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/event"
	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/format"
)

// Pending is a record that the next run would send. For an entity that would be
// loaded or compared in full, Op is the run's mode and Key is null.
type Pending struct {
	Name    string        `json:"name"`
	Entity  string        `json:"entity"`
	Company string        `json:"company,omitempty"`
	Op      string        `json:"op"`
	Key     format.Object `json:"key"`
	Because []string      `json:"because"`
	Parked  bool          `json:"parked,omitempty"`
}

// Pending passes on what the next run would send, and moves no reader.
func (p *Project) Pending(ctx context.Context, selection Selection, visit func(Pending) error) error {
	started := false
	events := func(e event.Definition) error {
		return p.pendingEvents(ctx, e, func(line Pending) error {
			started = true
			return visit(line)
		})
	}
	return p.previewJobs(ctx, selection, &started, events, func(j *job) error {
		name := j.spec.Name.Value
		return export.Pending(ctx, j.Job, j.spec.FailOnGap, export.Preview{
			Record: func(stream change.Stream, record change.Pending) error {
				started = true
				key := format.Object{Columns: stream.Parts[0].KeyColumns(), Row: record.Key}
				return visit(Pending{name, stream.Entity, stream.Only, string(record.Op), key, record.Because, false})
			},
			Whole: func(stream change.Stream, mode export.Mode, reason string) error {
				started = true
				return visit(Pending{name, stream.Entity, stream.Only, string(mode), format.Object{}, []string{reason}, false})
			},
		})
	})
}

// previewJobs looks at each selected export and, unless lookAtEvent is nil, event. Once started is set, part of the
// result has been shown, and a fault is not retried.
func (p *Project) previewJobs(ctx context.Context, selection Selection, started *bool, lookAtEvent func(event.Definition) error, look func(*job) error) error {
	defer p.Close()
	return p.afresh(ctx, func() error {
		jobs, events, err := p.selectJobs(selection)
		if lookAtEvent == nil {
			events = nil
			jobs, err = p.newJobs(selection, asPreview)
		}
		if err != nil {
			return err
		}
		var failures []error
		for _, j := range jobs {
			if err := look(j); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", j.spec.Name.Value, err))
			}
			j.Target.Close()
		}
		for _, e := range events {
			if err := lookAtEvent(e); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", e.Name, err))
			}
		}
		err = errors.Join(failures...)
		return final(*started || errors.Is(err, change.ErrUnreachable), err)
	})
}
