package export

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/change"
)

// Preview receives what the next run would do.
type Preview struct {
	// Record is given each record that would be sent. It may be nil.
	Record func(change.Stream, change.Pending) error
	// Whole is told of a stream that would be loaded or compared in full, and why.
	Whole func(stream change.Stream, mode Mode, reason string) error
}

// Pending tells what the next run would send, and moves no checkpoint. With
// failOnGap, a gap is an error as it would be for the run.
func Pending(ctx context.Context, job Job, failOnGap bool, preview Preview) error {
	standings, err := job.Target.Inspect(ctx, job.Streams)
	if err != nil {
		return err
	}
	snapshot, err := job.Source.Open(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	var refusals []error
	for i, stream := range job.Streams {
		s, err := decide(ctx, snapshot, stream, standings[i], false)
		if err == nil && s.gap != nil && failOnGap {
			err = s.gap
		}
		if err != nil {
			refusals = append(refusals, fmt.Errorf("%s: %w", stream, err))
			continue
		}
		if s.active && preview.Record != nil {
			err = snapshot.Pending(ctx, stream, *s.from, func(p change.Pending) error { return preview.Record(stream, p) })
		}
		if err == nil && s.mode != ModeIncremental {
			err = preview.Whole(stream, s.mode, s.why())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", stream, err)
		}
	}
	return errors.Join(refusals...)
}

// why says why a step is not incremental.
func (s step) why() string {
	switch {
	case s.gap != nil:
		return s.gap.Error()
	case s.reason != "":
		return s.reason
	case s.Checkpoint == nil:
		return "it has not been loaded yet"
	default:
		return "its load or resync has not finished"
	}
}
