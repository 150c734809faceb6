package torture_test

import (
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
	"github.com/tidemark/tidemark/internal/torture"
)

func ownMariaDB(t *testing.T) torture.Server {
	t.Helper()
	// Each commit is written, which is enough to outlive the server's process.
	server, err := testserver.StartMariaDB("--debug-no-sync", "--innodb-flush-log-at-trx-commit=2")
	testserver.Must(t, err)
	t.Cleanup(server.Stop)
	e := enginetest.MariaDB
	e.NewDatabase = server.NewDatabase
	return torture.Server{Engine: e, Crash: server.Crash}
}

func TestTortureMariaDB(t *testing.T) { torture.Run(t, ownMariaDB(t), ownMariaDB(t)) }
