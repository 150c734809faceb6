//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

// The scripts take a table's folder, and print a line.
const (
	sumDelta = `import sys, deltalake, pyarrow
query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(sys.argv[1]))
sums = pyarrow.table(query.execute("SELECT count(*), sum(id), sum(n) FROM t").read_all())
print(*(column[0] for column in sums.columns), sep="|")`
	sumParquet = `import sys, pyarrow.compute as compute, pyarrow.parquet as parquet
rows = parquet.read_table(sys.argv[1], columns=["id", "n"])
print(len(rows), compute.sum(rows["id"]), compute.sum(rows["n"]), sep="|")`
	// Only the MERGE is timed, and not reading the changed rows.
	mergeDelta = `import sys, time, deltalake, pyarrow
table = deltalake.DeltaTable(sys.argv[1])
query = deltalake.QueryBuilder().register("t", table)
rows = pyarrow.table(query.execute("SELECT * REPLACE (n + 1 AS n) FROM t WHERE " + sys.argv[2]).read_all())
start = time.perf_counter_ns()
table.merge(rows, "t.id = s.id", source_alias="s", target_alias="t").when_matched_update_all().when_not_matched_insert_all().execute()
print(time.perf_counter_ns() - start)`
)

// folder is a mirror to files.
type folder struct {
	*mirror
	table, sum string
}

func (l *lab) folder(from *enginetest.DB, format, sum string) folder {
	dir, err := os.MkdirTemp(l.dir, "")
	l.must(err)
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	m := &mirror{lab: l, from: from, path: filepath.Join(dir, "tidemark.yaml")}
	text := fmt.Sprintf("name: bench\nsource: %q\n%s\nexports: {copy: {to: 'file:lake', format: %s}}\n", from.Address, plainTable, format)
	l.must(os.WriteFile(m.path, []byte(text), 0o600))
	m.time("enable")
	return folder{mirror: m, table: filepath.Join(dir, "lake", "t"), sum: sum}
}

func (l *lab) python(script string, args ...string) string {
	program, err := testserver.LakeProgram("python")
	l.must(err)
	command := exec.Command(program, append([]string{"-c", script}, args...)...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	l.must(err)
	return strings.TrimSpace(string(output))
}

func (f folder) check(table string) {
	f.from.Holds("SELECT count(*), sum(id), sum(n) FROM t", f.python(f.sum, table))
}

func (f folder) sync() time.Duration {
	f.settle()
	defer f.check(f.table)
	return f.time("sync")
}

func (f folder) update(condition string) func() time.Duration {
	return func() time.Duration {
		f.from.Exec("UPDATE t SET n = n + 1 WHERE " + condition)
		return f.sync()
	}
}

// parquet gives DuckDB the same rows as CSV. Both use every core, and Snappy. Only tidemark must also read them from the server.
func parquet(l *lab) {
	source := l.filled(l.rows)
	csv, written := filepath.Join(l.dir, "t.csv"), filepath.Join(l.dir, "t.parquet")
	writeCSV := func() {
		l.run(exec.Command("psql", "-X", "-o", csv, "-c", "COPY t TO STDOUT (FORMAT csv, HEADER)", source.Address))
	}
	l.race("First load to Parquet", func() time.Duration { return l.folder(source, "parquet", sumParquet).sync() },
		contender{"`psql`, writing the rows as CSV", func() time.Duration { return timed(writeCSV) }},
		contender{"DuckDB, from CSV", func() time.Duration {
			defer folder{mirror: &mirror{lab: l, from: source}, sum: sumParquet}.check(written)
			statement := fmt.Sprintf("COPY (FROM '%s') TO '%s' (COMPRESSION snappy)", csv, written)
			return timed(func() { l.run(exec.Command("duckdb", "-no-init", "-c", statement)) })
		}})
}

func lake(l *lab) {
	source := l.filled(l.rows)
	var peak int64
	l.race("First load to a Delta table", func() time.Duration {
		f := l.folder(source, "delta", sumDelta)
		defer func() { peak = max(peak, f.peak) }()
		return f.sync()
	}, contender{"tidemark to plain Parquet", func() time.Duration { return l.folder(source, "parquet", sumParquet).sync() }})
	line(fmt.Sprintf("First load of %d rows to a Delta table, resident memory", l.rows), fmt.Sprintf("%d MB", peak/1e6))

	large, small := l.folder(source, "delta", sumDelta), l.folder(l.filled(l.rows/10), "delta", sumDelta)
	large.sync()
	small.sync()
	const neighbours = "id <= 1000"
	l.race("1,000 neighbouring changes to a Delta table", large.update(neighbours), contender{"a tenth of the table", small.update(neighbours)})

	// The peer has a copy, so that each meets only files of its own making.
	copied := large.table + "-peer"
	l.must(os.CopyFS(copied, os.DirFS(large.table)))
	scattered := fmt.Sprintf("id %% %d = 0", l.rows/1000)
	l.race("1,000 scattered changes to a Delta table", large.update(scattered), contender{"delta-rs's MERGE", func() time.Duration {
		took, err := strconv.ParseInt(l.python(mergeDelta, copied, scattered), 10, 64)
		l.must(err)
		large.check(copied)
		return time.Duration(took)
	}})
	large.showPeak("Those changes")
}
