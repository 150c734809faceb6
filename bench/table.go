//go:build linux

package main

import (
	"fmt"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

// The main table, t, has six columns.
const (
	columns     = "id bigint NOT NULL, n integer, name text, amount numeric(12,2), at timestamptz, paid boolean"
	createTable = "CREATE TABLE t (" + columns + ", PRIMARY KEY (id))"
	plainTable  = "tables: [t]"
)

func insertRows(first, last int) string {
	return fmt.Sprintf(`INSERT INTO t SELECT g, 0, 'name ' || md5(g::text), g %% 100000 / 100.0,
  timestamptz '2025-01-01' + g * interval '1 second', g %% 2 = 0 FROM generate_series(%d, %d) g`, first, last)
}

// filled returns a source database in which t has rows.
func (l *lab) filled(rows int) *enginetest.DB {
	db := l.database(l.source)
	db.Exec("CREATE TABLE t ("+columns+")", insertRows(1, rows), "ALTER TABLE t ADD PRIMARY KEY (id)", "VACUUM (FREEZE, ANALYZE) t")
	return db
}

// update changes count rows of t, ten to a transaction, scattered over its first rows.
func update(db *enginetest.DB, count, among int) {
	db.Exec("SET synchronous_commit = off", fmt.Sprintf(`DO $$ BEGIN FOR i IN 0 .. %d LOOP
  UPDATE t SET n = n + 1 WHERE id = ANY (ARRAY(SELECT (i::bigint * 10 + j) * 7919 %% %d + 1 FROM generate_series(0, 9) j));
  COMMIT;
END LOOP; END $$`, count/10-1, among), "RESET synchronous_commit")
}

// mark changes a row of t, and returns a query that finds it in a copy.
func mark(db *enginetest.DB) (query string) {
	name := testserver.Name()
	db.Exec("UPDATE t SET name = '" + name + "' WHERE id = 1")
	return "SELECT FROM t WHERE id = 1 AND name = '" + name + "'"
}

// same ends the run unless t is the same in two PostgreSQL databases.
func same(source, target *enginetest.DB) {
	const digest = "SELECT count(*), sum(hash_record_extended(t, 0)) FROM t"
	target.Holds(digest, source.Rows(digest)...)
}
