package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/source"
)

// format is the version of everything that tidemark stores in a source.
const format = 1

// registry is the source's record of what is tracked, and of its cuts.
type registry struct {
	// source is the identity that the first cut draws.
	source string
	// pruned is the cut up to which all logs have been pruned.
	pruned change.Version
	latest engine.Cut
	// cuts holds those that have been read so far.
	cuts    map[change.Version]engine.Cut
	tables  []*Table
	readers []source.Position
	// token is set when the source stores no cuts, and any version is one.
	token func(change.Version) string
}

// Table is a tracked table's row in the registry.
type Table struct {
	Definition
	State State
	// Changed is the last version in which it had log rows, and Pruned the
	// last whose rows have been removed.
	Changed, Pruned change.Version
	// LogGone is set when the log table itself cannot be read.
	LogGone bool
}

// Definition is written by enable and disable.
type Definition struct {
	engine.Log
	// Revision rises whenever the log starts to hold more.
	Revision int    `json:"revision"`
	Needs    []Need `json:"needs"`
	// Replaces says what was wrong with the log that this one replaced.
	Replaces string `json:"replaces,omitempty"`
}

// State is written by cuts.
type State struct {
	// Started holds the version from which each revision counts. A plan may be
	// run by hand at any time, so only the next cut can tell.
	Started   []change.Version `json:"started"`
	Signature string           `json:"signature"`
	// Broken says why changes are not being logged. Untrusted says why the log can
	// no longer be trusted, and stays until the log is replaced.
	Broken    string  `json:"broken,omitempty"`
	Untrusted string  `json:"ruined,omitempty"`
	Floors    []Floor `json:"floors,omitempty"`
	// Lost lists the slots of optional columns that the triggers have stopped logging.
	Lost []int `json:"lost,omitempty"`
}

// Floor is the version below which a table's log, or one column of it, has a gap.
type Floor struct {
	Column  string         `json:"column,omitempty"`
	Version change.Version `json:"version"`
	Cause   string         `json:"cause"`
}

func (r *registry) table(name change.TableName) *Table {
	if i := slices.IndexFunc(r.tables, func(t *Table) bool { return t.Table == name }); i >= 0 {
		return r.tables[i]
	}
	return nil
}

func logsOf(tables []*Table) []engine.Log {
	return change.Map(tables, func(t *Table) engine.Log { return t.Log })
}

// probed returns the logs in which to look for new rows.
func (r *registry) probed() []engine.Log {
	return logsOf(slices.DeleteFunc(slices.Clone(r.tables), func(t *Table) bool { return t.LogGone || len(t.State.Started) == 0 }))
}

// load reads the registry. It returns nil if there is none.
func (t *Tracker) load(ctx context.Context, conn engine.Conn) (*registry, error) {
	if setUp, err := t.DB.IsSetUp(ctx, conn); err != nil || !setUp {
		return nil, err
	}
	if t.follows() {
		return t.follow(ctx, conn)
	}
	r := &registry{cuts: map[change.Version]engine.Cut{}}
	err := engine.Pipeline(ctx, conn,
		// The format is read alone, as a later one may have other columns.
		engine.Step{SQL: t.sql("SELECT format FROM {meta}"), Visit: checkFormat},
		engine.Step{SQL: t.sql("SELECT source, pruned FROM {meta}"), Visit: r.setMeta},
		engine.Step{SQL: t.sql("SELECT definition, state, changed, pruned FROM {tables} ORDER BY id"), Visit: r.addTable},
		engine.Step{SQL: t.sql(selectReaders), Visit: r.addReader},
		engine.Step{SQL: t.sql(selectCuts), Visit: r.addCut})
	if err != nil {
		return nil, fmt.Errorf("read the source's tracking: %w", err)
	}
	return r, nil
}

const (
	selectReaders = "SELECT owner, name, entity, company, version, noted_at FROM {readers} ORDER BY owner, name, entity, company"
	// Written with IN, this makes MariaDB read every cut.
	selectCuts = `SELECT c.version, c.token, c.mark
FROM (SELECT max(version) AS version FROM {cuts} UNION SELECT version FROM {readers}) wanted
JOIN {cuts} c ON c.version = wanted.version
ORDER BY c.version`
)

func checkFormat(row change.Row) error {
	return change.CheckFormat("its tables", row[0].Int(), format)
}

func (r *registry) setMeta(row change.Row) error {
	r.source = row[0].Text()
	r.pruned = change.Version(row[1].Int())
	return nil
}

func (r *registry) addTable(row change.Row) error {
	table := &Table{Changed: change.Version(row[2].Int()), Pruned: change.Version(row[3].Int())}
	r.tables = append(r.tables, table)
	if err := json.Unmarshal([]byte(row[0].Text()), &table.Definition); err != nil {
		return err
	}
	return json.Unmarshal([]byte(row[1].Text()), &table.State)
}

func (r *registry) addReader(row change.Row) error {
	r.readers = append(r.readers, source.Position{
		Owner:   row[0].Text(),
		Name:    row[1].Text(),
		Entity:  row[2].Text(),
		Company: row[3].Text(),
		Version: change.Version(row[4].Int()),
		Initial: row[5].Int() == 0,
	})
	return nil
}

func (r *registry) addCut(row change.Row) error {
	r.latest = cutOf(row)
	r.cuts[r.latest.Version] = r.latest
	return nil
}

func cutOf(row change.Row) engine.Cut {
	return engine.Cut{Version: change.Version(row[0].Int()), Token: row[1].Text(), Mark: row[2].Text()}
}

// encode writes a definition or a state, which hold nothing that JSON cannot.
func encode[T Definition | State](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}
