package postgres_test

import (
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

func TestTarget(t *testing.T) {
	enginetest.RunCases(t, enginetest.Postgres, enginetest.Postgres, []enginetest.Case{
		{Name: "generated and identity columns", Run: generatedColumns},
		{Name: "widened types widen", Run: widenedTypes},
		{Name: "keys that the target takes for equal are never merged", Run: foldedKeys},
		{Name: "a changed primary key", Run: changedKey},
	})
}

func TestVerifyAcrossEngines(t *testing.T) {
	t.Run("to sqlite", func(t *testing.T) { enginetest.RunVerifyCases(t, enginetest.Postgres, enginetest.SQLite) })
	t.Run("from sqlite", func(t *testing.T) { enginetest.RunVerifyCases(t, enginetest.SQLite, enginetest.Postgres) })
}

func TestAPageOfKeysReadsOnlyItsOwnRowsOfTheTarget(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), enginetest.NewDB(t, enginetest.Postgres)
	db.Exec("CREATE TABLE big AS SELECT id, 0 AS n, repeat('x', 60) AS name FROM generate_series(1, 400000) id",
		"ALTER TABLE big ADD PRIMARY KEY (id)", "ANALYZE big")
	db.Begin()
	stage, err := db.Database.Stage(ctx, db.Conn, "stage", "t.id, t.n", "big t", nil)
	enginetest.Must(t, err)
	db.Exec("INSERT INTO " + stage + " SELECT id, 1 FROM generate_series(120001, 125000) id")
	enginetest.Must(t, db.Database.Ready(ctx, db.Conn, stage, []string{"id"}))
	const count = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'big'"
	before := counter(t, db, count)
	db.Exec("UPDATE big t SET n = s.n FROM " + stage + " s WHERE t.id = s.id")
	if read := counter(t, db, count) - before; read < 5000 || read > 6000 {
		t.Errorf("updating 5000 rows read %d", read)
	}
}

func TestALoadedTableHasMoreThanTheSmallestSample(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Source.Exec("CREATE TABLE lines (header int, line int, PRIMARY KEY (header, line))",
		"INSERT INTO lines SELECT g / 3, g % 3 FROM generate_series(0, 2999) g")
	f.Start("tables: [lines]")
	// The sample holds every row, so the count of headers is exact.
	f.Target.Holds("SELECT round(n_distinct * -3000), cardinality(histogram_bounds::text::int[]) FROM pg_stats WHERE attname = 'header'", "1000|11")
}

func generatedColumns(_ *testing.T, f *enginetest.Fixture) {
	const create = "CREATE TABLE calc (k int PRIMARY KEY, s int GENERATED ALWAYS AS IDENTITY, n int, d int GENERATED ALWAYS AS (n * 2) STORED)"
	f.Source.Exec(create, "INSERT INTO calc (k, n) VALUES (1, 2)")
	f.Target.Exec(create)
	f.Start("tables: [calc]")
	f.Source.Exec("UPDATE calc SET n = 4")
	f.Sync()
	f.Target.Holds("SELECT * FROM calc", "1|1|4|8")
	f.Source.Exec("UPDATE calc SET s = DEFAULT")
	f.Sync()
	f.Target.Holds("SELECT * FROM calc", "1|2|4|8")
}

func widenedTypes(_ *testing.T, f *enginetest.Fixture) {
	f.Source.Exec("CREATE TABLE w (id int PRIMARY KEY, s varchar(3), d numeric(5,1), at timestamp(0), k int)", "INSERT INTO w VALUES (1, 'a', 1.5, '2024-01-01', 1)")
	f.Start("tables: [w]")
	f.Source.Exec("ALTER TABLE w ALTER id TYPE bigint, ALTER s TYPE varchar(9), ALTER d TYPE numeric(9,3), ALTER at TYPE timestamp(6), ALTER k TYPE text",
		"INSERT INTO w VALUES (3000000000, 'abcdefghi', 123456.789, '2024-01-01 00:00:00.000001', 'x')")
	f.Enable()
	f.Sync()
	f.Same("SELECT * FROM w")
	f.Same("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'w'::regclass AND attnum > 0")
}

func foldedKeys(t *testing.T, f *enginetest.Fixture) {
	f.Source.Exec("CREATE TABLE cc (k varchar(5) PRIMARY KEY, n int)", "INSERT INTO cc VALUES ('ab', 1)")
	f.Target = enginetest.NewDB(t, enginetest.SQLite)
	f.Target.Exec("CREATE TABLE cc (k TEXT COLLATE NOCASE PRIMARY KEY, n INTEGER)")
	f.Start("tables: [cc]")
	f.Source.Exec("UPDATE cc SET k = 'aB'")
	f.Sync()
	f.Target.Holds("SELECT * FROM cc", "aB|1")
	f.Source.Exec("INSERT INTO cc VALUES ('AB', 2), ('ab ', 3)")
	_ = f.SyncFails(`table "cc"`, "UNIQUE")
	f.Target.Holds("SELECT * FROM cc", "aB|1")
	f.Target.Exec("DROP TABLE cc")
	f.Sync()
	f.Target.Holds("SELECT * FROM cc", "aB|1", "AB|2", "ab |3")
}

func changedKey(_ *testing.T, f *enginetest.Fixture) {
	enginetest.Stock(f)
	f.Source.Exec("ALTER TABLE stock DROP CONSTRAINT stock_pkey, ADD PRIMARY KEY (id, n)", "INSERT INTO stock VALUES (1, 1)")
	f.Enable()
	_ = f.SyncFails("stock_pkey", "is (id), and the entity's is (id, n)", "drop the table")
	f.Target.Exec("DROP TABLE stock")
	f.Sync()
	f.Same("SELECT * FROM stock")
}
