package testserver

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/postgres"
)

// PostgresProgram finds one of PostgreSQL's programs. Debian keeps them off the PATH.
func PostgresProgram(name string) (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Join(filepath.Dir(found[len(found)-1]), name), nil
	}
	return findProgram(name, "install it (apt-get install postgresql), or set TIDEMARK_TEST_POSTGRES to a superuser's URL")
}

// StartPostgres starts a throwaway server with settings such as "fsync=off".
func StartPostgres(settings ...string) (*Server, error) {
	initdb, err := PostgresProgram("initdb")
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	// A machine that runs every test at once can keep a connection waiting for longer than the default allows.
	p := postgresAt(fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable&connect_timeout=120", port))
	// A drop forces a checkpoint, and the whole server is removed anyway.
	p.dropDatabase = ""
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

// NewDatabaseWithSlots is [Server.NewDatabase], and drops the database's replication slots after the test.
func (s *Server) NewDatabaseWithSlots(t testing.TB) string {
	t.Helper()
	address := s.NewDatabase(t)
	parsed, err := url.Parse(address)
	Must(t, err)
	t.Cleanup(func() {
		Must(t, s.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active AND database = '"+parsed.Path[1:]+"'"))
	})
	return address
}

func postgresAt(address string) *Server {
	return &Server{URL: address, open: postgres.New, abort: syscall.SIGQUIT, dropDatabase: "DROP DATABASE %s WITH (FORCE)"}
}

var sharedPostgres = shared(func() (*Server, error) {
	if address := os.Getenv("TIDEMARK_TEST_POSTGRES"); address != "" {
		return postgresAt(address), nil
	}
	// Finished tests leave hundreds of databases, each of which autovacuum would visit every minute.
	return StartPostgres("fsync=off", "max_connections=200", "max_prepared_transactions=8", "wal_level=logical",
		"max_replication_slots=100", "max_slot_wal_keep_size=20GB", "autovacuum_naptime=1d")
})

// SharedPostgres returns the server that a package's tests share. Its TestMain must call [Main].
func SharedPostgres(t testing.TB) *Server { return sharedPostgres(t) }
