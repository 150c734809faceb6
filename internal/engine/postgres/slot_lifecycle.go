package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const selectSlotNeeds = `SELECT current_setting('wal_level'),
  EXISTS (SELECT FROM pg_publication WHERE pubname = '` + publication + `'),
  EXISTS (SELECT FROM ` + allSlots + ` WHERE slot_name = ` + slotName + `),
  (SELECT count(*) FROM ` + allSlots + `) < current_setting('max_replication_slots')::int`

// PrepareSlot implements [engine.SlotKeeper]. A slot can decode only with a publication that is older.
func (postgres) PrepareSlot(ctx context.Context, conn engine.Conn, logs []engine.Log) ([]string, error) {
	if !slices.ContainsFunc(logs, isPublished) {
		return nil, nil
	}
	row, err := engine.First(ctx, conn, selectSlotNeeds)
	if err != nil {
		return nil, err
	}
	level, hasPublication, hasSlot, hasRoom := row[0].Text(), row[1].Int() == 1, row[2].Int() == 1, row[3].Int() == 1
	if level != "logical" {
		return nil, change.Invalidf("`capture: log` needs wal_level = logical, and the server has %s; "+
			"set that and restart the server, or use `capture: triggers`", level)
	}
	if !hasSlot && !hasRoom {
		return nil, change.Invalidf("`capture: log` needs a replication slot, and the server has none free; " +
			"drop one that is unused, raise max_replication_slots and restart the server, or use `capture: triggers`")
	}
	var statements []string
	if !hasPublication {
		statements = append(statements, "CREATE PUBLICATION "+publication)
	}
	// A cut replaces a slot that was in use, as that is a gap.
	if used, err := usesSlot(ctx, conn); used || err != nil {
		return statements, err
	}
	if hasSlot {
		statements = append(statements, dropSlot)
	}
	return append(statements, createSlot), nil
}

// awaitVisible waits until all that a new slot leaves out can be seen, and so falls
// into the gap. A commit cannot while it waits for a synchronous standby.
const awaitVisible = `DO $$
DECLARE
  own xid8 := pg_current_xact_id();
  deadline timestamptz := clock_timestamp() + interval '10s';
BEGIN
  WHILE pg_snapshot_xmin(pg_current_snapshot()) < own LOOP
    IF clock_timestamp() > deadline THEN
      RAISE serialization_failure USING MESSAGE = 'a transaction has been open for 10s';
    END IF;
    PERFORM pg_sleep(0.01);
  END LOOP;
END $$`

// replace records a gap in each log that the slot was to fill, and starts a new one.
func (s *slot) replace(ctx context.Context) error {
	if s.isWanted {
		if err := s.onDecoder(ctx, dropSlot, createSlot, awaitVisible); err != nil {
			return fmt.Errorf("replace the lost replication slot, which waits for open transactions to end: %w", err)
		}
	}
	_, err := s.writer.Exec(ctx, fmt.Sprintf("INSERT INTO tidemark.alarms (log, op) SELECT log, %d FROM tidemark.published", engine.LogSlotLost))
	if err != nil {
		return err
	}
	if !s.isWanted {
		return s.forget(ctx)
	}
	_, err = s.writer.Exec(ctx, "UPDATE tidemark.slot SET position = confirmed_flush_lsn FROM "+allSlots+" WHERE slot_name = "+slotName)
	return err
}

// retire drains what the tables had before they went back to triggers.
func (s *slot) retire(ctx context.Context) error {
	if err := s.drain(ctx, s.end, nil); err != nil {
		return err
	}
	return s.forget(ctx)
}

// forget leaves the slot to be dropped once that is committed.
func (s *slot) forget(ctx context.Context) error {
	s.isWanted = false
	s.mustAdvance = true
	return s.writer.script(ctx, "DELETE FROM tidemark.slot; DELETE FROM tidemark.published")
}

// dropUnused leaves the publication to its owner. Without a slot it costs nothing.
const dropUnused = dropSlot + `;
DO $$ BEGIN
  IF EXISTS (SELECT FROM pg_publication WHERE pubname = '` + publication + `' AND pg_has_role(pubowner, 'USAGE')) THEN
    DROP PUBLICATION ` + publication + `;
  END IF;
END $$`

// dropIfUnused commits. c holds the cut's lock.
func dropIfUnused(ctx context.Context, c *conn) error {
	if used, err := usesSlot(ctx, c); used || err != nil {
		return err
	}
	if err := c.script(ctx, dropUnused); err != nil {
		return err
	}
	return c.Commit(ctx)
}

// ReleaseSlot implements [engine.SlotKeeper].
func (p postgres) ReleaseSlot(ctx context.Context, c engine.Conn) error {
	row, err := engine.First(ctx, c, selectSlotNeeds)
	if err != nil || row[1].Int() == 0 && row[2].Int() == 0 {
		return err
	}
	defer c.Rollback()
	if _, err := p.lockSlot(ctx, c.(*conn), c.(*conn)); err != nil {
		return err
	}
	return dropIfUnused(ctx, c.(*conn))
}
