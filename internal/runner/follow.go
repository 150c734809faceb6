package runner

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/job"
)

const (
	// A continuous job polls often just after a change, and less as the quiet goes on.
	busyPoll  = 5 * time.Millisecond
	quietPoll = 50 * time.Millisecond
	// closestRuns is the least time between the starts of two runs. A run that takes longer is followed at once.
	closestRuns = 10 * time.Millisecond
	// fullRunEvery is how often it runs even so, for what no log shows: altered
	// tables and triggers, and entities that are compared in full.
	fullRunEvery = 15 * time.Second
)

// follower runs one job after each commit.
type follower struct {
	*worker
	name string
	// needsUser says which failures end it.
	needsUser func(ended outcome, first bool) bool
	// last is the latest run, or nil, and failing holds the messages of its failures.
	last    *job.Run
	failing []string
}

func (f *follower) follow(ctx context.Context) error {
	f.journal.merge = true
	waits := newWaits()
	// due is the time of the next run that looks at everything.
	var due time.Time
	for {
		started := time.Now()
		run := f.nextRun(ctx, started.Before(due))
		ended := f.runAndPrune(ctx, run)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if f.needsUser(ended, f.last == nil) {
			return ended.err()
		}
		wasFailing := f.failing != nil
		f.last = run
		f.logNew(ended)
		switch {
		case ended.whole != nil:
			f.disconnect()
			due = time.Time{}
			if err := engine.Sleep(ctx, waits.NextBackOff()); err != nil {
				return err
			}
			continue
		case ended.parts != nil && (!run.Quick || !wasFailing):
			due = time.Now().Add(waits.NextBackOff())
		case !run.Quick:
			waits.Reset()
			due = time.Now().Add(fullRunEvery)
		}
		f.await(ctx, started.Add(closestRuns), due)
	}
}

// nextRun returns the next run. A quick one does not try again what is failing,
// so that the other entities keep their pace.
func (f *follower) nextRun(ctx context.Context, quick bool) *job.Run {
	run := &job.Run{Request: f.request, Name: f.name, Continuous: true, Quick: quick}
	if !quick && f.job != nil && f.session.IsOutdated(ctx) {
		f.disconnect()
	}
	if quick {
		for _, result := range f.last.Results {
			if result.Err != nil {
				*run.Result(result.Stream) = job.Result{Stream: result.Stream, Err: result.Err, Settled: true}
			}
		}
	}
	return run
}

func (f *follower) runAndPrune(ctx context.Context, run *job.Run) outcome {
	ended := f.run(ctx, run)
	if ended.whole != nil {
		return ended
	}
	f.request.Full = false
	f.request.AllowDeletes = false
	if !run.Quick {
		f.warnings.endRun()
	}
	return outcome{whole: f.prune(ctx), parts: ended.parts}
}

// logNew logs the failures that the last run did not have. A service logs its runs as it records them.
func (f *follower) logNew(ended outcome) {
	var messages []string
	for _, err := range append(ended.parts, ended.whole) {
		if err == nil {
			continue
		}
		messages = append(messages, err.Error())
		if !f.journal.service && !slices.Contains(f.failing, err.Error()) {
			f.log.Error(err.Error())
		}
	}
	f.failing = messages
}

// await returns when a tracked table may have changed, but not before the earliest time, or at the deadline.
func (w *worker) await(ctx context.Context, earliest, deadline time.Time) {
	start := time.Now()
	for pause := time.Until(earliest); time.Now().Before(deadline); pause = min(busyPoll+time.Since(start)/20, quietPoll) {
		if engine.Sleep(ctx, pause) != nil {
			return
		}
		changed, err := w.session.MayHaveChanges(ctx)
		if err != nil {
			// If the fault lasts, the run meets it too, and reports it.
			w.disconnect()
		}
		if changed || err != nil {
			return
		}
	}
}
