package export

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/change"
)

// Comparer is a target that can be verified.
type Comparer interface {
	// BeginCompare fixes the target's state, and returns where streams stand in it.
	BeginCompare(ctx context.Context, streams []change.Stream) (Comparison, []Standing, error)
}

// Comparison is one state of a target. It changes nothing.
type Comparison interface {
	// Compare returns a difference for each part of the stream. It calls
	// records to be given every record, and pending to be given the keys to pass over.
	Compare(ctx context.Context, stream change.Stream, records func(change.Writer) error, pending func(func(change.Row) error) error) ([]Difference, error)
	Close()
}

// MaxSamples is how many differences of each table are named.
const MaxSamples = 5

// Difference is how one table of the target differs from the source.
type Difference struct {
	Table string
	// Rows counts the source's.
	Rows                      int64
	Missing, Extra, Different int64
	// Untracked counts rows that differ only where the entity chose not to track.
	Untracked int64
	Samples   []Sample
}

// Found reports whether the table differs where it should not.
func (d Difference) Found() bool { return d.Missing+d.Extra+d.Different > 0 }

// Fault is a way in which a row differs.
type Fault string

// The faults of a row.
const (
	FaultMissing   Fault = "missing"
	FaultExtra     Fault = "extra"
	FaultDifferent Fault = "different"
)

// Sample is one row that differs.
type Sample struct {
	Fault      Fault
	KeyColumns []change.Column
	Key        change.Row
	Columns    []string
}

// Add counts a row of the part that differs in the given columns, or as a whole.
func (d *Difference) Add(part change.Part, fault Fault, key change.Row, columns []int) {
	tracked := fault != FaultDifferent && !part.UntrackedRows
	sample := Sample{Fault: fault, KeyColumns: part.KeyColumns(), Key: key}
	for _, position := range columns {
		if !part.IsUntracked(position) {
			tracked, sample.Columns = true, append(sample.Columns, part.Columns[position].Name)
		}
	}
	switch {
	case !tracked:
		d.Untracked++
		return
	case fault == FaultMissing:
		d.Missing++
	case fault == FaultExtra:
		d.Extra++
	default:
		d.Different++
	}
	if len(d.Samples) < MaxSamples && key != nil {
		d.Samples = append(d.Samples, sample)
	}
}

// Verdict is what verifying one stream found.
type Verdict struct {
	Stream change.Stream
	// Pending counts the records passed over because the next run sends them.
	Pending int64
	// Caveat says why pending changes could not be told from faults, if so.
	Caveat string
	Tables []Difference
}

// Verify compares every value of the job's streams in source and target.
func Verify(ctx context.Context, job Job, report func(Verdict) error) error {
	comparer, ok := job.Target.(Comparer)
	if !ok {
		return errors.New("this kind of target cannot be verified")
	}
	// The target is fixed first, so that it is not ahead of the snapshot.
	comparison, standings, err := comparer.BeginCompare(ctx, job.Streams)
	if err != nil {
		return err
	}
	defer comparison.Close()
	snapshot, err := job.Source.Open(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	for i, stream := range job.Streams {
		verdict, err := verify(ctx, snapshot, comparison, stream, standings[i])
		if err == nil {
			err = report(verdict)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", stream, err)
		}
	}
	return nil
}

func verify(ctx context.Context, snapshot Snapshot, comparison Comparison, stream change.Stream, standing Standing) (Verdict, error) {
	verdict := Verdict{Stream: stream}
	s, err := decide(ctx, snapshot, stream, standing, standing.Checkpoint == nil)
	if err != nil {
		return verdict, err
	}
	if s.mode != ModeIncremental {
		verdict.Caveat = s.why()
	}
	records := func(to change.Writer) error {
		return pipe(ctx, to, unwatched{}, func(w change.Writer) error { return ScanAll(ctx, snapshot, stream, w) })
	}
	verdict.Tables, err = comparison.Compare(ctx, stream, records, func(skip func(change.Row) error) error {
		if !s.active {
			return nil
		}
		return snapshot.Pending(ctx, stream, *s.from, func(p change.Pending) error {
			verdict.Pending++
			return skip(p.Key)
		})
	})
	if sweeper, sweeps := snapshot.(Sweeper); sweeps && s.active && err == nil {
		if due, _ := sweeper.SweepDue(stream); due {
			verdict.Caveat = "the source does not log its deletions, which only the next run finds"
		}
	}
	return verdict, err
}
