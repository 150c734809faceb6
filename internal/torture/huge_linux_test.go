package torture_test

import (
	"flag"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/torture"
)

var hugeRows = flag.Int("rows", 30_000, "the rows of the huge transaction; a third as many records share one lookup row")

func numbers(last int) string {
	return fmt.Sprintf("(WITH RECURSIVE s (g) AS (SELECT 1 UNION ALL SELECT g + 1 FROM s WHERE g < %d) SELECT g FROM s) s", last)
}

func syncAndWeigh(t *testing.T, f *enginetest.Fixture) {
	t.Helper()
	state := torture.Finish(t, f.Path, "sync").ProcessState
	t.Logf("peak memory %d MB, CPU time %s", state.SysUsage().(*syscall.Rusage).Maxrss>>10, (state.UserTime() + state.SystemTime()).Round(time.Millisecond))
}

func TestHugeTransaction(t *testing.T) {
	eachEngine(t, func(t *testing.T, f *enginetest.Fixture) {
		f.Source.Exec("CREATE TABLE bulk1 (id int PRIMARY KEY, s text)")
		f.Start("tables: [bulk1]")
		f.Source.Exec(fmt.Sprintf("INSERT INTO bulk1 SELECT g, '%0200d' FROM %s", 0, numbers(*hugeRows)))

		killed := torture.Start(t, f.Path, "sync")
		time.Sleep(time.Duration(*hugeRows) * 2 * time.Microsecond)
		killed.Kill()
		if held := f.Target.Values("SELECT count(*) FROM bulk1")[0][0].Int(); held != 0 && held != int64(*hugeRows) {
			t.Fatalf("the target holds %d rows of the transaction's %d", held, *hugeRows)
		}
		syncAndWeigh(t, f)
		f.Same("SELECT count(*), sum(id), sum(length(s)) FROM bulk1")
	})
}

func TestHugeFanOut(t *testing.T) {
	eachEngine(t, func(t *testing.T, f *enginetest.Fixture) {
		f.Source.Exec("CREATE TABLE unit (id int PRIMARY KEY, name text)", "INSERT INTO unit VALUES (1, 'each')",
			"CREATE TABLE item (id int PRIMARY KEY, unit int)", "INSERT INTO item SELECT g, 1 FROM "+numbers(*hugeRows/3))
		f.Configure("entities: {item: {table: item, lookups: {u: {table: unit, on: {id: unit}, fields: [name]}}}}")
		torture.Finish(t, f.Path, "sync", "--enable")
		f.Source.Exec("UPDATE unit SET name = 'piece'")
		syncAndWeigh(t, f)
		f.Target.Holds("SELECT name, count(*) FROM item GROUP BY name", fmt.Sprint("piece|", *hugeRows/3))
	})
}
