package postgres_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

// Each change alters what an entity reads without writing a row of its table.
func TestValuesThatChangeWithoutAWrite(t *testing.T) {
	for name, c := range map[string]struct{ declared, value, alter string }{
		"an enum's label":            {"mood", "'calm'", "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'"},
		"a label in an array":        {"mood[]", "'{calm}'", "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'"},
		"a label under a domain":     {"temper", "'calm'", "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'"},
		"an added attribute":         {"pair", "ROW(1, 2)", "ALTER TYPE pair ADD ATTRIBUTE c int"},
		"an attribute in an array":   {"pair[]", "ARRAY[ROW(1, 2)::pair]", "ALTER TYPE pair DROP ATTRIBUTE a"},
		"digits cut and given back":  {"numeric(5,2)", "1.25", "ALTER TABLE t ALTER v TYPE numeric(5,0); ALTER TABLE t ALTER v TYPE numeric(5,2)"},
		"a column added once more":   {"int", "1", "ALTER TABLE t DROP v; ALTER TABLE t ADD v int DEFAULT 2"},
		"a TRUNCATE in a later step": {"int", "1", "BEGIN; UPDATE t SET v = 2; TRUNCATE t; INSERT INTO t VALUES (2, 3); COMMIT"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
			f.Source.Exec("CREATE TYPE mood AS ENUM ('calm')", "CREATE DOMAIN temper AS mood", "CREATE TYPE pair AS (a int, b int)",
				"CREATE TABLE t (id int PRIMARY KEY, v "+c.declared+")", "INSERT INTO t VALUES (1, "+c.value+")")
			f.Start("tables: [t]")
			f.Source.Exec(strings.Split(c.alter, "; ")...)
			f.Modes("t resync")
			f.Verified()
		})
	}
}

func TestReplacedView(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1)", "CREATE VIEW v AS SELECT id, n FROM t")
	f.Start("entities: {v: {table: v, key: id, watch: {t: {on: id}}}}")
	f.Source.Exec("CREATE OR REPLACE VIEW v AS SELECT id, n + 1 AS n FROM t")
	f.Sync("v resync +0 ~1 -0 =0")
}

func TestRowSecurityIsNeverAPartialCopy(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	enginetest.Stock(f)
	reader := testserver.Name()
	f.Source.Exec("CREATE ROLE "+reader, "GRANT USAGE ON SCHEMA tidemark TO "+reader, "GRANT ALL ON ALL TABLES IN SCHEMA public, tidemark TO "+reader,
		"ALTER TABLE stock ENABLE ROW LEVEL SECURITY", "UPDATE stock SET n = 1")
	defer f.Source.Exec("DROP OWNED BY "+reader, "DROP ROLE "+reader)
	separator := map[bool]string{true: "&", false: "?"}[strings.Contains(f.Source.Address, "?")]
	f.Source.Address += separator + "role=" + reader
	f.Configure("tables: [stock, calm]")
	_ = f.SyncFails("stock", "row-level security")
	f.Target.Holds("SELECT * FROM stock", "1|0", "2|0", "3|0")
}

func TestDroppingTheSchemaFailsNoWrite(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	enginetest.Stock(f)
	f.Source.Exec("UPDATE stock SET n = 1", "DROP SCHEMA tidemark CASCADE", "UPDATE stock SET n = 2")
	_ = f.SyncFails("not enabled")
	f.Enable()
	_ = f.SyncFails("different source")
	f.Resync()
	f.Same("SELECT * FROM stock")
}
