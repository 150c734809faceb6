package state_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func eachStore(t *testing.T, test func(*testing.T, state.Location)) {
	t.Run("sqlite", func(t *testing.T) { test(t, state.Location{Path: filepath.Join(t.TempDir(), "a b?#%", "state.db")}) })
	t.Run("postgres", func(t *testing.T) { test(t, state.Location{URL: testserver.SharedPostgres(t).NewDatabase(t)}) })
}

func TestMigrationsRunOnceAndRefuseNewerTables(t *testing.T) {
	eachStore(t, func(t *testing.T, at state.Location) {
		steps := []string{"CREATE TABLE a (id {serial}, b {bytes}); INSERT INTO a (b) VALUES (NULL)", "INSERT INTO a (b) VALUES (NULL)"}
		for _, n := range []int{1, 2, 2} {
			store, err := state.Open(t.Context(), at, state.Schema{Name: "test", Steps: steps[:n]})
			testserver.Must(t, err)
			var highest int
			testserver.Must(t, store.DB.QueryRow(store.SQL("SELECT max(id) FROM a WHERE id > ?"), 0).Scan(&highest))
			store.Close()
			if highest != n || at.IsMissing() {
				t.Fatalf("after %d steps: %d rows, missing: %v", n, highest, at.IsMissing())
			}
		}
		_, err := state.Open(t.Context(), at, state.Schema{Name: "test", Steps: steps[:1]})
		if err == nil || !strings.Contains(err.Error(), "upgrade tidemark") {
			t.Fatalf("an older release opened newer tables: %v", err)
		}
	})
}
