package postgres

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/engine"
)

// Peek implements [engine.Peeker]. Only a cut can tell what a snapshot's logs lack.
func (p postgres) Peek(ctx context.Context, c engine.Conn, logs []engine.Log, last engine.Cut) (bool, error) {
	reader := c.(*conn)
	used, err := usesSlot(ctx, reader)
	// Just after changes there are likely to be more, and a cut would drain again.
	if used && (reader.pg.TxStatus() != 'I' || time.Since(reader.slots.foundAt) < 100*time.Millisecond) {
		return true, nil
	}
	if used {
		err = p.poll(ctx, reader)
	}
	if err != nil {
		return false, err
	}
	found, err := p.Probe(ctx, reader, logs, last)
	return len(found) > 0, err
}

// poll drains the slot. A commit in any database of the server may cause that, so
// while it finds nothing, it takes no more than a tenth of the time.
func (p postgres) poll(ctx context.Context, c *conn) error {
	if err := engine.Sleep(ctx, time.Until(c.slots.restUntil)); err != nil {
		return err
	}
	start := time.Now()
	defer c.Rollback()
	s, err := p.lockSlot(ctx, c, c)
	if s == nil {
		return err
	}
	if err := s.drain(ctx, s.end, nil); err != nil {
		return err
	}
	if s.foundAt.Before(start) {
		s.restUntil = time.Now().Add(min(9*time.Since(start), time.Second))
	}
	return cutting{writer: c, slot: s}.Commit(ctx)
}
