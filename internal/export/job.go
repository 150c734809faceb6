package export

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/job"
	"github.com/tidemark/tidemark/internal/source"
)

// How long a load goes on before it commits, and before it takes a new snapshot
// and catches up. Short snapshots let the source vacuum, and outlive any retention.
const (
	defaultCommitEvery  = 2 * time.Second
	defaultSnapshotLife = time.Minute
)

// Job is an export: a source, a target, and the streams that go from one to the other.
type Job struct {
	// Owner is the configuration's name in the source.
	Owner, Name string
	Source      source.Source
	Target      Target
	// Entities are those of the streams.
	Entities []*entity.Entity
	Streams  []change.Stream
	// Faults holds the entities that cannot be read from the source as it is now.
	Faults entity.Faults
	// Atomic commits all streams together. FailOnGap stops a stream at a gap, where it would be resynced.
	Atomic, FailOnGap bool
	// MaxDeletes is nil for no limit.
	MaxDeletes *config.MaxDeletes
	// CommitEvery and SnapshotLife, unless zero, override the pace of a load.
	CommitEvery, SnapshotLife time.Duration
	Log                       *slog.Logger

	// heldAtLeast is a lower bound of the records that the target holds of each stream.
	heldAtLeast map[change.Stream]int64
	// doubts are warnings of companies that may be mistyped.
	doubts []string
}

// Ping reads the target's checkpoints.
func (j *Job) Ping(ctx context.Context) error {
	_, err := j.Target.Inspect(ctx, j.Streams)
	return err
}

// Lock locks the export in its target.
func (j *Job) Lock(ctx context.Context) error { return j.Target.Lock(ctx) }

// Close closes the target.
func (j *Job) Close() { j.Target.Close() }

// Run brings the streams to one version. A long load takes several snapshots to get there.
func (j *Job) Run(ctx context.Context, run *job.Run) error {
	for _, fault := range j.Faults {
		run.Fail(fault.Entity, fault.Err)
	}
	if j.Atomic && j.Faults != nil {
		for _, stream := range j.Streams {
			run.Fail(stream.Entity, heldBackBy(j.Faults[0].Entity))
		}
		return nil
	}
	for _, doubt := range j.doubts {
		j.Log.Warn(j.Name + ": " + doubt)
	}
	if j.heldAtLeast == nil {
		j.heldAtLeast = map[change.Stream]int64{}
	}
	p := &pass{Job: *j, run: run}
	if run.Quick && !j.Atomic {
		p.Streams = slices.DeleteFunc(slices.Clone(j.Streams), func(s change.Stream) bool { return s.Unlogged != "" })
	}
	if err := p.checkKey(); err != nil {
		return err
	}
	defer p.endLoading()
	for {
		finished, err := p.nextSnapshot(ctx)
		if finished || err != nil {
			return err
		}
	}
}

// Survey completes a stream's shape from the source's data, for creating tables.
func (j *Job) Survey(ctx context.Context, stream change.Stream) (*change.Shape, error) {
	at := slices.IndexFunc(j.Entities, func(e *entity.Entity) bool { return e.Shape == stream.Shape })
	return j.Source.Survey(ctx, j.Entities[at])
}

func (j *Job) surveyOf(ctx context.Context, stream change.Stream) func() (*change.Shape, error) {
	return func() (*change.Shape, error) { return j.Survey(ctx, stream) }
}

func (j *Job) warnOfTarget(targetStates []TargetState) {
	for _, targetState := range targetStates {
		for _, warning := range targetState.Warnings {
			j.Log.Warn(j.Name + ": " + warning)
		}
	}
}

func (j *Job) warn(stream change.Stream, message string) {
	j.Log.Warn(fmt.Sprintf("%s: %s: %s", j.Name, stream, message))
}
