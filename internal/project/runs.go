package project

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/state"
)

// OpenLedger opens the run history. The caller closes it.
func (p *Project) OpenLedger(ctx context.Context) (state.Ledger, error) {
	store, err := p.OpenState(ctx, state.LedgerSchema)
	return state.Ledger{Store: store, Owner: p.file.Owner}, err
}

// Run is Watch or Sync, with a failure outside any job's run, such as a source
// that does not answer, given to options.Ran as a run of each selected job.
func (p *Project) Run(ctx context.Context, options SyncOptions, watch bool) error {
	ran, since, failed := options.Ran, time.Now(), map[string]bool{}
	options.Ran = func(run state.Run) {
		since, failed[run.Name] = time.Now(), run.Error != ""
		ran(run)
	}
	run := p.Sync
	if watch {
		run = p.Watch
	}
	err := run(ctx, options)
	for _, told := range failed {
		if told {
			return err
		}
	}
	if err != nil && ctx.Err() == nil {
		for _, job := range p.selected(options.Exports) {
			ran(state.Finished(state.TaskSync, job.Name, since, state.Counts{}, err))
		}
	}
	return err
}

// RunRecorded is Run, with each run kept in the history. The state database is
// opened by the first, so a mistake in a command creates nothing.
func (p *Project) RunRecorded(ctx context.Context, options SyncOptions, watch bool) error {
	var ledger state.Ledger
	journal := &state.Journal{Log: p.Log, Merge: watch, Keep: func(ctx context.Context, run state.Run) (err error) {
		if ledger.Store == nil {
			if ledger, err = p.OpenLedger(ctx); err != nil {
				return err
			}
		}
		return ledger.Record(ctx, run)
	}}
	options.Ran = func(run state.Run) {
		// Neither says anything about the job, which another process may be running well.
		if !errors.Is(run.Cause, change.ErrBusy) && !errors.Is(run.Cause, change.ErrInvalid) {
			journal.Add(run)
		}
	}
	err := p.Run(ctx, options, watch)
	if journal.Flush(); ledger.Store != nil {
		ledger.Close()
	}
	return err
}

// observe runs one job, which adds to s.counts, and tells Ran how it went.
func (s *syncer) observe(ctx context.Context, name string, run func(context.Context, string) []error) []error {
	started := time.Now()
	s.counts = state.Counts{}
	failures := run(ctx, name)
	switch {
	case s.Ran == nil:
	case ctx.Err() == nil:
		s.Ran(state.Finished(state.TaskSync, name, started, s.counts, errors.Join(failures...)))
	case !s.counts.Idle():
		s.Ran(state.Finished(state.TaskSync, name, started, s.counts, nil))
	}
	return failures
}

func (s *syncer) count(result *export.Result) {
	for _, t := range result.Tallies {
		s.counts = s.counts.Plus(state.Counts{Inserted: t.Inserted, Updated: t.Updated, Deleted: t.Deleted, Unchanged: t.Unchanged})
	}
	if _, stopped := errors.AsType[*change.Gap](result.Err); stopped || result.Gap {
		s.counts.Gaps++
	}
}
