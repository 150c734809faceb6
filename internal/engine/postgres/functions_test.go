package postgres_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/testserver"
)

// ask runs a query in the connection's transaction, or in one of its own that commits.
func ask(db *enginetest.DB, query string, args ...any) ([]string, error) {
	rows, err := engine.Rows(context.Background(), db.Conn, fmt.Sprintf(query, args...))
	return change.Map(rows, enginetest.Line), err
}

func answers(db *enginetest.DB, query string, want ...string) {
	db.T.Helper()
	got, err := ask(db, "%s", query)
	enginetest.Must(db.T, err)
	enginetest.Equal(db.T, query, got, append([]string{}, want...))
}

func sqlVersion(db *enginetest.DB) change.Version {
	db.T.Helper()
	version, err := engine.Scalar(context.Background(), db.Conn, "SELECT tidemark.current_version()")
	enginetest.Must(db.T, err)
	return change.Version(version.Int())
}

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return fmt.Sprint(err)
}

// sameChanges asks the function first, and then the command.
func sameChanges(f *enginetest.Fixture, table string, since change.Version, until *change.Version) int {
	f.T.Helper()
	limit := "NULL"
	if until != nil {
		limit = fmt.Sprint(*until)
	}
	got, sqlErr := ask(f.Source, "SELECT to_jsonb(c)::text FROM tidemark.changes('%s', %d, %s) c", table, since, limit)
	changes, err := f.Changes(table, source.NetQuery{Since: &since, Until: until})
	if gap, isGap := errors.AsType[*change.Gap](err); isGap {
		enginetest.Mentions(f.T, sqlErr, gap.Cause)
		enginetest.Equal(f.T, "SQLSTATE", sqlState(sqlErr), "TM001")
		return -1
	}
	enginetest.Must(f.T, errors.Join(err, sqlErr))
	encoded, err := json.Marshal(append([]source.NetChange{}, changes...))
	enginetest.Must(f.T, err)
	want, err := ask(f.Source, "SELECT jsonb_array_elements(%s::jsonb)::text", f.Source.Database.Literal(string(encoded)))
	enginetest.Must(f.T, err)
	enginetest.Equal(f.T, fmt.Sprintf("changes of %s from %d to %s", table, since, limit), got, want)
	return len(got)
}

func TestFunctionsGiveWhatTheCommandGives(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Source.Exec("CREATE TABLE emp (id int PRIMARY KEY, name text, pay numeric)")
	f.Configure("tables: {emp: {columns: true}}")
	f.Enable()
	random := rand.New(rand.NewPCG(1, 2))
	versions := []change.Version{sqlVersion(f.Source)}
	late := f.Source.Another()
	for round := range 12 {
		late.Begin()
		late.Exec(fmt.Sprintf("INSERT INTO emp VALUES (%d)", 100+round))
		for range 6 {
			f.Source.Exec(fmt.Sprintf([]string{
				"INSERT INTO emp VALUES (%d, 'a', %d) ON CONFLICT DO NOTHING",
				"INSERT INTO emp VALUES (%d, 'b', %d) ON CONFLICT (id) DO UPDATE SET name = emp.name || 'b'",
				"UPDATE emp SET pay = %[2]d WHERE id = %[1]d",
				"UPDATE emp SET id = %[2]d WHERE id = %[1]d AND NOT EXISTS (SELECT FROM emp WHERE id = %[2]d)",
				"DELETE FROM emp WHERE id = %d AND %d > 2",
			}[random.IntN(5)], random.IntN(6), random.IntN(6)))
		}
		if round%3 == 0 {
			versions = append(versions, f.Version())
		} else {
			versions = append(versions, sqlVersion(f.Source))
		}
		late.Commit()
	}
	for i, since := range versions {
		enginetest.Equal(t, "there are changes", sameChanges(f, "emp", since, &versions[min(i+2, len(versions)-1)]) > 0, i < len(versions)-1)
		enginetest.Equal(t, "the late commit is there", sameChanges(f, "emp", since, nil) > 0, true)
	}
	enginetest.Equal(t, "version", sqlVersion(f.Source), f.Version())
	enginetest.Equal(t, "above the latest", sameChanges(f, "emp", f.Version()+1, nil), -1)
	f.PruneAll()
	enginetest.Equal(t, "pruned", sameChanges(f, "emp", versions[3], nil), -1)
	answers(f.Source, "SELECT tidemark.min_valid_version('emp')", fmt.Sprint(f.Version()))
}

func TestFunctionsSpellEveryKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Source.Exec(extensions...)
	f.Source.Exec("CREATE TYPE mood AS ENUM ('ok')", "CREATE DOMAIN feeling AS mood",
		`CREATE TABLE odd ("it's % a ""key""`+"\u00a0"+`$1" text, b bytea, at timestamp, tz timestamptz, d date, n numeric, c char(3), u uuid,
  m feeling, p ext.ltree, w ext.citext, a int[], y bool, i interval, v int,
  PRIMARY KEY ("it's % a ""key""`+"\u00a0"+`$1", b, at, tz, d, n, c, u, m, p, w, a, y, i))`,
		"CREATE TABLE loose (code text NOT NULL, v int)", "CREATE TABLE wide (id int PRIMARY KEY, "+enginetest.Columns(200, "text")+")",
		"CREATE TABLE led (id int PRIMARY KEY) PARTITION BY HASH (id)", "CREATE TABLE led0 PARTITION OF led FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
	f.Configure("tables: {odd: , led: , loose: {key: code, columns: [v]}, wide: {columns: true, history: true}}")
	f.Enable()
	since := sqlVersion(f.Source)
	f.Source.Exec(`INSERT INTO odd VALUES ('x', '\x00ff', '2020-01-02 03:04:05.6', '2020-01-02 03:04+02', '2020-01-02', 1.50, 'a',
  gen_random_uuid(), 'ok', 'a.b', 'Ann', '{1,2}', true, '1 day')`,
		"INSERT INTO loose VALUES ('a', 1)", "INSERT INTO wide VALUES (1)", "INSERT INTO led VALUES (1)")
	middle := sqlVersion(f.Source)
	f.Source.Exec("UPDATE odd SET w = 'ANN', n = 1.5", "UPDATE loose SET v = 2", "UPDATE wide SET c2 = '', c199 = ''", "UPDATE led SET id = id")
	for table, count := range map[string]int{"odd": 2, "loose": 1, "wide": 1, "led": 1} {
		enginetest.Equal(t, table, sameChanges(f, table, since, &middle), 1)
		enginetest.Equal(t, table, sameChanges(f, table, middle, nil), count)
	}
}

// sameCut ends the test unless the function and the program make the same cut of the source as it is.
func sameCut(f *enginetest.Fixture) {
	f.T.Helper()
	const registry = "SELECT id, state::jsonb::text, changed, (SELECT max(version) FROM tidemark.cuts) FROM tidemark.tables ORDER BY id"
	f.Source.Begin()
	sqlVersion(f.Source)
	want, err := ask(f.Source, registry)
	enginetest.Must(f.T, err)
	f.Source.Conn.Rollback()
	f.Version()
	answers(f.Source, registry, want...)
}

func TestFunctionsFindEveryGap(t *testing.T) {
	for _, cause := range triggerGaps {
		t.Run(cause.Name, func(t *testing.T) {
			t.Parallel()
			f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
			enginetest.Stock(f)
			since := f.Version()
			cause.Make(f)
			_, err := ask(f.Source, "SELECT * FROM tidemark.changes('stock', %d, %[1]d)", since)
			enginetest.Equal(t, "SQLSTATE", sqlState(err), "TM001")
			sameCut(f)
			enginetest.Equal(t, "a gap", sameChanges(f, "stock", since, nil), -1)
			enginetest.Equal(t, "the other table", sameChanges(f, "calm", since, nil), 0)
		})
	}
}

func TestFunctionsCutAsTheProgramDoes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Source.Exec("CREATE TYPE mood AS ENUM ('ok')", "CREATE TABLE t (id int PRIMARY KEY, m mood, n int)",
		"CREATE TABLE led (id int PRIMARY KEY) PARTITION BY LIST (id)", "CREATE TABLE led1 PARTITION OF led FOR VALUES IN (1)")
	f.Configure("tables: [t, led]")
	f.Enable()
	for _, statement := range []string{
		"SELECT", "VACUUM FULL t", "ALTER TABLE t ADD x int", "ALTER TYPE mood ADD VALUE 'sad'", "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'",
		"ALTER TABLE t DROP n", "TRUNCATE t", "TRUNCATE t", "CREATE TABLE led2 PARTITION OF led FOR VALUES IN (2)", "TRUNCATE led1",
		"DROP TABLE led2", "ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME TO t", "DROP TABLE t",
	} {
		t.Log(statement)
		f.Source.Exec(statement)
		sameCut(f)
	}
}

func TestAnExportFollowsCutsMadeInSQL(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	enginetest.Stock(f)
	f.Source.Exec("UPDATE stock SET n = 1 WHERE id = 1", "TRUNCATE calm")
	sqlVersion(f.Source)
	f.Sync("stock incremental +0 ~1 -0 =0", "calm resync +0 ~0 -1 =0")
}

func TestFunctionsInTheCallersTransaction(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	enginetest.Stock(f)
	other := f.Source.Another()
	keys := func(since change.Version) string {
		return fmt.Sprintf("SELECT key->>'id', op FROM tidemark.changes('stock', %d)", since)
	}

	// Its own writes belong to a later version, although a later transaction has committed.
	f.Source.Begin()
	f.Source.Exec("DELETE FROM stock WHERE id = 1")
	other.Exec("UPDATE stock SET n = 1 WHERE id = 2")
	since := sqlVersion(f.Source)
	f.Source.Exec("DELETE FROM stock WHERE id = 2")
	answers(f.Source, keys(since-1), "2|update")
	f.Source.Commit()
	answers(f.Source, keys(since), "1|delete", "2|delete")

	// A statement is given no change that its join cannot see, whoever cuts meanwhile.
	since = sqlVersion(f.Source)
	other.Exec("SELECT pg_advisory_lock(1)")
	joined := make(chan []string)
	go func() {
		lines, err := ask(f.Source, "SELECT c.key::text FROM (SELECT %d + length(pg_advisory_xact_lock(1)::text)) w (since), "+
			"tidemark.changes('stock', w.since) c", since)
		joined <- append(lines, sqlState(err))
	}()
	awaitSession(other, "datname = current_database() AND wait_event = 'advisory'")
	other.Exec("UPDATE stock SET n = 5", "SELECT tidemark.current_version()", "SELECT pg_advisory_unlock(1)")
	enginetest.Equal(t, "changes", <-joined, []string{"<nil>"})
	other.Exec("UPDATE stock SET n = 6")
	answers(f.Source, fmt.Sprintf("SELECT op FROM tidemark.changes('stock', %d, tidemark.current_version())", since), "update")

	for _, meanwhile := range [][]string{{"UPDATE stock SET n = 8", "SELECT tidemark.current_version()"}, {"TRUNCATE stock"}} {
		other.Exec("UPDATE stock SET n = 7")
		f.Source.Exec("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT")
		other.Exec(meanwhile...)
		_, err := ask(f.Source, "%s", keys(since))
		enginetest.Equal(t, "SQLSTATE", sqlState(err), "40001")
		f.Source.Conn.Rollback()
	}
}

func TestFunctionsKeepToTheCallersRights(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	enginetest.Stock(f)
	role := testserver.Name()
	f.Source.Exec("CREATE ROLE "+role, "GRANT USAGE ON SCHEMA tidemark TO "+role, "GRANT SELECT (id) ON stock TO "+role,
		"DELETE FROM stock WHERE id = 1")
	reader := f.Source.Another()
	reader.Exec("SET ROLE " + role)
	const keys = "SELECT key->>'id' FROM tidemark.changes('stock', NULL)"
	refused := func(query, why string) {
		t.Helper()
		_, err := ask(reader, "%s", query)
		enginetest.Mentions(t, err, why)
	}
	refused(keys, "permission denied for table public.stock")
	refused("SELECT tidemark.min_valid_version('stock')", "permission denied for table")
	refused("SELECT tidemark.net_changes('stock', 1, 1, 1)", "permission denied for function")
	f.Source.Exec("GRANT SELECT ON stock TO " + role)
	answers(reader, keys, "1")
	f.Source.Exec("ALTER TABLE stock ENABLE ROW LEVEL SECURITY")
	refused(keys, "row-level security applies")
	f.Source.Exec("ALTER ROLE " + role + " BYPASSRLS")
	answers(reader, keys, "1")

	// The right to use the schema lets it name a trigger's function, but not write to the log.
	reader.Exec("CREATE TEMP TABLE own (id int, n int)",
		"CREATE TRIGGER own AFTER INSERT ON own FOR EACH ROW EXECUTE FUNCTION tidemark.capture_1()", "INSERT INTO own VALUES (9, 9)")
	answers(reader, keys, "1")
}

func TestEnableInstallsTheFunctionsOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	enginetest.Stock(f)
	since := f.Version()
	f.Source.Exec("UPDATE stock SET n = 1 WHERE id = 1", "CREATE VIEW recent AS SELECT op FROM tidemark.changes('stock', NULL)",
		"COMMENT ON FUNCTION tidemark.current_version IS 'of another release'")
	f.Enable()
	answers(f.Source, "SELECT * FROM recent", "update")
	f.Source.Exec("DROP FUNCTION tidemark.current_version")
	f.Enable()
	enginetest.Equal(t, "changes", sameChanges(f, "stock", since, nil), 1)
	script, err := f.Project().EnableScript(t.Context(), "")
	enginetest.Must(t, err)
	enginetest.Equal(t, "the script creates a function", strings.Contains(script, "FUNCTION"), false)
}

func TestTheManualsSyncLoop(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/guides/sync-in-sql.md")
	enginetest.Must(t, err)
	f := newFixture(t)
	f.Source.Exec("CREATE TABLE orders (id int PRIMARY KEY, n int)", "INSERT INTO orders VALUES (1, 0), (2, 0), (3, 0)")
	f.Configure("tables: [orders]")
	script, err := f.Project().EnableScript(t.Context(), "")
	enginetest.Must(t, err)
	restore(t, script+string(regexp.MustCompile("(?s)```sql loop.sql\\s(.*?)```").FindSubmatch(page)[1]), f.Source.Address)

	late := f.Source.Another()
	call := func(statements ...string) {
		t.Helper()
		f.Source.Exec(statements...)
		restore(t, "CALL sync_orders()", f.Source.Address)
		f.Source.Holds("SELECT * FROM orders_copy", f.Source.Rows("SELECT * FROM orders")...)
	}
	call()
	const untouched = "SELECT xmin::text FROM orders_copy WHERE id = 3"
	loaded := f.Source.Rows(untouched)
	late.Begin()
	late.Exec("UPDATE orders SET n = 1 WHERE id = 1")
	call("UPDATE orders SET id = 4 WHERE id = 2", "INSERT INTO orders VALUES (5, 0)")
	late.Commit()
	call()
	call("DELETE FROM orders WHERE id = 5")
	f.Source.Holds(untouched, loaded...)
	call("TRUNCATE orders", "INSERT INTO orders VALUES (6, 0)")
	call("UPDATE orders SET n = 2")
}
