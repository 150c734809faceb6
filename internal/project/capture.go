package project

import (
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/engine/sqlserver"
)

// openSource applies `capture:`. The other engines have only triggers.
func openSource(file *config.File) (*engine.Database, error) {
	switch {
	case sqlserver.IsAddress(file.Source.Value):
		captures := map[config.Capture]sqlserver.Capture{config.CaptureTriggers: sqlserver.Triggers, config.CaptureReadOnly: sqlserver.ReadOnly}
		db, err := sqlserver.New(file.Source.Value, captures[file.Capture])
		return db, file.Source.At.Wrap(err)
	case file.Capture == config.CaptureReadOnly:
		return nil, file.Source.At.Errorf("`capture: read-only` needs SQL Server's Change Tracking; remove it")
	default:
		return openDatabase(file.Source, file.Dir, asSource)
	}
}
