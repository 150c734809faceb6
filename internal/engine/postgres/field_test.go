package postgres_test

import (
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

func TestFieldCases(t *testing.T) { enginetest.RunFieldCases(t, enginetest.Postgres) }
