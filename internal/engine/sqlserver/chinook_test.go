package sqlserver_test

import (
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

func TestChinook(t *testing.T) {
	run := func(source, target enginetest.Engine) {
		t.Run(source.Name+" to "+target.Name, func(t *testing.T) {
			enginetest.SQLServerAddress(t, "master")
			t.Parallel()
			enginetest.RunChinook(t, source, target)
		})
	}
	run(enginetest.SQLServer, enginetest.SQLServer)
	for _, other := range []enginetest.Engine{enginetest.SQLite, enginetest.Postgres, enginetest.MariaDB} {
		run(enginetest.SQLServer, other)
		run(other, enginetest.SQLServer)
	}
}
