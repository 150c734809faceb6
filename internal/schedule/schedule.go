// Package schedule runs a configuration's jobs when they are due, on one worker or several.
//
// River hands each turn of a job to one worker. It would take an hour to notice
// that the worker has died, so the worker also holds a short lease on the job's
// slot, and any worker queues the next turn once that lease runs out.
package schedule

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/project"
	"github.com/tidemark/tidemark/internal/state"
)

const (
	tick = 500 * time.Millisecond
	// offerEvery is how often a turn that nobody has claimed is queued again.
	offerEvery = 10 * time.Second
	stateTime  = 10 * time.Second
)

// Options are a scheduler's settings.
type Options struct {
	// Drain is how long runs may go on once the scheduler is told to stop.
	Drain time.Duration
	Log   *slog.Logger
	// Ran is told of each run of an export or event by this worker.
	Ran func(state.Run)
}

// Scheduler is one worker.
type Scheduler struct {
	Options
	ledger  state.Ledger
	queue   queue
	plan    atomic.Pointer[plan]
	healthy atomic.Bool
	// open ends when the scheduler is told to stop.
	open context.Context
	// offered holds when this worker last queued each slot's turn.
	offered map[turn]time.Time
}

// Open prepares the state database.
func Open(ctx context.Context, p *project.Project, options Options) (*Scheduler, error) {
	ledger, err := p.OpenLedger(ctx)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{Options: options, ledger: ledger, open: ctx}
	if s.queue, err = openQueue(ctx, s); err != nil {
		s.Close()
		return nil, fmt.Errorf("set up the job queue: %w", err)
	}
	s.healthy.Store(true)
	s.Use(ctx, p)
	return s, nil
}

// Close lets go of the state database.
func (s *Scheduler) Close() { s.ledger.Close() }

// Worker names this worker.
func (s *Scheduler) Worker() string { return state.Worker() }

// Healthy reports whether the state database answered when it was last used.
func (s *Scheduler) Healthy() bool { return s.healthy.Load() }

// Use puts a configuration in force. Continuous jobs start again under it, other
// runs end as they began, and jobs that were failing are tried at once.
func (s *Scheduler) Use(ctx context.Context, p *project.Project) {
	next := newPlan(s.open, p)
	if earlier := s.plan.Swap(next); earlier != nil {
		earlier.supersede()
	}
	for _, job := range p.Jobs() {
		if job.Every.Text == "" {
			s.Log.Warn("this job has no `every:`, so it runs only on request", "name", job.Name)
		}
	}
	// If the state is down, the next tick says so, and the jobs keep their backoff.
	slots, _ := s.ledger.Slots(ctx)
	for _, slot := range slots {
		if slot.Failures > 0 && next.scheduled(slot) {
			_ = s.ledger.Request(ctx, slot.Task, slot.Name)
		}
	}
}

// Request asks for a run by any worker, after the one under way.
func (s *Scheduler) Request(ctx context.Context, task state.Task, name string) error {
	return s.ledger.Request(ctx, task, name)
}

// Standing is where one task of one job stands.
type Standing struct {
	// Worker is running it now. Otherwise Due, unless zero, is when it runs next.
	Worker string
	Due    time.Time
	Runs   []state.Run
}

// Inspect returns a task's standing, with its latest runs.
func (s *Scheduler) Inspect(ctx context.Context, task state.Task, name string, runs int) (standing Standing, err error) {
	slots, err := s.ledger.Slots(ctx)
	for _, slot := range slots {
		switch {
		case slot.Task != task || slot.Name != name:
		case slot.Held(time.Now()):
			standing.Worker = slot.Worker
		default:
			standing.Due = s.plan.Load().due(slot)
		}
	}
	if err == nil {
		standing.Runs, err = s.ledger.Runs(ctx, task, name, runs)
	}
	if err != nil {
		return standing, fmt.Errorf("read the state database: %w", err)
	}
	return standing, nil
}

// Run works until the context ends, and then drains.
func (s *Scheduler) Run(ctx context.Context) error {
	lasting := context.WithoutCancel(ctx)
	if err := s.queue.Start(lasting); err != nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
	for ticks := time.Tick(tick); ctx.Err() == nil; {
		err := s.offerDue(ctx)
		if wasHealthy := s.healthy.Swap(err == nil); wasHealthy && err != nil && ctx.Err() == nil {
			s.Log.Error("no job can start until the state database answers", "error", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	s.plan.Load().supersede()
	patience, cancel := context.WithTimeout(lasting, s.Drain)
	defer cancel()
	if s.queue.Stop(patience) == nil {
		return nil
	}
	patience, cancel = context.WithTimeout(lasting, stateTime)
	defer cancel()
	return s.queue.StopAndCancel(patience)
}

// offerDue queues the next turn of each slot that is free and due.
func (s *Scheduler) offerDue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stateTime)
	defer cancel()
	slots, err := s.ledger.Slots(ctx)
	if err != nil {
		return err
	}
	plan, now, offered := s.plan.Load(), time.Now(), map[turn]time.Time{}
	for _, missing := range plan.missing(slots) {
		if err := s.ledger.AddSlot(ctx, missing.task, missing.name); err != nil {
			return err
		}
	}
	for _, slot := range slots {
		if due := plan.due(slot); slot.Held(now) || due.IsZero() || due.After(now) {
			continue
		}
		next := turn{Task: slot.Task, Name: slot.Name, Number: slot.Turn + 1, Failures: slot.Failures, From: slot.Worker, Void: slot.Ticket}
		if offered[next] = s.offered[next]; now.Sub(offered[next]) < offerEvery {
			continue
		}
		if _, err := s.queue.Insert(ctx, next, s.insertOptions()); err != nil {
			return err
		}
		offered[next] = now
	}
	s.offered = offered
	return nil
}
