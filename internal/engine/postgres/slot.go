package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Before a reader uses a cut, the logs hold every transaction that the cut sees. So a
// cut drains the slot up to where the write-ahead log ended just after its snapshot.
// The snapshot cannot see rows that commit after it, so the reader also writes them in
// its own transaction, which is never committed. Only the holder of the cut's lock drains.

const (
	// largeBacklog is drained before the snapshot, and so written only once, in steps of drainStep.
	largeBacklog = 4 << 20
	drainStep    = 1 << 30
	// Advancing the slot reads the write-ahead log once more. It waits until there is
	// advanceAfter to confirm, or advanceEvery has passed and the slot holds back as much.
	advanceAfter = 256 << 10
	advanceEvery = 5 * time.Second
)

// lsn is a position in the write-ahead log.
type lsn int64

func (l lsn) value() change.Value { return change.Text(fmt.Sprintf("%X/%X", int64(l)>>32, uint32(l))) }

// slotReader is what a reader's connection keeps between drains.
type slotReader struct {
	// decoder calls the slot's functions, while other connections hold the lock and the snapshot.
	decoder    *conn
	advancedAt time.Time
	// foundAt is when a drain last found rows. restUntil spaces out those that find none.
	foundAt, restUntil time.Time
	restarts           restartMarker
}

func (r *slotReader) close() {
	r.restarts.stop()
	if r.decoder != nil {
		r.decoder.Close()
	}
}

// slot is the replication slot, as the holder of the cut's lock finds it.
type slot struct {
	*slotReader
	writer *conn
	// The logs hold all before position. The server has been told confirmed, keeps all from restart, and has written up to end.
	position, confirmed, restart, end lsn
	seq                               int64
	// isWanted is set while a table is published.
	isWanted, hasPublication bool
	// mustAdvance is set once a new position has been stored.
	mustAdvance bool
}

// usesSlot reports whether the slot may have changes that the logs lack.
func usesSlot(ctx context.Context, c engine.Conn) (bool, error) {
	// An older registry lacks the table, and with triggers alone it has never had a row.
	used, err := c.(*conn).bare(ctx, "SELECT pg_relation_size(to_regclass('tidemark.slot')) > 0")
	if used == "t" {
		used, err = c.(*conn).bare(ctx, "SELECT EXISTS (SELECT FROM tidemark.slot)")
	}
	return used == "t", err
}

const selectSlot = `SELECT (s.position - '0/0')::bigint, (r.confirmed_flush_lsn - '0/0')::bigint, (r.restart_lsn - '0/0')::bigint,
  (pg_current_wal_insert_lsn() - '0/0')::bigint, s.seq,
  EXISTS (SELECT FROM tidemark.published WHERE identity IS NOT NULL),
  EXISTS (SELECT FROM pg_publication WHERE pubname = '` + publication + `')
FROM tidemark.slot s
LEFT JOIN ` + allSlots + ` r ON r.slot_name = ` + slotName + ` AND r.wal_status <> 'lost'`

// findSlot returns nil if none is in use. writer holds the cut's lock.
func findSlot(ctx context.Context, reader, writer *conn) (*slot, error) {
	if used, err := usesSlot(ctx, writer); !used {
		return nil, err
	}
	row, err := engine.First(ctx, writer, selectSlot)
	if err != nil {
		return nil, err
	}
	if reader.slots.decoder == nil {
		opened, err := reader.connect(ctx, reader.lockWait)
		if err != nil {
			return nil, err
		}
		reader.slots.decoder = opened.(*conn)
	}
	return &slot{
		slotReader: &reader.slots, writer: writer,
		position: lsn(row[0].Int()), confirmed: lsn(row[1].Int()), restart: lsn(row[2].Int()), end: lsn(row[3].Int()),
		seq: row[4].Int(), isWanted: row[5].Int() == 1, hasPublication: row[6].Int() == 1,
	}, nil
}

// isLost is also so if another client has consumed the slot, or the position is another server's.
func (s *slot) isLost() bool {
	return s.confirmed == 0 || s.confirmed > s.position || s.position > s.end
}

// lockSlot takes the cut's lock, and returns the slot if there is one to drain. It
// first commits what a snapshot should see: a large backlog, or the loss of the slot.
func (p postgres) lockSlot(ctx context.Context, reader, writer *conn) (*slot, error) {
	var goal lsn
	for {
		if err := p.lockCut(ctx, writer); err != nil {
			return nil, err
		}
		s, err := findSlot(ctx, reader, writer)
		if s == nil {
			return nil, err
		}
		if goal == 0 {
			goal = s.end
		}
		switch {
		case s.isWanted && !s.hasPublication:
			// Each published table is then broken, until `enable`.
			return nil, s.onDecoder(ctx, dropSlot)
		case s.isLost() || !s.hasPublication:
			err = s.replace(ctx)
		case goal-s.position > largeBacklog:
			err = s.drain(ctx, min(goal, s.position+drainStep), nil)
		case !s.isWanted:
			err = s.retire(ctx)
		default:
			return s, nil
		}
		if err == nil {
			err = cutting{writer: writer, slot: s}.Commit(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

const advanceSlot = `SELECT pg_replication_slot_advance(slot_name, position)
FROM tidemark.slot, ` + allSlots + `
WHERE slot_name = ` + slotName + ` AND confirmed_flush_lsn <= position`

// release tells the server what has been committed. If another has the lock by now, that one will.
func (s *slot) release(ctx context.Context) error {
	if !s.mustAdvance {
		return nil
	}
	held, err := tryLock(ctx, s.decoder, cutLock)
	if !held {
		return err
	}
	defer s.decoder.Rollback()
	s.advancedAt = time.Now()
	if !s.isWanted {
		return dropIfUnused(ctx, s.decoder)
	}
	if _, err := s.decoder.Exec(ctx, advanceSlot); err != nil {
		return err
	}
	// One pass moves the restart point only to the first place where it could be, which may be where it
	// is. A second costs an eighth of what the next drain would spend on decoding the backlog again.
	_, err = s.decoder.Exec(ctx, advanceSlot+fmt.Sprintf(" AND position - restart_lsn > %d", largeBacklog))
	return err
}

func (s *slot) onDecoder(ctx context.Context, statements ...string) error {
	return engine.InTransaction(ctx, s.decoder, func() error { return engine.ExecAll(ctx, s.decoder, statements) })
}

// flush has the server write its log up to a position, which makes a commit with
// synchronous_commit off readable. Only a commit can ask for that.
const flush = `SELECT set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'tidemark', '')
WHERE pg_current_wal_flush_lsn() < $1`

// drain fills the logs up to a position, in the writer's transaction and in that of a snapshot, if one is given.
func (s *slot) drain(ctx context.Context, upTo lsn, snapshot *conn) error {
	if _, err := s.decoder.Exec(ctx, flush, upTo.value()); err != nil {
		return err
	}
	d := &drain{writer: s.writer, snapshot: snapshot, from: s.position, reached: upTo, seq: s.seq}
	err := engine.InTransaction(ctx, s.decoder, func() error { return d.run(ctx, s.decoder, upTo) })
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == "42704" {
		// The publication was missing at some time, which the slot can never get past.
		return change.Transient(errors.Join(err, s.onDecoder(ctx, dropSlot)))
	}
	if err != nil {
		return fmt.Errorf("read the replication slot: %w", err)
	}
	if d.found {
		s.foundAt = time.Now()
	}
	s.mustAdvance = upTo-s.confirmed > advanceAfter || upTo-s.restart > advanceAfter && time.Since(s.advancedAt) > advanceEvery
	if !d.found && !s.mustAdvance {
		return nil
	}
	_, err = s.writer.Exec(ctx, "UPDATE tidemark.slot SET position = greatest(position, $1), seq = $2", d.reached.value(), change.Int(d.seq))
	return err
}

// drainInto takes the reader's snapshot, and gives it the rows that the logs still lack.
func (s *slot) drainInto(ctx context.Context, reader *conn) error {
	end, err := engine.Scalar(ctx, reader, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")
	if err != nil {
		return err
	}
	s.restarts.count(ctx, reader.postgres, s.position-s.restart)
	if err := s.drain(ctx, lsn(end.Int()), reader); err != nil {
		return err
	}
	// Giving locks back must not undo the rows.
	return reader.script(ctx, "SAVEPOINT few_locks")
}
