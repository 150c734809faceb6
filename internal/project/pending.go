package project

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/change"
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
}

// Pending passes on what the next run would send, and moves no reader.
func (p *Project) Pending(ctx context.Context, selection Selection, visit func(Pending) error) error {
	started := false
	return p.previewJobs(ctx, selection, &started, func(j *job) error {
		name := j.spec.Name.Value
		return export.Pending(ctx, j.Job, j.spec.FailOnGap, export.Preview{
			Record: func(stream change.Stream, record change.Pending) error {
				started = true
				key := format.Object{Columns: stream.Parts[0].KeyColumns(), Row: record.Key}
				return visit(Pending{name, stream.Entity, stream.Only, string(record.Op), key, record.Because})
			},
			Whole: func(stream change.Stream, mode export.Mode, reason string) error {
				started = true
				return visit(Pending{name, stream.Entity, stream.Only, string(mode), format.Object{}, []string{reason}})
			},
		})
	})
}

// previewJobs looks at each selected export. Once started is set, part of the
// result has been shown, and a fault is not retried.
func (p *Project) previewJobs(ctx context.Context, selection Selection, started *bool, look func(*job) error) error {
	defer p.Close()
	return p.afresh(ctx, func() error {
		jobs, err := p.newJobs(selection, asPreview)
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
		err = errors.Join(failures...)
		return final(*started || errors.Is(err, change.ErrUnreachable), err)
	})
}
