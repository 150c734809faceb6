package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/mysql"
)

// MariaDB is a MariaDB or MySQL server.
type MariaDB struct{ Server }

// MariaDBProgram finds one of MariaDB's programs. The server is off most users' PATH.
func MariaDBProgram(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("MariaDB is %w: install it (apt-get install mariadb-server), or set TIDEMARK_TEST_MYSQL to an administrator's URL", ErrNotInstalled)
}

// StartMariaDB starts a throwaway server with options such as "--log-bin".
func StartMariaDB(options ...string) (*MariaDB, error) {
	install, err := MariaDBProgram("mariadb-install-db")
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	m := &MariaDB{Server{URL: fmt.Sprintf("mysql://root@127.0.0.1:%d/mysql", port), open: mysql.New, abort: os.Kill}}
	if m.program, err = MariaDBProgram("mariadbd"); err != nil {
		return nil, err
	}
	if m.home, err = NewHome(); err != nil {
		return nil, err
	}
	// A server that starts deletes the temporary tables in its tmpdir, whoever made them.
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(m.home.Dir, "data"), "--tmpdir=" + m.home.Dir, "--innodb-log-file-size=16M"}
	m.args = append(append(common, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(port), "--socket="+filepath.Join(m.home.Dir, "socket"),
		"--skip-name-resolve", "--character-set-server=utf8mb4"), options...)
	if err := m.home.Run(install, append(common, "--auth-root-authentication-method=normal", "--skip-test-db", "--debug-no-sync")...); err != nil {
		return nil, err
	}
	return m, m.start()
}

var sharedMariaDB = sync.OnceValues(func() (*MariaDB, error) {
	if address := os.Getenv("TIDEMARK_TEST_MYSQL"); address != "" {
		return &MariaDB{Server{URL: address, open: mysql.New}}, nil
	}
	m, err := StartMariaDB("--debug-no-sync", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync",
		"--innodb-file-per-table=0", "--innodb-doublewrite=0", "--max-connections=300")
	if err == nil {
		AtExit(m.Stop)
	}
	return m, err
})

// SharedMariaDB returns the server that a package's tests share. Its TestMain must call [Main].
func SharedMariaDB(t testing.TB) *MariaDB {
	t.Helper()
	m, err := sharedMariaDB()
	Must(t, err)
	return m
}

// NewDatabase returns the URL of an empty database that lasts as long as the test.
func (m *MariaDB) NewDatabase(t testing.TB) string {
	t.Helper()
	name := Name()
	address, err := m.CreateDatabase(name)
	Must(t, err)
	t.Cleanup(func() { Must(t, m.Exec("DROP DATABASE "+name)) })
	return address
}
