package sqlserver

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sqlc-dev/teesql/parser"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// recorder is a connection that keeps its statements. It answers each query
// with a row of ones, or with none while it is silent.
type recorder struct {
	engine.Conn
	statements []string
	silent     bool
}

func (r *recorder) add(statements ...string) {
	for _, statement := range statements {
		if !slices.Contains(r.statements, statement) {
			r.statements = append(r.statements, statement)
		}
	}
}

func (r *recorder) Exec(_ context.Context, sql string, _ ...change.Value) (int64, error) {
	r.add(sql)
	return 1, nil
}

func (r *recorder) Query(_ context.Context, sql string, _ []change.Value, visit func(change.Row) error) error {
	if r.add(sql); r.silent {
		return nil
	}
	return visit(slices.Repeat(change.Row{change.Int(1)}, 14))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func goldenTable(name string, key ...string) change.Table {
	const collation = "Latin1_General_CI_AS"
	return change.Table{Name: change.TableName{Schema: "dbo", Name: name}, Indexes: []change.Index{{Primary: true, Unique: true, Columns: key}},
		Columns: []change.Column{
			{Name: "id", Type: typeOf("int"), NotNull: true, Fixed: true}, {Name: "No.]", Type: typeOf("varchar(20)"), Collation: collation, NotNull: true},
			{Name: "up", Type: typeOf("int")}, {Name: "amount", Type: typeOf("money")}, {Name: "photo", Type: typeOf("image")},
			{Name: "at", Type: typeOf("datetimeoffset(3)")}, {Name: "stamp", Type: typeOf("rowversion"), Generated: true},
		}}
}

func goldenLog(table change.Table) engine.Log {
	log := engine.Log{ID: 1, Table: table.Name, Key: table.Key()}
	for i, column := range table.Columns {
		log.Columns = append(log.Columns, engine.LogColumn{Name: column.Name, Slot: i, Mask: 1})
		if i < 3 {
			log.Columns[i].Values, log.Columns[i].Stored = 1, sqlserver{}.Stored(column)
		}
	}
	return log
}

func recordSource(ctx context.Context, r *recorder, s sqlserver) {
	table := goldenTable("Order's Line", "id", "No.]")
	log := goldenLog(table)
	if s.capture == Triggers {
		log.Audit = 1
	}
	r.silent = true
	created, stamp, _ := s.Install(ctx, r, log, nil, table)
	log.Stamp = stamp
	previous := log
	previous.Columns = log.Columns[:2]
	revised, _, _ := s.Install(ctx, r, log, &previous, table)
	r.add(s.Script(slices.Concat(s.Prelude(), s.Setup(), s.SourceGrants("sync", []change.TableName{table.Name}, []engine.Log{log}))))
	r.add(slices.Concat(created, revised, s.Remove(log), s.Teardown())...)
	c, state := cutting{s, r, r}, logState{Log: log, readable: true, basis: change.Text("a"), rows: change.Int(5)}
	if isNative(log) {
		r.add(tracking.EnableDatabase(), tracking.EnableTable(table), tracking.DisableTable(table.Name))
		must(0, c.harvest(ctx, 7, state, inspected{table: table, basis: change.Text("b")}, 40))
		must(probeNative(ctx, r, []logState{state}, mark{until: 40, at: 1 << 40}))
		r.add(advanceIndex(log, 7)...)
	}
	if r.silent = false; !isNative(log) {
		must(0, c.stamp(ctx, 7, state, inspected{basis: change.Text("b")}, must(s.tallies(ctx, r, []logState{state}))[1]))
	}
	_, _, err := s.logStates(ctx, r, []engine.Log{log, log})
	must(0, err)
	must(spanOf(ctx, r))
	must(s.Advise(ctx, r, []change.Table{table}))
	must(s.Prune(ctx, r, log, engine.Cut{Version: 3}, 2000))
	must(s.Measure(ctx, r, []engine.Log{log, log}))
	window := engine.Window{Log: log, Table: table, From: engine.Cut{Version: 3}, To: engine.Cut{Version: 7, Mark: "40/45/0", Fresh: true}}
	r.add(allowSnapshots, s.healthQuery(log), s.Extent(window),
		query.Net{Table: table, Rows: s.Versioned(window), Until: 7, Key: log.Select(log.Key), Mask: log.Columns[2:4]}.SQL(s))
}

func recordReadOnly(ctx context.Context, r *recorder, s sqlserver) {
	f, table := follower{s}, goldenTable("orders", "id")
	must(f.IsSetUp(ctx, r))
	must(f.Follow(ctx, r))
	r.add(f.Versioned(engine.Window{Log: f.logOf(1, table), Table: table, From: engine.Cut{Version: 3}}))
}

func recordTarget(ctx context.Context, r *recorder, s sqlserver) {
	table := goldenTable("orders", "id")
	names, in := []change.TableName{table.Name}, func(alias string) []string { return engine.Qualify(s, alias, change.Names(table.Columns)) }
	must(s.Catalog(ctx, r, names))
	must(s.Describe(ctx, r, ""))
	must(s.MissingRights(ctx, r, names))
	_, _, err := s.AdviseTarget(ctx, r, names)
	must(0, err)
	must(0, s.TryTable(ctx, r, "(id int)"))
	stage := must(s.Stage(ctx, r, "stage", engine.List(in("t.")), "[dbo].[orders] t", nil))
	r.silent = true
	r.add(must(s.CreateSchema(ctx, r, "sales"))...)
	must(0, checkCodePage(ctx, r, "c1", table.Columns[1]))
	r.add(slices.Concat(s.Widen(table, "No.]", typeOf("varchar(40)")), s.TargetGrants("sync", names))...)
	r.add(settings, requestLock(cutLock, 0), s.AddColumn(table.Name, table.Columns[3]), s.Delete(table, "", "1 = 1"), s.Delete(table, stage, s.Same("t.id", "s.id")),
		s.Update(table, stage, s.Differs(in("t."), in("s."), table.Columns), []engine.Assignment{{Column: "up", To: "s.up"}}),
		s.Insert(table, []string{"id", "up"}, "SELECT id, up FROM "+stage), "SELECT "+s.Digest(in("s."), table.Columns)+" FROM "+stage+" s")
}

// goldenEntity has a lookup, a child, and a child with no key.
func goldenEntity() *entity.Entity {
	file := must(config.Parse("golden.yaml", []byte(`
source: x
entities:
  orders:
    table: orders
    fields: [amount, up]
    where: amount > 0
    view: "WHERE(amount=FILTER(1..5|>9),\"No.]\"=FILTER(@a*))"
    lookups: {boss: {table: lines, on: {up: id}, fields: [{boss: amount}]}}
    children:
      lines: {table: lines, on: {up: id}, fields: [at]}
      notes: {table: notes, on: {up: id}, fields: [amount]}`)))
	notes := goldenTable("notes")
	notes.Indexes = nil
	catalog := change.Catalog{DefaultSchema: "dbo", Tables: []change.Table{goldenTable("orders", "id", "No.]"), goldenTable("lines", "id"), notes}}
	return must(entity.Resolve(file, catalog, func(*entity.Node, []string, string) ([]change.Column, error) { return nil, nil }))[0]
}

func recordEntity(_ context.Context, r *recorder, s sqlserver) {
	e := goldenEntity()
	b, keys := query.Builder{Dialect: s, Entity: e}, []change.Row{{change.Int(1), change.Text("a")}, {change.Int(2), change.Text("b")}}
	var logs []query.Logged
	for n := range e.Nodes() {
		log := goldenLog(n.Table)
		logs = append(logs, query.Logged{Node: n, Rows: []string{s.Changes(engine.Window{Log: log, Table: n.Table})}, Values: log.Select(n.Logged()), Mask: log.Select(n.Triggers)})
	}
	r.add(b.Changed(logs, b.Copied(keys[0]), true).SQL, b.Boundary(b.Range(keys[0], nil), 100).SQL, b.Part(0, b.Range(keys[0], keys[1])).SQL,
		b.Part(1, b.Keys(keys)).SQL, b.Repeated(e.Root.WithLookups()[1], nil).SQL, b.Present(b.Keys(keys[:1])).SQL, b.Count(nil).SQL)
	for n := range e.Nodes() {
		log := goldenLog(n.Table)
		r.add(b.Images(query.Versioned{Node: n, Rows: s.Versioned(engine.Window{Log: log, Table: n.Table}), Values: log.Valued(), AuditedOnly: true}).SQL)
	}
	filter := &change.Predicate{Test: change.TestOr}
	for _, test := range []change.Test{change.TestNull, change.TestTrue, change.TestIn, change.TestAtLeast, change.TestBelow, change.TestContains} {
		filter.Operands = append(filter.Operands, change.Predicate{Test: test, Column: 1, Values: keys[0][1:]})
	}
	r.add(b.Matching(b.Range(keys[0], nil), filter, 10).SQL, b.CountMatching(filter).SQL)
}

// TestGolden holds the generated T-SQL still, and has a parser read each statement.
func TestGolden(t *testing.T) {
	for name, c := range map[string]struct {
		capture Capture
		record  func(context.Context, *recorder, sqlserver)
	}{
		"triggers": {Triggers, recordSource}, "native": {Native, recordSource}, "read-only": {ReadOnly, recordReadOnly},
		"target": {Native, recordTarget}, "entity": {Native, recordEntity},
		"export": {Native, recordExport}, "history": {Triggers, recordHistory},
	} {
		var r recorder
		c.record(t.Context(), &r, sqlserver{capture: c.capture})
		for _, statement := range r.statements {
			if _, err := parser.Parse(t.Context(), strings.NewReader(statement)); err != nil {
				t.Errorf("%s: %v in:\n%s", name, err, statement)
			}
		}
		path, got := filepath.Join("testdata", name+".sql"), strings.Join(r.statements, "\nGO\n")+"\nGO\n"
		if *update {
			must(0, os.WriteFile(path, []byte(got), 0o644))
		}
		if diff := cmp.Diff(string(must(os.ReadFile(path))), got); diff != "" {
			t.Errorf("%s differs; if that is meant, run the test with -update:\n%s", path, diff)
		}
	}
	if _, err := parser.Parse(t.Context(), strings.NewReader("SELECT CAST(a int) FROM t")); err == nil {
		t.Error("the parser accepts a broken statement")
	}
}
