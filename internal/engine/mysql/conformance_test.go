package mysql_test

import (
	"os"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Main(m)) }

func TestConformance(t *testing.T) { enginetest.Run(t, enginetest.MariaDB) }

func TestFieldCases(t *testing.T) { enginetest.RunFieldCases(t, enginetest.MariaDB) }
