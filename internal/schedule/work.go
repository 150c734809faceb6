package schedule

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/project"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/track"
)

const (
	leaseTime  = 15 * time.Second
	renewEvery = leaseTime / 5
	// A continuous job that lasted steadyTime has recovered, and its backoff starts again.
	steadyTime = 2 * longestBackoff
)

// work takes a turn, unless another worker has. The lease keeps turns apart
// while all goes well; the target's lock and checkpoint do when it does not.
func (s *Scheduler) work(ctx context.Context, job *river.Job[turn]) error {
	t, plan, now := job.Args, s.plan.Load(), time.Now()
	every, known := plan.every[slotID{t.Task, t.Name}]
	if !known || s.open.Err() != nil {
		return nil
	}
	slot := state.Slot{Task: t.Task, Name: t.Name, Turn: t.Number, Worker: state.Worker(), Ticket: job.ID, Began: now, Lease: now.Add(leaseTime), Failures: t.Failures}
	if claimed, err := s.ledger.Claim(ctx, slot); !claimed {
		return err
	}
	if t.From != "" {
		s.Log.Warn("taking over from a worker that stopped answering", "task", t.Task, "name", t.Name, "from", t.From)
		s.void(ctx, t.Void)
	}
	running, stop := context.WithCancel(ctx)
	if every.Continuous() {
		defer context.AfterFunc(plan.inForce, stop)()
	}
	var renewing sync.WaitGroup
	claimed := slot
	renewing.Go(func() { s.keepLease(running, claimed, stop) })
	err := s.perform(running, plan.project.Fork(), t, every.Continuous())
	switch {
	case running.Err() != nil:
		slot.Requested = true
	case err == nil:
		slot.Failures = 0
	case every.Continuous() && time.Since(now) > steadyTime:
		slot.Failures = 1
	default:
		slot.Failures++
	}
	stop()
	renewing.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stateTime)
	defer cancel()
	return s.ledger.Release(ctx, slot)
}

// keepLease renews a lease until the context ends, and calls lost if it cannot.
func (s *Scheduler) keepLease(ctx context.Context, slot state.Slot, lost func()) {
	for engine.Sleep(ctx, renewEvery) == nil {
		renewed := slot
		renewed.Lease = time.Now().Add(leaseTime)
		limited, cancel := context.WithTimeout(ctx, renewEvery)
		held, err := s.ledger.Renew(limited, renewed)
		cancel()
		if held {
			slot = renewed
		} else if ctx.Err() == nil && (err == nil || time.Now().After(slot.Lease)) {
			s.Log.Warn("stopping a run whose lease has run out", "task", slot.Task, "name", slot.Name)
			lost()
		}
	}
}

// perform does a turn's work, and records it.
func (s *Scheduler) perform(ctx context.Context, p *project.Project, t turn, continuous bool) (err error) {
	journal := &state.Journal{Log: s.Log, Merge: continuous, Keep: func(ctx context.Context, run state.Run) error {
		s.log(run)
		return s.ledger.Record(ctx, run)
	}}
	defer journal.Flush()
	started := time.Now()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in tidemark itself; please report it: %v\n%s", cause, debug.Stack())
			journal.Add(state.Finished(t.Task, t.Name, started, state.Counts{}, err))
		}
	}()
	var counts state.Counts
	switch t.Task {
	case state.TaskSync:
		options := project.SyncOptions{Selection: project.Selection{Exports: []string{t.Name}}, Ran: func(run state.Run) {
			s.Ran(run)
			journal.Add(run)
		}}
		return p.Run(ctx, options, continuous)
	case state.TaskVerify:
		counts, err = verify(ctx, p, t.Name)
	case state.TaskPrune:
		if _, err = p.Prune(ctx, nil); errors.Is(err, track.ErrNotEnabled) {
			return nil
		}
	}
	if ctx.Err() == nil {
		journal.Add(state.Finished(t.Task, t.Name, started, counts, err))
	}
	return err
}

// verify counts the rows that it compared as unchanged.
func verify(ctx context.Context, p *project.Project, name string) (counts state.Counts, err error) {
	var faults []string
	_, err = p.Verify(ctx, project.Selection{Exports: []string{name}}, func(v project.Verified) error {
		if counts.Unchanged += v.Rows; v.Missing+v.Extra+v.Different > 0 {
			faults = append(faults, fmt.Sprintf("%s: %d missing, %d extra, %d different", v.Table, v.Missing, v.Extra, v.Different))
		}
		return nil
	})
	if errors.Is(err, project.ErrDifferent) {
		err = fmt.Errorf("%w\n%s", err, strings.Join(faults, "\n"))
	}
	return counts, err
}

func (s *Scheduler) log(run state.Run) {
	log := s.Log.With("task", run.Task, "name", run.Name, "seconds", time.Duration(run.Seconds*1e9).Round(time.Millisecond).Seconds())
	if run.Error != "" {
		log.Error("run failed", "error", run.Error)
	} else if !run.Idle() {
		log.Info("run done", "inserted", run.Inserted, "updated", run.Updated, "deleted", run.Deleted, "gaps", run.Gaps)
	}
}
