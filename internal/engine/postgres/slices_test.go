package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/capture"
	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

// snapshot is a made-up one. It sees the transactions below xmax that are not in progress.
type snapshot struct {
	xmax       int
	inProgress []int
}

func (s snapshot) sees(xid int) bool { return xid < s.xmax && !slices.Contains(s.inProgress, xid) }

// later returns a snapshot up to 2,000 transactions on, and some have ended.
func (s snapshot) later(random *rand.Rand) snapshot {
	next := snapshot{xmax: s.xmax + random.IntN(2000)}
	for xid := 1; xid < next.xmax; xid++ {
		if xid >= s.xmax && random.IntN(400) == 0 || xid < s.xmax && !s.sees(xid) && random.IntN(2) == 0 {
			next.inProgress = append(next.inProgress, xid)
		}
	}
	return next
}

func (s snapshot) cut() engine.Cut {
	xmin := slices.Min(append([]int{s.xmax}, s.inProgress...))
	return engine.Cut{Mark: fmt.Sprintf("%d:%d:%s", xmin, s.xmax, strings.Join(change.Map(s.inProgress, strconv.Itoa), ","))}
}

const transactions = 50_000

// slicedLog fills a log with a row for each transaction, whose key is its id. It returns the query of a window's keys.
func slicedLog(t *testing.T, f *enginetest.Fixture) func(from, to snapshot) string {
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	f.Start("tables: [t]")
	tracker := capture.New(f.Source.Database, nil)
	defer tracker.Close()
	name := change.TableName{Schema: "public", Name: "t"}
	opened, err := tracker.Open(t.Context(), name)
	enginetest.Must(t, err)
	defer opened.Close()
	log := opened.Table(name).Log
	table := change.Table{Columns: []change.Column{{Name: "id", Type: change.Type{Native: "integer"}}}}
	f.Source.Exec("ALTER TABLE tidemark.log_1 SET (autovacuum_enabled = off)",
		fmt.Sprintf("INSERT INTO tidemark.log_1 (xid, op, n0) SELECT g::text::xid8, 1, g FROM generate_series(1, %d) g", transactions))
	return func(from, to snapshot) string {
		w := engine.Window{Log: log, Table: table, From: from.cut(), To: to.cut()}
		parts, err := f.Source.Database.Capture.(engine.Slicer).Slices(t.Context(), f.Source.Conn, w)
		enginetest.Must(t, err)
		return "SELECT n0 FROM (" + strings.Join(parts, " UNION ALL ") + ") w"
	}
}

func TestSlicesHoldEachRowOfAWindowOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	keysOf := slicedLog(t, f)
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		from := snapshot{xmax: 3}.later(random)
		to := from.later(random)
		var want []string
		for xid := 1; xid < to.xmax; xid++ {
			if to.sees(xid) && !from.sees(xid) {
				want = append(want, strconv.Itoa(xid))
			}
		}
		f.Source.Holds(keysOf(from, to), want...)
	}
	beyond := keysOf(snapshot{xmax: 2 * transactions, inProgress: []int{7}}, snapshot{xmax: 3 * transactions})
	f.Source.Holds(beyond, "7")
	lastIsOpen := keysOf(snapshot{xmax: 8}, snapshot{xmax: 11, inProgress: []int{10}})
	f.Source.Holds(lastIsOpen, "8", "9")
}

func TestADamagedMarkStopsACatchUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	f.Start("tables: [t]")
	f.Source.Exec("INSERT INTO t VALUES (1)")
	f.Version()
	f.Source.Exec("UPDATE tidemark.cuts SET mark = '12' WHERE version = 1")
	_ = f.SyncFails("the mark of version 1 in tidemark.cuts is not a snapshot")
}

func TestManyOpenTransactionsDoNotMakeSlicesReadAWholeLog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	keysOf := slicedLog(t, f)
	from := snapshot{xmax: 4000}
	for xid := 3800; xid < from.xmax; xid++ {
		from.inProgress = append(from.inProgress, xid)
	}
	f.Source.Begin()
	defer f.Source.Conn.Rollback()
	plan := strings.Join(f.Source.Rows("EXPLAIN "+keysOf(from, snapshot{xmax: 4010})), "\n")
	if strings.Contains(plan, "Seq Scan") || !strings.Contains(plan, "log_1_pkey") {
		t.Errorf("the log is not read by its index:\n%s", plan)
	}
}

func TestACatchUpOnManyTransactionsIsExactWithParallelWorkers(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"int", "text"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.Source.Exec("CREATE TABLE t (id "+key+" PRIMARY KEY, n int)", "INSERT INTO t SELECT g, 0 FROM generate_series(1, 700) g")
			setDefaults(f.Source, "parallel_setup_cost = 0", "parallel_tuple_cost = 0")
			f.Start("tables: [t]")
			early, late := f.Source.Another(), f.Source.Another()
			early.Exec("BEGIN", "UPDATE t SET n = 1 WHERE id = '700'")
			f.Source.Exec("UPDATE t SET n = 1 WHERE id = '1'")
			f.Sync("t incremental +0 ~1 -0 =0")

			early.Exec("COMMIT")
			late.Exec("BEGIN", "DELETE FROM t WHERE id = '699'")
			f.Source.Exec("SET synchronous_commit = off", `DO $$ BEGIN FOR i IN 1 .. 1200 LOOP
  UPDATE t SET n = n + 1 WHERE id = (i % 600 + 1)::`+key+`;
  COMMIT;
END LOOP; END $$`, "UPDATE t SET id = '701' WHERE id = '1'")
			f.Sync("t incremental +1 ~600 -1 =0")

			late.Exec("COMMIT")
			f.Sync("t incremental +0 ~0 -1 =0")
			f.Verified()
		})
	}
}
