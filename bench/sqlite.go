//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

const (
	createSQLite = "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, name TEXT, amount NUMERIC, at DATETIME, paid BOOLEAN)"
	// portableDigest means the same on every engine.
	portableDigest = `SELECT count(*), sum(id), sum(length(name)), max(name), sum(CASE WHEN amount > 123.45 THEN id END),
  sum(CASE WHEN at > '2025-01-01 00:10:00' THEN id END), sum(CASE WHEN paid = '1' THEN id END) FROM t`
)

func (l *lab) file() *enginetest.DB {
	dir, err := os.MkdirTemp(l.dir, "")
	l.must(err)
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return enginetest.Connect(l, enginetest.SQLite, "sqlite:"+filepath.Join(dir, "bench.db"))
}

// loadFrom returns a round that loads source into a new target.
func (l *lab) loadFrom(source *enginetest.DB, newTarget func() *enginetest.DB) func() time.Duration {
	want := source.Rows(portableDigest)
	return func() time.Duration {
		m := l.mirror(source, newTarget(), plainTable)
		l.settle()
		defer m.to.Holds(portableDigest, want...)
		return m.time("sync")
	}
}

func (l *lab) newPostgres() *enginetest.DB { return l.database(l.target) }

func sqlite(l *lab) {
	source := l.file()
	source.Exec(createSQLite, fmt.Sprintf(`WITH RECURSIVE s (g) AS (SELECT 1 UNION ALL SELECT g + 1 FROM s WHERE g < %d)
INSERT INTO t SELECT g, 0, 'name ' || hex(randomblob(16)), g %% 100000 / 100.0, datetime(1735689600 + g, 'unixepoch'), g %% 2 FROM s`, l.rows))
	l.race("First load, SQLite to SQLite", l.loadFrom(source, l.file), contender{"ATTACH, then INSERT … SELECT", func() time.Duration {
		target := l.file()
		target.Exec(createSQLite, "ATTACH "+target.Database.Literal(strings.TrimPrefix(source.Address, "sqlite:"))+" AS source")
		defer target.Holds(portableDigest, source.Rows(portableDigest)...)
		return timed(func() { target.Exec("INSERT INTO t SELECT * FROM source.t") })
	}})
	l.race("First load, SQLite to PostgreSQL", l.loadFrom(source, l.newPostgres), contender{"tidemark from PostgreSQL", l.loadFrom(l.filled(l.rows), l.newPostgres)})
}
