package project

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const (
	// maxAttempts, with waits that double from firstWait to longestWait, lasts about a minute.
	maxAttempts = 12
	firstWait   = 100 * time.Millisecond
	longestWait = 15 * time.Second
	// An attempt that runs this long has made progress, and the count starts again.
	progressTime = time.Minute
)

// retry runs work again, on new connections, while it fails in a way that may
// pass. Work must be safe to repeat.
//
// A server that has never answered is more likely a wrong address than a
// restart, so that fails at once, as does work that calls [final].
func (p *Project) retry(ctx context.Context, work func() error) error {
	waits := &backoff.ExponentialBackOff{InitialInterval: firstWait, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: longestWait}
	for attempt := 1; ; attempt++ {
		start := time.Now()
		err := work()
		if !errors.Is(err, change.ErrTransient) || ctx.Err() != nil {
			return err
		}
		if p.Close(); !p.reached && errors.Is(err, change.ErrUnreachable) || errors.As(err, &finalError{}) {
			return err
		}
		if time.Since(start) > progressTime {
			attempt = 1
			waits.Reset()
		}
		if attempt == maxAttempts {
			return fmt.Errorf("gave up after %d attempts: %w", attempt, err)
		}
		wait := waits.NextBackOff()
		p.Log.Info(fmt.Sprintf("%v; trying again in %s", err, wait.Round(10*time.Millisecond)))
		if err := engine.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// final keeps an error from being retried if stop is set, as when part of a
// result has already been shown.
func final(stop bool, err error) error {
	if stop && err != nil {
		return finalError{err}
	}
	return err
}

// afresh is retry for work that needs the entities, as the source's schema is now.
func (p *Project) afresh(ctx context.Context, work func() error) error {
	p.Close()
	return p.retry(ctx, func() error {
		if err := p.resolve(ctx); err != nil {
			return err
		}
		return work()
	})
}
