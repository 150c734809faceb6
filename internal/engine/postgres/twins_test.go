package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

var shop = []string{
	"CREATE TABLE item (id serial PRIMARY KEY, code text UNIQUE, n int CHECK (n >= 0))",
	"CREATE TABLE line (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, item int REFERENCES item ON DELETE CASCADE ON UPDATE CASCADE)",
	"INSERT INTO item (code, n) VALUES ('a', 0), ('b', 0), ('c', 0)",
	"INSERT INTO line (item) VALUES (1), (2)",
}

func TestTwins(t *testing.T) {
	for name, work := range map[string]func(*testing.T, *enginetest.Twins){
		"upserts and MERGE": upserts, "writes in a CTE, a view and a rule": indirectWrites, "cascades": cascades, "COPY": bulkLoads,
		"TRUNCATE": truncation, "savepoints": rolledBack, "prepared transactions": prepared, "explicit locks": explicitLocks,
		"each isolation level": isolationLevels, "a writer with no other grants": bareWriter, "maintenance": maintenance,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			work(t, enginetest.NewTwins(t, enginetest.Postgres, shop...))
		})
		t.Run(name+", from the log", func(t *testing.T) {
			t.Parallel()
			work(t, enginetest.NewTwins(t, enginetest.PostgresLog, shop...))
		})
	}
}

func upserts(_ *testing.T, w *enginetest.Twins) {
	w.Exec("INSERT INTO item (code, n) VALUES ('a', 1), ('d', 1) ON CONFLICT (code) DO UPDATE SET n = excluded.n RETURNING id, xmax = 0",
		"INSERT INTO item (code, n) VALUES ('b', 1) ON CONFLICT DO NOTHING",
		"INSERT INTO item (code, n) VALUES ('b', 1) ON CONFLICT (code) DO UPDATE SET n = 9 WHERE false",
		"UPDATE item SET n = n", "SELECT lastval(), currval('item_id_seq')")
	w.Fails("INSERT INTO item (code, n) VALUES ('e', 1), ('f', -1)", "check constraint")
	w.Settle("item update 1", "item insert 5")
	if w.Try("SELECT current_setting('server_version_num')::int >= 150000").Rows[0] == "t" {
		w.Exec(`MERGE INTO item USING (VALUES ('b', 2), ('c', NULL), ('g', 3)) v (code, n) ON item.code = v.code
WHEN MATCHED AND v.n IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET n = v.n
WHEN NOT MATCHED THEN INSERT (code, n) VALUES (v.code, v.n)`, "SELECT lastval()")
		w.Settle()
	}
}

func indirectWrites(_ *testing.T, w *enginetest.Twins) {
	w.Exec(`WITH gone AS (DELETE FROM item WHERE id = 3 RETURNING code), made AS (INSERT INTO item (code) SELECT code || '2' FROM gone RETURNING id)
INSERT INTO line (item) SELECT id FROM made RETURNING *`, "SELECT lastval()",
		"CREATE VIEW few AS SELECT * FROM item WHERE id = 1", "UPDATE few SET n = 1 FROM line WHERE line.item = few.id",
		"CREATE RULE keep AS ON DELETE TO item DO INSTEAD UPDATE item SET n = 99 WHERE id = OLD.id", "DELETE FROM item WHERE id = 2",
		"BEGIN", "DECLARE c CURSOR FOR SELECT * FROM line WHERE id = 1 FOR UPDATE", "FETCH c", "DELETE FROM line WHERE CURRENT OF c", "COMMIT")
	w.Settle()
}

func cascades(_ *testing.T, w *enginetest.Twins) {
	w.Exec("DELETE FROM item WHERE id = 1", "UPDATE item SET id = 20 WHERE id = 2")
	w.Settle("item delete 1", "item rename 2>20", "line delete 1", "line update 2")
}

func bulkLoads(t *testing.T, w *enginetest.Twins) {
	for _, rows := range []string{"d\t1\ne\t\\N\n", "f\t1\na\t1\n"} {
		w.Both(func(db *enginetest.DB) string {
			conn, err := pgconn.Connect(t.Context(), db.Address)
			enginetest.Must(t, err)
			defer conn.Close(t.Context())
			return fmt.Sprint(conn.CopyFrom(t.Context(), strings.NewReader(rows), "COPY item (code, n) FROM STDIN"))
		})
	}
	w.Settle("item insert 4", "item insert 5")
}

func truncation(t *testing.T, w *enginetest.Twins) {
	w.Fails("TRUNCATE item", "foreign key")
	w.Exec("BEGIN", "TRUNCATE item CASCADE", "ROLLBACK")
	w.Settle()
	w.Exec("BEGIN ISOLATION LEVEL SERIALIZABLE", "INSERT INTO item (code) VALUES ('d')", "TRUNCATE item RESTART IDENTITY CASCADE",
		"TRUNCATE line", "INSERT INTO item (code) VALUES ('e') RETURNING id", "COMMIT", "SELECT lastval()")
	if w.Source.Engine.Unaudited {
		w.Sync("item resync +0 ~1 -2 =0", "line resync +0 ~0 -2 =0")
		return
	}
	w.Configure("tables: {item: {columns: true, history: true}, line: {columns: true, history: true}}")
	w.Sync("item resync +0 ~1 -2 =0", "line resync +0 ~0 -2 =0")
	enginetest.Mentions(t, fmt.Errorf("%s", w.Command("history", "line")), "truncated")
}

func rolledBack(_ *testing.T, w *enginetest.Twins) {
	w.Exec("BEGIN", "UPDATE item SET n = 1 WHERE id = 1", "SAVEPOINT s", "DELETE FROM item")
	w.Fails("INSERT INTO line (item) VALUES (9)", "foreign key")
	w.Exec("ROLLBACK TO s", "DO $$ BEGIN UPDATE item SET n = 5 WHERE id = 2; PERFORM 1 / 0; EXCEPTION WHEN others THEN RAISE NOTICE 'undone'; END $$",
		"UPDATE item SET n = 1 WHERE id = 3", "COMMIT")
	w.Settle("item update 1", "item update 3")
}

func prepared(t *testing.T, w *enginetest.Twins) {
	if w.Try("SHOW max_prepared_transactions").Rows[0] == "0" {
		testserver.Unavailable(t, "the server needs max_prepared_transactions of 4 or more")
	}
	// A prepared transaction's name is unique in the whole server.
	named := func(statement, name string) {
		w.Both(func(db *enginetest.DB) string {
			runScript(t, db, fmt.Sprintf("%s '%s%s'", statement, db.Rows("SELECT current_database()")[0], name))
			return ""
		})
	}
	named("BEGIN; UPDATE item SET n = 1 WHERE id = 1; PREPARE TRANSACTION", "kept")
	named("BEGIN; DELETE FROM item WHERE id = 2; PREPARE TRANSACTION", "undone")
	w.Exec("UPDATE item SET n = 1 WHERE id = 3")
	w.Settle("item update 3")
	w.PruneAll()
	named("COMMIT PREPARED", "kept")
	named("ROLLBACK PREPARED", "undone")
	w.Settle("item update 1")
}

func explicitLocks(_ *testing.T, w *enginetest.Twins) {
	other := w.NewSession()
	other.Exec("SET lock_timeout = '200ms'")
	w.Exec("BEGIN", "LOCK line IN EXCLUSIVE MODE", "DELETE FROM line WHERE id = 1", "SELECT * FROM item WHERE id = 1 FOR UPDATE")
	other.Exec("UPDATE item SET n = 1 WHERE id = 3", "SELECT id FROM item ORDER BY id FOR UPDATE SKIP LOCKED")
	other.Fails("UPDATE item SET n = 1 WHERE id = 1", "lock timeout")
	w.Settle("item update 3")
	w.Exec("COMMIT")
	w.Settle("line delete 1")
}

// Two writers of different rows succeed at every level, with a run and pruning between
// their statements. Two that conflict fail as they do untracked.
func isolationLevels(_ *testing.T, w *enginetest.Twins) {
	other := w.NewSession()
	for i, level := range []string{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"} {
		begin := "BEGIN ISOLATION LEVEL " + level + "; SET LOCAL enable_seqscan = off"
		w.Exec(begin, "UPDATE item SET n = n + 1 WHERE id = 1")
		other.Exec(begin, "UPDATE item SET n = n + 1 WHERE id = 2")
		w.Sync()
		w.PruneAll()
		w.Exec(fmt.Sprintf("INSERT INTO item VALUES (%d)", 10+i))
		other.Try("COMMIT")
		w.Try("COMMIT")
		w.Settle()

		w.Exec(begin, "SELECT sum(n) FROM item")
		other.Exec("UPDATE item SET n = n + 1 WHERE id = 3")
		w.Try("DELETE FROM item WHERE id = 3")
		w.Exec("ROLLBACK")
		w.Settle("item update 3")
	}
}

func bareWriter(_ *testing.T, w *enginetest.Twins) {
	clerk := testserver.Name()
	w.Source.Exec("CREATE ROLE " + clerk)
	w.Exec("GRANT INSERT, UPDATE (n), SELECT (id), DELETE ON item TO "+clerk, "GRANT USAGE ON item_id_seq TO "+clerk, "SET ROLE "+clerk,
		"INSERT INTO item (code) VALUES ('d')", "SELECT lastval()", "UPDATE item SET n = 1 WHERE id = 3", "DELETE FROM item WHERE id = 1")
	w.Fails("UPDATE item SET code = 'z'", "permission denied")
	w.Settle()
	w.Exec("RESET ROLE", "DROP OWNED BY "+clerk)
	w.Source.Exec("DROP ROLE " + clerk)
}

func maintenance(t *testing.T, w *enginetest.Twins) {
	w.Exec("UPDATE item SET n = n + 1 WHERE id = 3")
	// The catalogs that all databases share are left out, as other tests would wait to connect.
	w.Both(func(db *enginetest.DB) string {
		tables := db.Rows("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relpersistence = 'p' AND NOT relisshared")
		runScript(t, db, "VACUUM FULL "+strings.Join(tables, ", "))
		return ""
	})
	w.Settle("item update 3")
	for _, command := range []string{"VACUUM FULL item", "VACUUM (FREEZE, ANALYZE)", "CLUSTER item USING item_pkey", "REINDEX TABLE CONCURRENTLY item"} {
		w.Exec("UPDATE item SET n = n + 1 WHERE id = 1", command, "UPDATE item SET n = n + 1 WHERE id = 2")
		w.Settle("item update 1", "item update 2")
	}
}

func TestTwinsWithPartitions(t *testing.T) {
	t.Parallel()
	w := enginetest.UntrackedTwins(t, enginetest.Postgres, "CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id)",
		"CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
		"CREATE TABLE high (n int, id int NOT NULL)", "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
		"INSERT INTO t VALUES (1, 0), (2, 0)")
	w.Track("t")
	w.Exec("UPDATE t SET id = 11 WHERE id = 1 RETURNING tableoid::regclass", "INSERT INTO high (id, n) VALUES (12, 5)", "UPDATE low SET id = 3")
	w.Fails("UPDATE t SET id = 99", "no partition")
	w.Settle("t delete 1", "t insert 11", "t insert 12", "t rename 2>3")
}

func TestTwinsWithEachKindOfKey(t *testing.T) {
	for name, c := range map[string]struct{ declared, first, second string }{
		"a domain":                     {"positive", "1", "2"},
		"an enum":                      {"mood", "'calm'", "'wild'"},
		"a domain over an enum":        {"temper", "'calm'", "'wild'"},
		"a composite":                  {"stay", "('2024-02-03', 1)", "('2024-03-02', 1)"},
		"a range":                      {"daterange", "'[2024-02-03,)'", "'empty'"},
		"an array":                     {"int[]", "'{1,NULL}'", "'{}'"},
		"a nondeterministic collation": {"text COLLATE caseless", "'a'", "'A'"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := enginetest.NewTwins(t, enginetest.Postgres, "CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0)",
				"CREATE TYPE mood AS ENUM ('calm', 'wild')", "CREATE DOMAIN temper AS mood", "CREATE TYPE stay AS (day date, n int)",
				"CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
				"CREATE TABLE t (id "+c.declared+" PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED)")
			w.Exec("SET DateStyle = 'SQL, DMY'")
			for _, write := range []string{"INSERT INTO t VALUES (" + c.first + ", 1)", "UPDATE t SET n = 2", "UPDATE t SET id = " + c.second, "DELETE FROM t"} {
				w.Exec(write)
				w.Settle()
			}
		})
	}
}
