package engine

import (
	"context"

	"github.com/tidemark/tidemark/internal/change"
)

// Capture is how an engine logs changes. Package capture holds all that is the
// same on every engine.
type Capture interface {
	Installer
	Cutter
	LogReader
}

// The registry's tables, which [Installer.Setup] creates with the columns that
// package capture reads.
const (
	RegistryMeta    = "meta"
	RegistryCuts    = "cuts"
	RegistryTables  = "tables"
	RegistryReaders = "readers"
)

// Installer plans the DDL of tracking. It changes nothing itself, so that a
// plan can be printed for someone else to run.
type Installer interface {
	// Registry returns the quoted name of one of the registry's tables.
	Registry(name string) string
	// IsSetUp reports whether the registry exists.
	IsSetUp(ctx context.Context, conn Conn) (bool, error)
	// Prelude starts every plan. It keeps out other plans, and bounds how long
	// the plan may hold up the application.
	Prelude() []string
	// Setup creates the registry, and Teardown removes it.
	Setup() []string
	Teardown() []string
	// Stored returns the type in which a log holds a column's values.
	Stored(column change.Column) string
	// Install creates a log and its triggers, or changes them from previous.
	// It returns the log's stamp too.
	Install(ctx context.Context, conn Conn, log Log, previous *Log, table change.Table) (statements []string, stamp string, err error)
	// Remove drops whatever is left of a log and its triggers.
	Remove(log Log) []string
	// SourceGrants returns the least that role needs to sync these tables.
	SourceGrants(role string, tables []change.TableName, logs []Log) []string
	// Advise warns of what the engine cannot see or promise for these tables.
	Advise(ctx context.Context, conn Conn, tables []change.Table) ([]string, error)
}

// Cutter opens snapshots and turns them into versions.
type Cutter interface {
	// BeginRead begins a snapshot transaction in which tables stay readable.
	BeginRead(ctx context.Context, reader Conn, tables []change.TableName) error
	// BeginCut is BeginRead while no other cut can be made. It may use a second
	// connection, which it does not close.
	BeginCut(ctx context.Context, reader Conn, second func() (Conn, error), tables []change.TableName) (Cutting, error)
	// Probe returns, by log id, the highest operation among the rows that the
	// reader sees and last did not, or any if all are plain changes. It leaves out
	// logs with none, and takes no query per log.
	Probe(ctx context.Context, reader Conn, logs []Log, last Cut) (map[int]LogOp, error)
	// Inspect returns the health of each log, in a fixed number of queries.
	Inspect(ctx context.Context, reader Conn, logs []Log) ([]Health, error)
	// Drift compares two signatures of one log, and returns the changes that
	// happened between them without being logged.
	Drift(before, after string) ([]Drift, error)
	// Pulse is a very cheap reading, outside a transaction, that differs from
	// the last one on this connection if anyone else has committed since.
	Pulse(ctx context.Context, conn Conn) (string, error)
}

// Peeker is a cutter that can tell whether a probe would find anything for much
// less than the probe costs.
type Peeker interface {
	Peek(ctx context.Context, reader Conn, logs []Log, last Cut) (bool, error)
}

// Blocker is a cutter whose snapshots may keep the application from committing.
type Blocker interface {
	BlocksWriters(ctx context.Context, conn Conn) (bool, error)
}

// Cutting is a cut that is being made.
type Cutting interface {
	// Writer is the connection, in a transaction, that stores the cut.
	Writer() Conn
	// Mark records what the reader sees as version. Only logs have new rows,
	// or a new definition or health.
	Mark(ctx context.Context, version change.Version, logs []Log) (string, error)
	// Commit commits the writer's work. The reader keeps its snapshot.
	Commit(ctx context.Context) error
}

// Health is the state of a log's triggers and table.
type Health struct {
	// Broken says why changes are not being logged. It is empty when they are.
	Broken string
	// LogGone is set when the log table itself cannot be read.
	LogGone bool
	// Signature is stored at each cut, for [Cutter.Drift].
	Signature string
}

// Drift is a change to a table that its log does not show.
type Drift struct {
	// Column is empty when all readers of the table are affected.
	Column string
	Cause  string
	// Lasting is set when the log cannot be trusted until it is installed anew.
	Lasting bool
}

// LogReader reads and prunes logs. What it returns is for `FROM (…) alias` alone.
type LogReader interface {
	// Changes returns a SELECT of a window's rows: op, each word of the mask,
	// and the old and new values, which compare as the table's columns do. It
	// may hold candidates that removed nothing.
	Changes(w Window) string
	// Versioned is Changes with more columns: version and seq, which order the
	// rows of all logs together, and, NULL unless the log is audited, logged_at
	// (in UTC), actor and context. Candidates are settled: each is a delete, or
	// is left out.
	Versioned(w Window) string
	// Extent returns a SELECT of one row: how many rows a window has, and their
	// lowest and highest version. It needs only the window's log and versions.
	Extent(w Window) string
	// Prune deletes at most limit of the rows that upTo saw, without making a
	// writer wait for long, and returns how many.
	Prune(ctx context.Context, conn Conn, log Log, upTo Cut, limit int) (int64, error)
	// Measure returns the size of each log and of its table.
	Measure(ctx context.Context, conn Conn, logs []Log) ([]Size, error)
}

// Slicer is a log reader whose server can read parts of a window side by side.
type Slicer interface {
	// Slices returns the rows of Changes as several SELECTs. The server may take
	// them for far fewer than they are, so they should not be joined to a table.
	Slices(ctx context.Context, conn Conn, w Window) ([]string, error)
}

// Size is the size of a log and of its table. A figure is nil where the engine
// cannot tell cheaply, and TableRows may be an estimate.
type Size struct {
	LogRows    int64  `json:"log_rows"`
	LogBytes   *int64 `json:"log_bytes"`
	TableRows  *int64 `json:"table_rows"`
	TableBytes *int64 `json:"table_bytes"`
}

// ProbeRows runs a query of log ids and operations, NULL for none, for [Cutter.Probe].
func ProbeRows(ctx context.Context, conn Conn, query string, args ...change.Value) (map[int]LogOp, error) {
	found := map[int]LogOp{}
	return found, conn.Query(ctx, query, args, func(row change.Row) error {
		if !row[1].IsNull() {
			found[int(row[0].Int())] = LogOp(row[1].Int())
		}
		return nil
	})
}

// MeasureRows runs a query of the fields of [Size], in order, for [LogReader.Measure].
func MeasureRows(ctx context.Context, conn Conn, query string, args ...change.Value) ([]Size, error) {
	known := func(v change.Value) *int64 {
		if v.IsNull() {
			return nil
		}
		return new(v.Int())
	}
	rows, err := Rows(ctx, conn, query, args...)
	return change.Map(rows, func(row change.Row) Size {
		return Size{LogRows: row[0].Int(), LogBytes: known(row[1]), TableRows: known(row[2]), TableBytes: known(row[3])}
	}), err
}
