package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/capture"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/job"
	"github.com/tidemark/tidemark/internal/testserver"
)

func TestApplication(t *testing.T) {
	runCases(t, []enginetest.Case{
		{Name: "a replica's writes are logged", Run: replicaRole},
		{Name: "the writer needs no rights on the log", Run: writerWithoutRights},
		{Name: "no value or type chokes the trigger", Run: awkwardValues},
		{Name: "RETURNING and lastval are the application's own", Run: lastValue},
		{Name: "similar names and a user's trigger stay apart", Run: similarNames},
		{Name: "a publication of all tables", Run: publication},
		{Name: "a renamed column", Run: renamedColumn},
		{Name: "a writer's snapshot is older than the ALTER", Run: alterUnderSnapshot},
		{Name: "serializable writers do not conflict over the log", Run: serializableWriters},
		{Name: "savepoints and slow commits", Run: savepoints},
		{Name: "time zones differ between load and changes", Run: timeZones},
	}...)
}

func replicaRole(_ *testing.T, f *enginetest.Fixture) {
	enginetest.Stock(f)
	f.Source.Exec("SET session_replication_role = replica", "INSERT INTO stock VALUES (4, 0)", "RESET session_replication_role")
	f.Sync("stock incremental +1 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
}

func writerWithoutRights(t *testing.T, f *enginetest.Fixture) {
	enginetest.Stock(f)
	clerk := testserver.Name()
	f.Source.Exec("CREATE ROLE "+clerk, "GRANT INSERT ON stock TO "+clerk)
	defer f.Source.Exec("DROP OWNED BY "+clerk, "DROP ROLE "+clerk)
	writer := f.Source.Another()
	writer.Exec("SET ROLE "+clerk, "SET search_path = ''", "INSERT INTO public.stock VALUES (4, 0)")
	f.Sync("stock incremental +1 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
	_, err := writer.Conn.Exec(t.Context(), "DELETE FROM tidemark.log_1")
	enginetest.Mentions(t, err, "permission denied")
}

func awkwardValues(_ *testing.T, f *enginetest.Fixture) {
	f.Source.Exec("CREATE TABLE site (id int PRIMARY KEY, j json, p point, t text)", "INSERT INTO site VALUES (1, '{}', '(0,0)', NULL)")
	for i, configuration := range []string{"entities: {site: {table: site, fields: [t]}}", "tables: {site: {columns: true}}"} {
		f.Start(configuration)
		f.Source.Exec(fmt.Sprintf("UPDATE site SET t = repeat('é', %d)", 20000+i))
		f.Sync("site incremental +0 ~1 -0 =0")
		f.Target.Holds("SELECT t FROM site", strings.Repeat("é", 20000+i))
	}
}

func lastValue(_ *testing.T, f *enginetest.Fixture) {
	f.Source.Exec("CREATE TABLE bill (id int GENERATED ALWAYS AS IDENTITY (START 500) PRIMARY KEY, n int)")
	f.Start("tables: [bill]")
	id, err := engine.Scalar(context.Background(), f.Source.Conn, "INSERT INTO bill (n) VALUES (4) RETURNING id")
	enginetest.Must(f.T, err)
	enginetest.Equal(f.T, "RETURNING", id.Int(), 500)
	f.Source.Holds("SELECT lastval(), currval('bill_id_seq')", "500|500")

	clerk, other := testserver.Name(), f.Source.Another()
	f.Source.Exec("CREATE ROLE "+clerk, "GRANT ALL ON bill, bill_id_seq TO "+clerk)
	defer f.Source.Exec("DROP OWNED BY "+clerk, "DROP ROLE "+clerk)
	other.Exec("SET ROLE "+clerk, "UPDATE bill SET n = 5", "INSERT INTO bill (n) VALUES (6), (7)")
	f.Source.Exec("UPDATE bill SET n = 8", "DELETE FROM bill WHERE id = 500")
	other.Holds("SELECT lastval()", "502")
	f.Source.Holds("SELECT lastval()", "500")
}

func similarNames(_ *testing.T, f *enginetest.Fixture) {
	f.Source.Exec("CREATE SCHEMA a_b", "CREATE SCHEMA a", "CREATE TABLE a_b.c (id int PRIMARY KEY)", "CREATE TABLE a.b_c (id int PRIMARY KEY)",
		"CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id = NEW.id * 10; RETURN NEW; END'",
		"CREATE TRIGGER _tidemark_1 BEFORE INSERT ON a_b.c FOR EACH ROW EXECUTE FUNCTION own()")
	f.Configure("tables: [a_b.c, a.b_c]")
	_, err := f.Project().Enable(context.Background())
	enginetest.Mentions(f.T, err, "_tidemark_1", "already exists")

	f.Start("tables: [a.b_c, a_b.c]")
	f.Source.Exec("INSERT INTO a_b.c VALUES (1)", "INSERT INTO a.b_c VALUES (2)")
	f.Sync()
	f.Target.Holds(`SELECT id FROM "a_b.c"`, "10")
	f.Target.Holds(`SELECT id FROM "a.b_c"`, "2")
	_, err = f.Project().Disable(context.Background(), capture.DisableOptions{All: true})
	enginetest.Must(f.T, err)
	f.Source.Holds("SELECT tgname FROM pg_trigger", "_tidemark_1")
}

func publication(t *testing.T, f *enginetest.Fixture) {
	f.Target = enginetest.NewDB(t, enginetest.Postgres)
	for _, db := range []*enginetest.DB{f.Source, f.Target} {
		db.Exec("CREATE PUBLICATION everything FOR ALL TABLES")
	}
	enginetest.Stock(f)
	for range 2 {
		f.Source.Exec("UPDATE stock SET n = n + 1")
		f.Sync("stock incremental +0 ~3 -0 =0", "calm incremental +0 ~0 -0 =0")
		enginetest.Equal(t, "rows pruned", f.PruneAll()[0].Rows, 3)
	}
}

func renamedColumn(t *testing.T, f *enginetest.Fixture) {
	f.Source.Exec("CREATE TABLE part (id int PRIMARY KEY, a int, b int)", "INSERT INTO part VALUES (1, 1, 1)")
	f.Start("tables: {part: {columns: true}}\nentities: {named: {table: part, fields: [a]}}")
	f.Source.Exec("ALTER TABLE part RENAME a TO qty", "ALTER TABLE part DROP b", "ALTER TABLE part ADD c int DEFAULT 5", "INSERT INTO part VALUES (2, 2, 6)")
	lines, err := f.TrySync(t.Context(), job.Request{})
	enginetest.Mentions(t, err, `"a"`)
	enginetest.Equal(t, "the other entity", lines, []string{"part resync +1 ~1 -0 =0"})
	f.Configure("tables: {part: {columns: true}}")
	f.Sync("part incremental +0 ~0 -0 =0")
	f.Target.Holds("SELECT id, a, b, qty, c FROM part", "1|1|1|1|5", "2|NULL|NULL|2|6")
}

func alterUnderSnapshot(_ *testing.T, f *enginetest.Fixture) {
	enginetest.Stock(f)
	writer := f.Source.Another()
	writer.Exec("UPDATE stock SET n = 1", "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
	f.Source.Exec("ALTER TABLE stock RENAME id TO code")
	writer.Exec("UPDATE stock SET n = 2", "COMMIT")
	f.Source.Exec("ALTER TABLE stock RENAME code TO id")
	f.Sync("stock resync +0 ~3 -0 =0", "calm incremental +0 ~0 -0 =0")
}

func serializableWriters(_ *testing.T, f *enginetest.Fixture) {
	enginetest.Stock(f)
	a, b := f.Source.Another(), f.Source.Another()
	a.Exec("BEGIN ISOLATION LEVEL SERIALIZABLE", "INSERT INTO stock VALUES (4, 0)")
	b.Exec("BEGIN ISOLATION LEVEL SERIALIZABLE", "INSERT INTO stock VALUES (5, 0)")
	f.Sync()
	a.Exec("INSERT INTO stock VALUES (6, 0)")
	b.Exec("INSERT INTO stock VALUES (7, 0)", "COMMIT")
	a.Exec("COMMIT")
	f.Sync("stock incremental +4 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
}

// A snapshot lists only top-level transactions, so the log must never hold a savepoint's id.
func savepoints(_ *testing.T, f *enginetest.Fixture) {
	enginetest.Stock(f)
	slow := f.Source.Another()
	slow.Exec("BEGIN", "SAVEPOINT a", "INSERT INTO stock VALUES (4, 0)", "SAVEPOINT b", "DELETE FROM stock", "ROLLBACK TO b", "RELEASE a")
	f.Source.Exec("INSERT INTO stock VALUES (5, 0)")
	f.Sync("stock incremental +1 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
	slow.Exec("COMMIT")
	f.Sync("stock incremental +1 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
}

func timeZones(t *testing.T, f *enginetest.Fixture) {
	f.Target = enginetest.NewDB(t, enginetest.Postgres)
	setDefaults(f.Source, "TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'")
	f.Source.Exec("SET TimeZone = 'Asia/Kathmandu'",
		"CREATE TABLE shift (ts timestamptz PRIMARY KEY, dt timestamp, n int)",
		"INSERT INTO shift VALUES ('2024-05-01 12:00:00.000007', '2024-05-01 12:00:00.000007', 0)")
	f.Start("tables: [shift]")
	const query = "SELECT ts::text, dt::text, n FROM shift"
	f.Target.Holds(query, "2024-05-01 06:15:00.000007+00|2024-05-01 12:00:00.000007|0")
	f.Source.Exec("SET TimeZone = 'America/Anchorage'", "SET DateStyle = 'SQL, DMY'", "UPDATE shift SET n = 1")
	f.Sync("shift incremental +0 ~1 -0 =0")
	f.Target.Holds(query, "2024-05-01 06:15:00.000007+00|2024-05-01 12:00:00.000007|1")
}

// Each ALTER is followed by every kind of write, from a connection that has
// already run the trigger, and then by a sync that must end equal to the source.
func TestNoAlterFailsAWrite(t *testing.T) {
	for _, alter := range []string{
		"ALTER TABLE t RENAME id TO code", "ALTER TABLE t RENAME up TO parent", "ALTER TABLE t RENAME s TO label",
		"ALTER TABLE t DROP s", "ALTER TABLE t DROP up", "ALTER TABLE t DROP id", "ALTER TABLE t DROP m; DROP TYPE mood",
		"ALTER TABLE t ALTER id TYPE bigint", "ALTER TABLE t ALTER id TYPE text", "ALTER TABLE t ALTER up TYPE numeric(9,2)",
		"ALTER TABLE t ALTER s TYPE json USING to_json(s)", "ALTER TABLE t ALTER s TYPE varchar(99)", `ALTER TABLE t ALTER s TYPE varchar(9) COLLATE "POSIX"`,
		"ALTER TABLE t ALTER n TYPE numeric", "ALTER TABLE t ALTER m DROP DEFAULT, ALTER m TYPE text; DROP TYPE mood", "ALTER TYPE mood RENAME TO temper",
		"ALTER TYPE mood RENAME VALUE 'calm' TO 'still'", "ALTER TYPE mood ADD VALUE 'wild' BEFORE 'calm'",
		"ALTER TABLE t DROP s; ALTER TABLE t ADD s point", "ALTER TABLE t ADD g int GENERATED ALWAYS AS (n * 2) STORED",
		"ALTER TABLE t DROP CONSTRAINT t_pkey", "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n)",
		"ALTER TABLE t SET UNLOGGED", "CREATE TABLE heir () INHERITS (t); INSERT INTO heir (n) VALUES (9)",
		"ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT * FROM u", "CREATE SCHEMA away; ALTER TABLE t SET SCHEMA away; SET search_path = away",
		"CREATE TABLE whole (LIKE t) PARTITION BY RANGE (id); ALTER TABLE whole ATTACH PARTITION t DEFAULT",
	} {
		t.Run(alter, func(t *testing.T) {
			t.Parallel()
			f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
			f.Source.Exec("CREATE TYPE mood AS ENUM ('calm')",
				"CREATE TABLE t (id serial PRIMARY KEY, up int DEFAULT 1, n int, s varchar(9), m mood DEFAULT 'calm')")
			write := func() {
				f.Source.Exec("INSERT INTO t (n) VALUES (1), (2), (3)", "UPDATE t SET n = n + 10", "DELETE FROM t WHERE n = 12")
			}
			f.Start("tables: {t: {columns: true}}\nentities: {tree: {table: t, fields: [m], children: {below: {table: t, on: {up: id}, fields: [s]}}}}")
			write()
			f.Source.Exec(strings.Split(alter, "; ")...)
			write()

			f.Configure("tables: [t]")
			_, err := f.TrySync(t.Context(), job.Request{Enable: true})
			if strings.Contains(alter, "SET SCHEMA") {
				enginetest.Mentions(t, err, `unknown table "t"`)
				return
			}
			if strings.Contains(alter, "RENAME id") || strings.Contains(alter, "DROP id") {
				enginetest.Mentions(t, err, `column "id" is gone from the entity`)
				f.Target.Exec("DROP TABLE t")
				_, err = f.TrySync(t.Context(), job.Request{})
			}
			enginetest.Must(t, err)
			f.Same("SELECT CAST(n AS int) FROM t")
			f.Verified()
		})
	}
}
