package state

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	mergeFor   = 10 * time.Second
	recordTime = 10 * time.Second
)

// Journal records runs as they end. A run's work is already committed, so
// failing to record it is only a warning.
type Journal struct {
	// Keep stores a run.
	Keep func(context.Context, Run) error
	Log  *slog.Logger
	// Merge suits a watch, which runs on each commit: idle runs are dropped,
	// and the others are added up and stored as one every few seconds.
	Merge bool

	mu sync.Mutex
	// outcomes holds each job's last error, and held its runs that are not stored yet.
	outcomes map[string]string
	held     map[string]Run
	timer    *time.Timer
	warned   bool
}

// Add records a run. A job's first run, and any that ends otherwise than the last, is stored at once.
func (j *Journal) Add(run Run) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.outcomes == nil {
		j.outcomes, j.held = map[string]string{}, map[string]Run{}
	}
	last, seen := j.outcomes[run.Name]
	switch j.outcomes[run.Name] = run.Error; {
	case !j.Merge || !seen || last != run.Error:
		j.flush()
		j.store(run)
	case !run.Idle():
		earlier := j.held[run.Name]
		run.Counts, run.Seconds = run.Plus(earlier.Counts), run.Seconds+earlier.Seconds
		if j.held[run.Name] = run; j.timer == nil {
			j.timer = time.AfterFunc(mergeFor, j.Flush)
		}
	}
}

// Flush stores what is held.
func (j *Journal) Flush() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.flush()
}

func (j *Journal) flush() {
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
	for _, run := range j.held {
		j.store(run)
	}
	clear(j.held)
}

func (j *Journal) store(run Run) {
	ctx, cancel := context.WithTimeout(context.Background(), recordTime)
	defer cancel()
	err := j.Keep(ctx, run)
	if err != nil && !j.warned {
		j.Log.Warn("the run is not in the history: " + err.Error() + "; check `state:`")
	}
	j.warned = err != nil
}
