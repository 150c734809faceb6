package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/postgres"
)

// Postgres is a PostgreSQL server.
type Postgres struct{ Server }

// PostgresProgram finds one of PostgreSQL's programs. Debian keeps them off the PATH.
func PostgresProgram(name string) (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Join(filepath.Dir(found[len(found)-1]), name), nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("PostgreSQL is %w: install it (apt-get install postgresql), or set TIDEMARK_TEST_POSTGRES to a superuser's URL", ErrNotInstalled)
	}
	return path, nil
}

// StartPostgres starts a throwaway server with settings such as "fsync=off".
func StartPostgres(settings ...string) (*Postgres, error) {
	initdb, err := PostgresProgram("initdb")
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	p := &Postgres{Server{URL: fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", port), open: postgres.New, abort: syscall.SIGQUIT}}
	if p.program, err = PostgresProgram("postgres"); err != nil {
		return nil, err
	}
	if p.home, err = NewHome(); err != nil {
		return nil, err
	}
	p.args = []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", ""}
	for _, setting := range settings {
		p.args = append(p.args, "-c", setting)
	}
	if err := p.home.Run(initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"); err != nil {
		return nil, err
	}
	return p, p.start()
}

var sharedPostgres = sync.OnceValues(func() (*Postgres, error) {
	if address := os.Getenv("TIDEMARK_TEST_POSTGRES"); address != "" {
		return &Postgres{Server{URL: address, open: postgres.New}}, nil
	}
	p, err := StartPostgres("fsync=off", "max_connections=200", "wal_level=logical")
	if err == nil {
		AtExit(p.Stop)
	}
	return p, err
})

// SharedPostgres returns the server that a package's tests share. Its TestMain must call [Main].
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	p, err := sharedPostgres()
	Must(t, err)
	return p
}

// NewDatabase returns the URL of an empty database that lasts as long as the test.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := Name()
	address, err := p.CreateDatabase(name)
	Must(t, err)
	if p.home == nil {
		t.Cleanup(func() { Must(t, p.Exec("DROP DATABASE "+name+" WITH (FORCE)")) })
	}
	return address
}
