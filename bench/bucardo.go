//go:build linux

package main

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

// bucardoLimit is how long a round may take before it counts as stalled.
const bucardoLimit = 60 * time.Second

// bucardo is an installation of Bucardo, with its own database on the target's server.
type bucardo struct {
	*lab
	home     *testserver.Home
	from, to *enginetest.DB
}

// hasBucardo says how to install Bucardo if it is missing.
func hasBucardo() bool {
	_, err := exec.LookPath("bucardo")
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench: leaving Bucardo out; apt-get install bucardo postgresql-plperl-15")
	}
	return err == nil
}

// installBucardo puts Bucardo's triggers on t.
func (l *lab) installBucardo(from, to *enginetest.DB) *bucardo {
	home, err := testserver.NewHome()
	l.must(err)
	b := &bucardo{l, home, from, to}
	l.Cleanup(func() {
		_ = l.target.Exec("DROP DATABASE bucardo WITH (FORCE)", "DROP ROLE bucardo")
		_ = os.RemoveAll(home.Dir)
	})
	port, _ := b.locate(l.target.URL)
	l.must(os.WriteFile(filepath.Join(home.Dir, ".bucardorc"), fmt.Appendf(nil, "dbhost=127.0.0.1\ndbport=%s\nlogdest=%s\n", port, home.Dir), 0o644))
	b.do("install", "--batch", "--quiet", "--dbuser", "postgres", "--dbname", "postgres", "--pid-dir", home.Dir)
	b.do("set", "reason_file="+filepath.Join(home.Dir, "reason"), "warning_file="+filepath.Join(home.Dir, "warning"))
	for name, db := range map[string]*enginetest.DB{"origin": from, "replica": to} {
		port, database := b.locate(db.Address)
		b.do("add", "db", name, "dbname="+database, "host=127.0.0.1", "port="+port, "user=postgres")
	}
	b.do("add", "table", "public.t", "db=origin", "relgroup=all_tables")
	b.do("add", "sync", "copy", "relgroup=all_tables", "dbs=origin:source,replica:target", "autokick=0")
	return b
}

func (b *bucardo) locate(address string) (port, database string) {
	parsed, err := url.Parse(address)
	b.must(err)
	return parsed.Port(), strings.TrimPrefix(parsed.Path, "/")
}

func (b *bucardo) do(args ...string) { b.must(b.home.Run("bucardo", args...)) }

// start runs Bucardo's daemon, which makes a first, empty run.
func (b *bucardo) start() {
	// The daemon would hold a pipe for its output open.
	b.must(b.home.Command("bucardo", "start").Run())
	b.Cleanup(func() {
		_ = b.home.Run("bucardo", "stop")
		await(b.to, bucardoLimit, "SELECT WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = 'bucardo')")
	})
	await(b.to, bucardoLimit, "SELECT FROM pg_stat_activity WHERE application_name LIKE 'bucardo%KID%' OR datname = 'bucardo' HAVING count(*) >= 3")
	b.kick()
}

// kick reports whether a run ended in time.
func (b *bucardo) kick() bool {
	output, err := b.home.Command("bucardo", "kick", "copy", strconv.Itoa(int(bucardoLimit.Seconds()))).CombinedOutput()
	return err == nil && strings.Contains(string(output), "DONE")
}

// bucardoCatchUp installs Bucardo anew. A run left over from a stalled round would
// slow the other contenders, and answer the next kick with its own "DONE".
func (l *lab) bucardoCatchUp(write func(*enginetest.DB)) time.Duration {
	from, to := l.filled(l.rows), l.database(l.target)
	l.copyLimit(from, to)
	b := l.installBucardo(from, to)
	b.start()
	write(from)
	to.Exec("VACUUM ANALYZE t")
	l.settle()
	start := time.Now()
	if !b.kick() {
		return 0
	}
	took := time.Since(start)
	same(from, to)
	return took
}
