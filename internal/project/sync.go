package project

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/state"
)

// SyncOptions say what a sync covers, and who is told.
type SyncOptions struct {
	Selection
	// Enable first makes the source's tracking match. Full resyncs.
	Enable, Full bool
	// Start and Committed are those of [export.Observer]. Either may be nil.
	Start     func(name string, stream change.Stream, mode export.Mode, count func() (int64, error)) export.Progress
	Committed func(change.Stream, change.Checkpoint)
	// Report is given an export's results once it has run.
	Report func([]Synced) error
	// Delivered, unless nil, is given an event's result once it has run.
	Delivered func(Delivered) error
	// Ran, unless nil, is told how each run of a job went.
	Ran func(state.Run)
}

// Synced is what a run did to one table of a target.
type Synced struct {
	Name    string         `json:"name"`
	Entity  string         `json:"entity"`
	Company string         `json:"company,omitempty"`
	Table   string         `json:"table"`
	Mode    export.Mode    `json:"mode"`
	From    change.Version `json:"from"`
	To      change.Version `json:"to"`
	export.Tally
}

// StreamError is the failure of one entity, while the others went on.
type StreamError struct {
	Export string
	Stream change.Stream
	Err    error
}

func (e *StreamError) Error() string { return fmt.Sprintf("%s: %s: %v", e.Export, e.Stream, e.Err) }
func (e *StreamError) Unwrap() error { return e.Err }

// syncer is a sync, or the rounds of a watch.
type syncer struct {
	*Project
	SyncOptions
	names []string
	// answered holds the exports whose targets have been reached.
	answered map[string]bool
	// warned holds the warnings given, so that a watch gives each once.
	warned map[string]bool
	// once is set when no export runs again, so each can let go of its target:
	// a pooler may have too few connections for the locks of all.
	once bool
	// skipUnlogged leaves out what is compared in full.
	skipUnlogged bool
	// versions holds those that the round's exports reached.
	versions []change.Version
	// counts is what the job in hand has done.
	counts state.Counts
	// outages holds the events whose sinks were down.
	outages map[string]outage
}

// Sync runs exports once, and then prunes the log. One that fails does not stop the rest.
func (p *Project) Sync(ctx context.Context, options SyncOptions) error {
	defer p.Close()
	s, err := p.startSync(ctx, options)
	if err != nil {
		return err
	}
	s.once = true
	return errors.Join(s.round(ctx)...)
}

func (p *Project) startSync(ctx context.Context, options SyncOptions) (*syncer, error) {
	s := &syncer{Project: p, SyncOptions: options, answered: map[string]bool{}, warned: map[string]bool{}}
	return s, p.afresh(ctx, func() error {
		jobs, events, err := p.selectJobs(options.Selection)
		if err != nil {
			return err
		}
		if err := s.shortenSnapshots(ctx); err != nil {
			return err
		}
		s.names = nil
		for _, j := range jobs {
			s.names = append(s.names, j.spec.Name.Value)
		}
		for _, e := range events {
			s.names = append(s.names, e.Name)
		}
		if p.isFeed() {
			return nil
		}
		if !options.Enable {
			return p.tracker.RequireEnabled(ctx)
		}
		// A wrong target must leave nothing installed in the source.
		for _, j := range jobs {
			_, err := j.Target.Inspect(ctx, j.Streams)
			if j.Target.Close(); err != nil {
				return final(errors.Is(err, change.ErrUnreachable), err)
			}
		}
		steps, err := p.enable(ctx)
		p.logEnabled(steps)
		return err
	})
}

// briefSnapshot is well inside the time that applications wait for a lock.
const briefSnapshot = 300 * time.Millisecond

// shortenSnapshots makes loads let go often, where reading holds up the application.
func (s *syncer) shortenSnapshots(ctx context.Context) error {
	blocker, mayBlock := s.source.Capture.(engine.Blocker)
	if !mayBlock || s.Pace != (Pace{}) {
		return nil
	}
	conn, _ := s.tracker.Conn(ctx)
	blocks, err := blocker.BlocksWriters(ctx, conn)
	if blocks {
		s.Pace.CommitEvery, s.Pace.SnapshotLife = briefSnapshot, briefSnapshot
	}
	return err
}

// round runs each export once, and returns what failed.
func (s *syncer) round(ctx context.Context) (failures []error) {
	s.versions = nil
	for _, name := range s.names {
		if failures = append(failures, s.observe(ctx, name, s.runJob)...); ctx.Err() != nil {
			return []error{ctx.Err()}
		}
	}
	s.Full, failures = false, append(failures, s.keepHistory(ctx)...)
	if s.versions == nil {
		return failures
	}
	if err := s.retry(ctx, func() error { return s.tracker.PruneRoutinely(ctx, s.file.Owner, s.file.Retention) }); err != nil {
		failures = append(failures, err)
	}
	return failures
}

func (s *syncer) export(ctx context.Context, name string) (failures []error) {
	var run *export.Run
	err := s.retry(ctx, func() error {
		j, err := s.job(ctx, name)
		if err != nil {
			return err
		}
		if err := j.Target.Lock(ctx); err != nil {
			return final(!s.answered[name] && errors.Is(err, change.ErrUnreachable), err)
		}
		if s.answered[name] = true; run == nil {
			run = export.NewRun(s.runOptions(j))
		}
		attempt := j.Job
		if s.skipUnlogged && !j.spec.Atomic {
			attempt.Streams = slices.DeleteFunc(slices.Clone(j.Streams), func(stream change.Stream) bool { return stream.Unlogged != "" })
		}
		return run.Attempt(ctx, attempt)
	})
	if j := s.jobs[name]; j != nil && s.once {
		j.Target.Close()
	}
	if run != nil {
		failures = s.report(name, run.Results())
	}
	if errors.Is(err, change.ErrBusy) {
		err = fmt.Errorf("%w; wait for it to end", err)
	}
	if err != nil {
		failures = append(failures, fmt.Errorf("%s: %w", name, err))
	}
	return failures
}

// job returns an export whose target stays open, and locked, until the project closes.
func (s *syncer) job(ctx context.Context, name string) (*job, error) {
	if err := s.resolve(ctx); err != nil {
		return nil, err
	}
	if s.jobs[name] == nil {
		jobs, err := s.newJobs(Selection{[]string{name}, s.Entities}, asTarget)
		if err != nil {
			return nil, err
		}
		s.jobs[name] = jobs[0]
	}
	return s.jobs[name], nil
}

func (s *syncer) runOptions(j *job) export.Options {
	name := j.spec.Name.Value
	options := export.Options{
		Atomic: j.spec.Atomic, FailOnGap: j.spec.FailOnGap, Full: s.Full,
		CommitEvery: s.Pace.CommitEvery, SnapshotLife: s.Pace.SnapshotLife,
	}
	options.Committed = s.Committed
	options.Warn = func(stream change.Stream, message string) {
		s.warnOnce(fmt.Sprintf("%s: %s: %s", name, stream, message))
	}
	if s.Start != nil {
		options.Start = func(stream change.Stream, mode export.Mode, count func() (int64, error)) export.Progress {
			return s.Start(name, stream, mode, count)
		}
	}
	return options
}

func (s *syncer) report(name string, results []*export.Result) (failures []error) {
	var lines []Synced
	for _, result := range results {
		if s.count(result); result.Err != nil {
			failures = append(failures, &StreamError{name, result.Stream, result.Err})
		}
		if result.To == 0 || result.Err != nil {
			continue
		}
		s.versions = append(s.versions, result.To)
		for i, table := range result.Tables {
			lines = append(lines, Synced{name, result.Stream.Entity, result.Stream.Only, table, result.Mode, result.From, result.To, result.Tallies[i]})
		}
	}
	if s.Report != nil && lines != nil {
		if err := s.Report(lines); err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}
