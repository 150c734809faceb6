package postgres_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/job"
)

func TestLocks(t *testing.T) {
	t.Parallel()
	enginetest.RunLocks(t, enginetest.Postgres, enginetest.Locker{
		Lock: []string{"BEGIN", "LOCK stock"}, Unlock: []string{"COMMIT"}, Named: `"stock"`,
	})
}

func TestALockedRowInTheTarget(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.SQLite, enginetest.Postgres)
	enginetest.Stock(f)
	f.Source.Exec("UPDATE stock SET n = 7")
	holder := f.Target.Rows("SELECT pg_backend_pid()")[0]
	f.Target.Exec("BEGIN", "SELECT * FROM stock WHERE id = 2 FOR UPDATE")
	f.Configure("lock_timeout: 2s\ntables: [stock, calm]")
	_ = f.SyncFails(`a lock on table "stock"`, fmt.Sprintf("which process %s is using", holder))
}

// Every session needs the catalog, so all would queue behind a VACUUM FULL that waited for a snapshot.
func TestASnapshotHoldsNoLockOnTheCatalog(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)", "SET lock_timeout = '20s'")
	f.Configure("tables: [t]")
	f.Enable()
	for id := range 2 {
		f.Source.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", id))
		vacuums := 0
		_, err := f.TrySync(t.Context(), job.Request{Committed: func(change.Stream, change.Checkpoint) {
			f.Source.Exec("VACUUM FULL pg_class, pg_namespace, pg_attribute, pg_trigger, pg_proc, pg_type")
			vacuums++
		}})
		enginetest.Must(t, err)
		enginetest.Equal(t, "vacuums during the run", vacuums, 1)
	}
	f.Same("SELECT * FROM t")
}

// Each new connection to the server needs the catalogs that its databases share.
func TestWorkOnTheSlotHoldsNoLockOnASharedCatalog(t *testing.T) {
	t.Parallel()
	f, _ := ownServer(t)
	holder := f.Source.Another()
	heldUpBy := func(statement string, work func() error) {
		t.Helper()
		holder.Begin()
		holder.Exec(statement)
		var working errgroup.Group
		working.Go(work)
		awaitSession(f.Source, "wait_event_type = 'Lock'")
		locked := f.Source.Rows(`WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)
SELECT relation::regclass::text FROM locks
WHERE database = 0 AND locktype = 'relation' AND pid IN (SELECT pid FROM locks WHERE NOT granted)`)
		holder.Commit()
		enginetest.Must(t, working.Wait())
		enginetest.Equal(t, "locked while waiting for "+statement, strings.Join(locked, ", "), "")
	}
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	f.Configure("tables: [t]")
	p := f.Project()
	run := func() error {
		_, err := f.TrySync(t.Context(), job.Request{})
		return err
	}

	t.Log("creating the slot")
	heldUpBy("SELECT pg_current_xact_id()", func() error {
		_, err := p.Enable(t.Context())
		return err
	})
	f.Sync()

	t.Log("draining it")
	f.Source.Exec("INSERT INTO t VALUES (1)")
	heldUpBy("LOCK tidemark.log_1 IN EXCLUSIVE MODE", run)

	t.Log("replacing it")
	f.Source.Exec("SELECT pg_drop_replication_slot(slot_name)"+ownSlot, "INSERT INTO t VALUES (2)")
	heldUpBy("SELECT pg_current_xact_id()", run)
	f.Same("SELECT * FROM t")
}

// awaitSession returns once a session meets a condition on pg_stat_activity.
func awaitSession(db *enginetest.DB, condition string) {
	db.Exec(`DO $$ BEGIN
  WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE ` + condition + `) LOOP
    ASSERT clock_timestamp() < now() + interval '2 min', 'no such session';
    PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
  END LOOP;
END $$`)
}

// A VACUUM FULL can wait for a run's reader, while the connection that stores the cut queues
// behind it. The server does not know that the reader waits for that one, and sees no deadlock.
func TestARunLetsGoWhenItsSecondConnectionWaits(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	enginetest.Stock(f)
	f.Source.Exec("UPDATE stock SET n = 7")
	// This lock lets the reader through, and stops only the connection that stores the cut.
	f.Source.Exec("BEGIN", "LOCK tidemark.cuts IN EXCLUSIVE MODE")
	f.Configure("lock_timeout: 2s\ntables: [stock, calm]")
	_ = f.SyncFails("cuts", "gave up after")
	f.Source.Exec("SET LOCAL lock_timeout = '20s'", "LOCK tidemark.cuts, stock", "COMMIT")
	f.Sync("stock incremental +0 ~3 -0 =0", "calm incremental +0 ~0 -0 =0")
}

// ALTER TABLE stands in for pg_repack: after either, an older snapshot misses rows.
func TestALogThatIsRewrittenUnderASnapshotLosesNothing(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	enginetest.Stock(f)
	f.Source.Exec("UPDATE stock SET n = 7", "INSERT INTO calm VALUES (2)", "SET lock_timeout = '20s'")
	f.Source.Holds("SELECT id FROM tidemark.tables WHERE definition LIKE '%calm%'", "2")
	var once sync.Once
	_, err := f.TrySync(t.Context(), job.Request{Committed: func(change.Stream, change.Checkpoint) {
		once.Do(func() { f.Source.Exec("ALTER TABLE tidemark.log_2 ALTER op TYPE smallint USING op + 0") })
	}})
	enginetest.Must(t, err)
	f.Same("SELECT * FROM calm")
}
