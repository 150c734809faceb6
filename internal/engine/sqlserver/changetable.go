package sqlserver

import (
	"fmt"

	"github.com/tidemark/tidemark/internal/change"
)

// changeTracking is all the SQL that only SQL Server itself can run. Tests put
// stand-ins in its place to run everything around it on other T-SQL servers.
type changeTracking interface {
	// Databases and Tables name the catalog views of what is tracked.
	Databases() string
	Tables() string
	EnableDatabase() string
	EnableTable(table change.Table) string
	DisableTable(table change.TableName) string
	// CurrentVersion and MinValidVersion are NULL where tracking is off.
	CurrentVersion() string
	MinValidVersion(objectID string) string
	// Changes is a table source with a row for each key that changed after a version.
	Changes(table change.TableName, key []string, since int64) string
	// InMask is 1 if a mask, which is not NULL, holds a column.
	InMask(columnID, mask string) string
}

var tracking changeTracking = builtIn{}

type builtIn struct{ sqlserver }

func (builtIn) Databases() string { return "sys.change_tracking_databases" }

func (builtIn) Tables() string { return "sys.change_tracking_tables" }

func (builtIn) EnableDatabase() string {
	return "ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON (CHANGE_RETENTION = 7 DAYS, AUTO_CLEANUP = ON)"
}

func (b builtIn) EnableTable(table change.Table) string {
	return fmt.Sprintf("ALTER TABLE %s ENABLE CHANGE_TRACKING WITH (TRACK_COLUMNS_UPDATED = ON)", b.table(table.Name))
}

func (b builtIn) DisableTable(table change.TableName) string {
	return fmt.Sprintf("ALTER TABLE %s DISABLE CHANGE_TRACKING", b.table(table))
}

func (builtIn) CurrentVersion() string { return "CHANGE_TRACKING_CURRENT_VERSION()" }

func (builtIn) MinValidVersion(objectID string) string {
	return "CHANGE_TRACKING_MIN_VALID_VERSION(" + objectID + ")"
}

func (b builtIn) Changes(table change.TableName, _ []string, since int64) string {
	return fmt.Sprintf("CHANGETABLE(CHANGES %s, %d)", b.table(table), since)
}

func (builtIn) InMask(columnID, mask string) string {
	return fmt.Sprintf("CHANGE_TRACKING_IS_COLUMN_IN_MASK(%s, %s)", columnID, mask)
}
