package postgres_test

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

// keepDraining cuts many versions on one set of connections, and counts the moves of the slot's restart point.
func keepDraining(t *testing.T, f *enginetest.Fixture, drains int) (moves int) {
	t.Helper()
	from := f.Project().Source()
	defer from.Close()
	var restart string
	for range drains {
		f.Source.Exec("UPDATE stock SET n = n + 1 WHERE id = 1", "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 100000))")
		snapshot, err := from.Open(t.Context())
		enginetest.Must(t, err)
		snapshot.Close()
		now := f.Source.Rows("SELECT restart_lsn::text" + ownSlot + " AND NOT temporary")[0]
		if restart != "" && now != restart {
			moves++
		}
		restart = now
	}
	return moves
}

func TestDrainingMovesTheRestartPointSoonerThanTheServerWould(t *testing.T) {
	t.Parallel()
	f, _ := ownServer(t)
	enginetest.Stock(f)
	start := time.Now()
	moves := keepDraining(t, f, 200)
	if unaided := 2 + int(time.Since(start)/(15*time.Second)); moves <= unaided {
		t.Errorf("the restart point moved %d times, and the server alone can account for %d", moves, unaided)
	}
	f.Sync("stock incremental +0 ~1 -0 =0", "calm incremental +0 ~0 -0 =0")
}

func TestMarkingARestartPointBehindAnOpenTransactionLeavesNoSlot(t *testing.T) {
	t.Parallel()
	f, _ := ownServer(t)
	enginetest.Stock(f)
	open := f.Source.Another()
	open.Begin()
	open.Exec("UPDATE stock SET n = 7 WHERE id = 2")
	keepDraining(t, f, 30)
	f.Source.Exec(`DO $$ BEGIN
  FOR i IN 1 .. 3000 LOOP
    EXIT WHEN NOT EXISTS (SELECT FROM pg_replication_slots WHERE temporary);
    PERFORM pg_sleep(0.01);
  END LOOP;
END $$`)
	f.Source.Holds("SELECT count(*)"+ownSlot, "1")
	open.Commit()
	f.Sync("stock incremental +0 ~2 -0 =0", "calm incremental +0 ~0 -0 =0")
}
