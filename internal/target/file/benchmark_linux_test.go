package file_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

const benchmarkRows = 1_000_000

// cost is what some runs of a program took.
type cost struct {
	wall, cpu time.Duration
	peakKB    int64
}

func (c *cost) run(b *testing.B, command *exec.Cmd) {
	start := time.Now()
	if out, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	state := command.ProcessState
	c.wall, c.cpu = c.wall+time.Since(start), c.cpu+state.UserTime()+state.SystemTime()
	c.peakKB = max(c.peakKB, state.SysUsage().(*syscall.Rusage).Maxrss)
}

// BenchmarkFirstLoad times a whole sync in a process of its own. The peer is
// the sqlite3 shell, writing the same rows as JSON Lines.
func BenchmarkFirstLoad(b *testing.B) {
	f := newFolder(b, enginetest.SQLite)
	f.Source.Exec("CREATE TABLE sales (id INTEGER PRIMARY KEY, customer int, item text, note text, quantity int, price decimal(12,2), sold datetime)",
		fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO sales SELECT i, i %% 5000, 'item ' || i %% 977, hex(i * 7919) || ' shipped by sea', i %% 20, (i %% 99999) / 100.0,
			datetime(1700000000 + i, 'unixepoch') FROM n`, benchmarkRows))
	for _, format := range formats {
		f.Configure("tables: [sales]", "format: "+format)
		f.Enable()
		b.Run(format, func(b *testing.B) {
			var own, peer cost
			for b.Loop() {
				enginetest.Must(b, os.RemoveAll(f.dir))
				sync := exec.Command(os.Args[0])
				sync.Env = append(os.Environ(), killConfig+"="+f.Path)
				own.run(b, sync)
				peer.run(b, exec.Command("sqlite3", strings.TrimPrefix(f.Source.Address, "sqlite:"), ".output "+filepath.Join(f.dir, "peer.jsonl"),
					"SELECT json_object('id', id, 'customer', customer, 'item', item, 'note', note, 'quantity', quantity, 'price', price, 'sold', sold) FROM sales"))
			}
			enginetest.Equal(b, "records", f.manifest()[0].Records, benchmarkRows)
			rows := float64(b.N * benchmarkRows)
			b.ReportMetric(rows/own.wall.Seconds(), "rows/s")
			b.ReportMetric(rows/own.cpu.Seconds(), "rows/cpu-s")
			b.ReportMetric(float64(own.peakKB)/1024, "peak-MB")
			b.ReportMetric(rows/peer.wall.Seconds(), "peer-rows/s")
			b.ReportMetric(own.cpu.Seconds()/peer.cpu.Seconds(), "cpu/peer")
		})
	}
}
