package mysql_test

import (
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

func TestChinook(t *testing.T) {
	t.Parallel()
	own, lite, pg := enginetest.MariaDB, enginetest.SQLite, enginetest.Postgres
	for _, pair := range [][2]enginetest.Engine{{own, own}, {own, lite}, {own, pg}, {lite, own}, {pg, own}} {
		t.Run(pair[0].Name+" to "+pair[1].Name, func(t *testing.T) {
			t.Parallel()
			enginetest.RunChinook(t, pair[0], pair[1])
		})
	}
}
