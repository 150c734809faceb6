package torture_test

import (
	"os"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
	"github.com/tidemark/tidemark/internal/torture"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

func ownPostgres(t *testing.T) torture.Server {
	t.Helper()
	server, err := testserver.StartPostgres("fsync=off")
	testserver.Must(t, err)
	t.Cleanup(server.Stop)
	e := enginetest.Postgres
	e.NewDatabase = server.NewDatabase
	return torture.Server{Engine: e, Crash: server.Crash}
}

func TestTorturePostgres(t *testing.T) { torture.Run(t, ownPostgres(t), ownPostgres(t)) }

func TestTortureSQLite(t *testing.T) {
	file := torture.Server{Engine: enginetest.SQLite}
	torture.Run(t, file, file)
}
