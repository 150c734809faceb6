package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

func TestAKeptPlanSeesEachChangeOfTheCatalog(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		engine enginetest.Engine
		kept   string
	}{"directly": {enginetest.Postgres, "2"}, "behind a pooler": {pooled(1), "0"}} {
		t.Run(name, func(t *testing.T) {
			db := enginetest.NewDB(t, c.engine)
			db.Exec("CREATE TABLE t ()")
			for columns := 1; columns <= 20; columns++ {
				db.Exec(fmt.Sprintf("ALTER TABLE t ADD COLUMN c%d int", columns))
				catalog, err := db.Database.Catalog(t.Context(), db.Conn, nil)
				enginetest.Must(t, err)
				enginetest.Equal(t, "columns", len(catalog.Tables[0].Columns), columns)
			}
			db.Holds("SELECT count(*) FROM pg_prepared_statements", c.kept)
		})
	}
}

// counter reads a number without ending the transaction.
func counter(t *testing.T, db *enginetest.DB, query string) int64 {
	t.Helper()
	value, err := engine.Scalar(t.Context(), db.Conn, query)
	enginetest.Must(t, err)
	return value.Int()
}

func TestAKeptPlanDoesNotOutliveATablesGrowth(t *testing.T) {
	t.Parallel()
	db := enginetest.NewDB(t, enginetest.Postgres)
	db.Exec("CREATE TABLE cuts (version int PRIMARY KEY) WITH (autovacuum_enabled = off)", "INSERT INTO cuts VALUES (1)", "ANALYZE cuts")
	db.Begin()
	// scans repeats a step, and counts the times that it read the whole table.
	scans := func(times int) int64 {
		const count = "SELECT pg_stat_get_xact_numscans('cuts'::regclass)"
		before := counter(t, db, count)
		step := engine.Step{SQL: "SELECT 1 FROM cuts WHERE version = 1", Visit: func(change.Row) error { return nil }}
		for range times {
			enginetest.Must(t, engine.Pipeline(t.Context(), db.Conn, step))
		}
		return counter(t, db, count) - before
	}
	scans(9990)
	db.Exec("INSERT INTO cuts SELECT generate_series(2, 20000)")
	enginetest.Equal(t, "scans by the plan for one row", scans(5), 5)
	scans(5)
	enginetest.Equal(t, "scans after planning again", scans(5), 0)
}

func TestAPipelineReportsItsFirstError(t *testing.T) {
	t.Parallel()
	db := enginetest.NewDB(t, enginetest.Postgres)
	db.Exec("CREATE TABLE free (n int)", "CREATE TABLE held (n int)")
	var visited []string
	query := func(sql string, err error) engine.Step {
		return engine.Step{SQL: sql, Visit: func(row change.Row) error {
			visited = append(visited, row[0].String())
			return err
		}}
	}
	refusal := errors.New("a later format")
	err := engine.Pipeline(t.Context(), db.Conn,
		query("SELECT 1", nil), query("SELECT 0 WHERE false", nil), query("SELECT 2", refusal), query("SELECT 3", nil), query("SELECT missing", nil))
	enginetest.Equal(t, "the visitor's error comes first", errors.Is(err, refusal), true)
	enginetest.Equal(t, "visited", strings.Join(visited, " "), "1 2")

	holder := db.Another()
	holder.Begin()
	holder.Exec("LOCK TABLE held")
	db.Begin()
	err = engine.Pipeline(t.Context(), db.Conn, engine.Step{SQL: "SET LOCAL lock_timeout = 10"},
		query(`SELECT n FROM "free"`, nil), query(`SELECT n FROM "held"`, nil), query(`SELECT n FROM "free"`, nil))
	if locked, is := errors.AsType[*change.LockError](err); !is || !strings.Contains(locked.Lock, `table "held"`) {
		t.Errorf("got %v, want a wait for the table held", err)
	}
}
