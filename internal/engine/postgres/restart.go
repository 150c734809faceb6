package postgres

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/engine"
)

// Each drain decodes again all that was written since the slot's restart point. That point can move
// only to a record of the running transactions, which the server writes every 15 seconds. Creating a
// slot writes one too, so a reader that keeps draining creates a temporary slot, and drops it at once.

// markAfter is how many drains decode more than [advanceAfter] again before a new restart point is marked.
const markAfter = 10

// createAndDropSlot leaves the server's last free slot to others.
const createAndDropSlot = `SELECT pg_drop_replication_slot(
  (pg_create_logical_replication_slot('tidemark_mark_' || pg_backend_pid(), 'pgoutput', true)).slot_name)
WHERE (SELECT count(*) FROM ` + allSlots + `) + 1 < current_setting('max_replication_slots')::int`

// restartMarker marks restart points in the background, since that waits for open transactions.
type restartMarker struct {
	drains int
	// cancel and done are those of the latest marking, or nil.
	cancel context.CancelFunc
	done   chan struct{}
}

// count is told how much of the write-ahead log each drain decodes again.
func (m *restartMarker) count(ctx context.Context, p postgres, repeated lsn) {
	if repeated <= advanceAfter || m.isBusy() {
		return
	}
	m.drains++
	if m.drains < markAfter {
		return
	}
	m.drains = 0
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	m.cancel = cancel
	m.done = done
	go func() {
		defer close(done)
		defer cancel()
		// A failure only leaves drains slower. Its likely cause is an open transaction, which no restart point can pass.
		if p.markRestart(ctx) != nil {
			_ = engine.Sleep(ctx, time.Minute)
		}
	}()
}

// markRestart limits its wait, as its snapshot would hold up a CREATE INDEX CONCURRENTLY.
func (p postgres) markRestart(ctx context.Context) error {
	c, err := p.connect(ctx, engine.LockWait)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Exec(ctx, createAndDropSlot)
	return err
}

func (m *restartMarker) isBusy() bool {
	select {
	case <-m.done:
		return false
	default:
		return m.done != nil
	}
}

func (m *restartMarker) stop() {
	if m.done != nil {
		m.cancel()
		<-m.done
	}
}
