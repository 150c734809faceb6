package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/job"
	"github.com/tidemark/tidemark/internal/source"
)

// pass is one attempt at a run.
type pass struct {
	Job
	run *job.Run
	// loading follows the load that goes on in the next snapshot.
	loading job.Progress
	// scripted holds the statements that a dry run has shown.
	scripted []string

	snapshot source.Snapshot
	deadline time.Time
	// reached holds the version of each stream's checkpoint.
	reached map[change.Stream]change.Version
}

func (p *pass) nextSnapshot(ctx context.Context) (finished bool, err error) {
	// Checkpoints are read first, so that none is newer than the snapshot.
	targetStates, err := p.Target.Inspect(ctx, p.Streams)
	if err != nil {
		return false, err
	}
	p.warnOfTarget(targetStates)
	p.snapshot, err = p.Source.Open(ctx, p.Entities...)
	if err != nil {
		return false, err
	}
	p.deadline = time.Now().Add(cmp.Or(p.SnapshotLife, defaultSnapshotLife))
	p.reached = map[change.Stream]change.Version{}
	finished, err = p.all(ctx, targetStates)
	p.snapshot.Close()
	if err != nil || p.run.DryRun {
		return finished, err
	}
	return finished, p.Source.Note(ctx, p.positions())
}

func (p *pass) positions() []source.Position {
	var positions []source.Position
	for _, stream := range p.Streams {
		if version, known := p.reached[stream]; known {
			positions = append(positions, source.Position{Owner: p.Owner, Name: p.Name, Entity: stream.Entity, Company: stream.Only, Version: version})
		}
	}
	return positions
}

// all reports whether every stream that can be is now at the snapshot's version.
func (p *pass) all(ctx context.Context, targetStates []TargetState) (finished bool, err error) {
	for _, unit := range units(targetStates, p.Atomic) {
		if !slices.ContainsFunc(unit, func(i int) bool { return !p.run.Result(p.Streams[i]).Settled }) {
			continue
		}
		steps, culprit, err := p.steps(ctx, unit, targetStates)
		transferring := err == nil
		if transferring {
			finished, culprit, err = p.take(ctx, steps)
		}
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case errors.Is(err, change.ErrTransient), errors.Is(err, change.ErrBusy):
			return false, err
		case err != nil:
			p.fail(unit, culprit, err)
			if transferring {
				// The failure may have spoiled the snapshot.
				return false, nil
			}
		case !finished:
			return false, nil
		}
	}
	return true, nil
}

// take takes the steps of streams that commit together, and reports whether they
// reached the snapshot. After an error, culprit is the stream at fault, if known.
func (p *pass) take(ctx context.Context, steps []step) (finished bool, culprit change.Stream, err error) {
	for _, s := range steps {
		if err := p.guard(ctx, s); err != nil {
			return false, s.stream, err
		}
	}
	if p.run.DryRun {
		culprit, err = p.forecast(ctx, steps)
		return true, culprit, err
	}
	finished, culprit, err = p.transfer(ctx, steps)
	if finished && err == nil {
		culprit, err = p.reread(ctx, steps)
	}
	return finished, culprit, err
}

func (p *pass) steps(ctx context.Context, unit []int, targetStates []TargetState) (steps []step, culprit change.Stream, err error) {
	for _, i := range unit {
		stream := p.Streams[i]
		result := p.run.Result(stream)
		full := p.run.Full && !result.Begun
		s, err := decide(ctx, p.snapshot, stream, targetStates[i], full)
		if err == nil && s.gap != nil && p.FailOnGap && !p.run.Full {
			err = fmt.Errorf("%w; `tidemark sync --full` resyncs it", s.gap)
		}
		if err != nil {
			return nil, stream, err
		}
		for _, warning := range []string{s.warning(), s.maskWarning()} {
			if warning != "" {
				p.warn(stream, warning)
			}
		}
		s.resyncInsteadOfSweep()
		s.noteIn(result)
		steps = append(steps, s)
	}
	return steps, culprit, nil
}

// noteIn notes a step in a result. A run that loaded and then caught up was a load.
func (s step) noteIn(r *job.Result) {
	r.Gap = r.Gap || s.gap != nil
	if r.Mode == "" && s.Checkpoint != nil {
		r.From = s.Checkpoint.Version
	}
	if r.Mode == "" || s.mode == job.ModeResync {
		r.Mode = s.mode
	}
	r.Stream = s.stream
	r.Tables = s.Tables
	if len(r.Tallies) != len(s.Tables) {
		r.Tallies = make([]job.Tally, len(s.Tables))
	}
}

func (p *pass) fail(unit []int, culprit change.Stream, err error) {
	for _, i := range unit {
		result := p.run.Result(p.Streams[i])
		result.Settled = true
		result.Err = err
		if culprit.Shape != nil && culprit != p.Streams[i] {
			result.Err = heldBackBy(culprit.String())
		}
	}
}

func heldBackBy(culprit string) error {
	return fmt.Errorf("not applied, since it commits together with %s; mend that first", culprit)
}
