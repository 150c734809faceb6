package project

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const (
	// A watch polls often just after a change, and less as the quiet goes on.
	busyPoll  = 5 * time.Millisecond
	quietPoll = 50 * time.Millisecond
	// fullRound is how often it runs even so, for what no log shows: altered
	// tables and triggers, and entities that are compared in full.
	fullRound = 15 * time.Second
)

// Watch runs exports after each commit, until the context ends. An entity that
// fails is reported and tried again; a gap, or a failure of a whole export, ends it.
func (p *Project) Watch(ctx context.Context, options SyncOptions) error {
	defer p.Close()
	s, err := p.startSync(ctx, options)
	var failing []string
	for due := time.Now(); err == nil; {
		if s.skipUnlogged = time.Now().Before(due); !s.skipUnlogged {
			due = time.Now().Add(fullRound)
		}
		failures := s.round(ctx)
		if slices.ContainsFunc(failures, endsWatch) {
			err = errors.Join(failures...)
			break
		}
		failing = s.logNew(failures, failing)
		// A feed cannot be polled cheaply. An export that ran before a later
		// one's cut is already behind.
		if s.isFeed() {
			err = engine.Sleep(ctx, time.Until(due))
		} else if len(slices.Compact(s.versions)) <= 1 {
			err = s.retry(ctx, func() error { return s.await(ctx, due) })
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func endsWatch(err error) bool {
	_, ofEntity := errors.AsType[*StreamError](err)
	_, isGap := errors.AsType[*change.Gap](err)
	return !ofEntity || isGap || errors.Is(err, change.ErrInvalid) || errors.Is(err, change.ErrOtherSource)
}

// logNew logs the failures that the last round did not have.
func (s *syncer) logNew(failures []error, known []string) []string {
	messages := engine.Map(failures, error.Error)
	for _, message := range messages {
		if !slices.Contains(known, message) {
			s.Log.Error(message)
		}
	}
	return messages
}

// await returns when a tracked table may have changed, or at the deadline.
func (s *syncer) await(ctx context.Context, deadline time.Time) error {
	for start := time.Now(); time.Now().Before(deadline); {
		if err := engine.Sleep(ctx, min(busyPoll+time.Since(start)/20, quietPoll)); err != nil {
			return err
		}
		if stirred, err := s.tracker.Stirred(ctx); err != nil || stirred {
			return err
		}
	}
	return nil
}
