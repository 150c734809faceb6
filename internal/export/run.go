package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
)

// How long a load goes on before it commits, and before it takes a new snapshot
// and catches up. Short snapshots let the source vacuum, and outlive any retention.
const (
	defaultCommitEvery  = 2 * time.Second
	defaultSnapshotLife = time.Minute
)

// Options are an export's settings, and a run's.
type Options struct {
	Atomic, FailOnGap bool
	// Full resyncs every stream.
	Full bool
	// CommitEvery and SnapshotLife override the pace of a load.
	CommitEvery, SnapshotLife time.Duration
	Observer
}

// Observer is told how a run is going. Any of its functions may be nil.
type Observer struct {
	// Warn is told why a stream is compared in full.
	Warn func(stream change.Stream, message string)
	// Start is called as a stream's records begin to move. A load can count
	// them, at some cost; otherwise count is nil.
	Start func(stream change.Stream, mode Mode, count func() (int64, error)) Progress
	// Committed is called after each commit of the target.
	Committed func(stream change.Stream, checkpoint change.Checkpoint)
}

// Progress follows one stream's records.
type Progress interface {
	Add(records int)
	Done()
}

// Result is what a run did for one stream.
type Result struct {
	Stream change.Stream
	Mode   Mode
	// From is zero if the target had no checkpoint.
	From, To change.Version
	// Tables and Tallies have an entry per part.
	Tables  []string
	Tallies []Tally
	// Gap is set if a gap made the run compare in full.
	Gap bool
	Err error

	// begun is set by the first commit, and settled when no later snapshot of
	// this run need look at the stream again.
	begun, settled bool
	warned         string
}

// Run is one run of an export. It remembers what it has done across attempts.
type Run struct {
	options Options
	results []*Result
	byName  map[string]*Result
	// loading follows the load that goes on in the next snapshot.
	loading Progress
}

// NewRun returns a run that has done nothing yet.
func NewRun(options Options) *Run {
	options.CommitEvery = cmp.Or(options.CommitEvery, defaultCommitEvery)
	options.SnapshotLife = cmp.Or(options.SnapshotLife, defaultSnapshotLife)
	return &Run{options: options, byName: map[string]*Result{}}
}

// Results returns a result for each stream that has been looked at.
func (r *Run) Results() []*Result { return r.results }

func (r *Run) result(stream change.Stream) *Result {
	name := stream.Entity + "\x00" + stream.Only
	if r.byName[name] == nil {
		r.byName[name] = &Result{Stream: stream}
		r.results = append(r.results, r.byName[name])
	}
	return r.byName[name]
}

// Attempt brings the streams of a job, whose target is locked, to one version.
// A stream's own failure goes in its result, and the others go on. After a
// transient error, call it again.
func (r *Run) Attempt(ctx context.Context, job Job) error {
	defer r.endLoading()
	for finished := false; !finished; {
		// Checkpoints are read first, so that none is newer than the snapshot.
		standings, err := job.Target.Inspect(ctx, job.Streams)
		if err != nil {
			return err
		}
		snapshot, err := job.Source.Open(ctx)
		if err != nil {
			return err
		}
		p := &pass{Run: r, Job: job, snapshot: snapshot, deadline: time.Now().Add(r.options.SnapshotLife)}
		finished, err = p.all(ctx, standings)
		snapshot.Close()
		if err == nil {
			err = job.Source.Note(ctx, p.reached)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pass is a run's work on one snapshot.
type pass struct {
	*Run
	Job
	snapshot Snapshot
	deadline time.Time
	reached  []Reached
}

// all reports whether every stream that can be is now at the snapshot's version.
func (p *pass) all(ctx context.Context, standings []Standing) (finished bool, err error) {
	for _, unit := range units(standings, p.options.Atomic) {
		if !slices.ContainsFunc(unit, func(i int) bool { return !p.result(p.Streams[i]).settled }) {
			continue
		}
		steps, culprit, err := p.steps(ctx, unit, standings)
		transferring := err == nil
		if transferring {
			finished, culprit, err = p.transfer(ctx, steps)
		}
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case errors.Is(err, change.ErrTransient), errors.Is(err, change.ErrBusy):
			return false, err
		case err != nil:
			if p.fail(unit, culprit, err); transferring {
				// The failure may have spoiled the snapshot.
				return false, nil
			}
		case !finished:
			return false, nil
		}
	}
	return true, nil
}

func (p *pass) steps(ctx context.Context, unit []int, standings []Standing) (steps []step, culprit change.Stream, err error) {
	for _, i := range unit {
		stream := p.Streams[i]
		result := p.result(stream)
		full := p.options.Full && !result.begun
		s, err := decide(ctx, p.snapshot, stream, standings[i], full)
		if err == nil && s.gap != nil && p.options.FailOnGap && !p.options.Full {
			err = fmt.Errorf("%w; `tidemark sync --full` resyncs it", s.gap)
		}
		if err != nil {
			return nil, stream, err
		}
		if warning := s.warning(); warning != result.warned && warning != "" && p.options.Warn != nil {
			result.warned = warning
			p.options.Warn(stream, warning)
		}
		result.start(s)
		steps = append(steps, s)
	}
	return steps, culprit, nil
}

// start notes a step in the result. A run that loaded and then caught up was a load.
func (r *Result) start(s step) {
	r.Gap = r.Gap || s.gap != nil
	if r.Mode == "" && s.Checkpoint != nil {
		r.From = s.Checkpoint.Version
	}
	if r.Mode == "" || s.mode == ModeResync {
		r.Mode = s.mode
	}
	if r.Stream, r.Tables = s.stream, s.Tables; len(r.Tallies) != len(s.Tables) {
		r.Tallies = make([]Tally, len(s.Tables))
	}
}

func (p *pass) fail(unit []int, culprit change.Stream, err error) {
	for _, i := range unit {
		result := p.result(p.Streams[i])
		result.settled, result.Err = true, err
		if culprit.Shape != nil && culprit != p.Streams[i] {
			result.Err = fmt.Errorf("not applied, since it commits together with %s; mend that first", culprit)
		}
	}
}
