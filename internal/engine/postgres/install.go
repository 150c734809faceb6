package postgres

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

//go:embed registry.sql
var registrySQL string

// cutLock is the advisory lock of cuts and plans: "tidemark" in ASCII.
const cutLock = 0x746964656d61726b

var awaitCutLock = fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", cutLock)

func logName(log engine.Log) string      { return fmt.Sprintf("tidemark.log_%d", log.ID) }
func functionName(log engine.Log) string { return fmt.Sprintf("tidemark.capture_%d()", log.ID) }

func (postgres) Registry(name string) string { return "tidemark." + name }

const selectMeta = `SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = 'tidemark' AND c.relname = 'meta'`

func (postgres) IsSetUp(ctx context.Context, conn engine.Conn) (bool, error) {
	var found []change.Row
	err := engine.Pipeline(ctx, conn, engine.Step{SQL: selectMeta, Visit: engine.Collect(&found)})
	return found != nil, err
}

// Prelude gives up on a table's lock sooner than the server looks for
// deadlocks, so the application is never the victim. The plan is then retried.
func (postgres) Prelude() []string {
	return []string{awaitCutLock, "SET LOCAL lock_timeout = '500ms'"}
}

func (postgres) Setup() []string { return engine.Statements(registrySQL) }

// Teardown does not cascade: whatever a user put in the schema stops it.
func (postgres) Teardown() []string {
	return []string{
		dropFunctions(),
		"DROP TABLE IF EXISTS tidemark.meta, tidemark.cuts, tidemark.tables, tidemark.readers, tidemark.alarms",
		"DROP TABLE IF EXISTS tidemark.slot, tidemark.published",
		"DROP SEQUENCE IF EXISTS tidemark.seq, tidemark.echo",
		"DROP FUNCTION IF EXISTS tidemark.fits",
		"DROP SCHEMA tidemark",
		"DROP PUBLICATION IF EXISTS " + publication,
		// No rollback undoes this, so it comes last.
		dropSlot,
	}
}

// Stored keeps a user's own types out of the log, which would block DROP TYPE.
func (postgres) Stored(column change.Column) string {
	if !isPortable(column.Type.Native) {
		return "text"
	}
	return baseType(column)
}

// selectInstallFacts finds a table by name, as a cast to regclass would need rights that the plan is yet to grant.
const selectInstallFacts = `SELECT c.oid, a.attname
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND (SELECT typcategory IN ('E', 'S') FROM pg_type WHERE oid = a.atttypid)
WHERE n.nspname = $1 AND c.relname = $2`

func (p postgres) Install(ctx context.Context, conn engine.Conn, log engine.Log, previous *engine.Log, table change.Table) ([]string, string, error) {
	if count := len(log.Valued()); count > 800 {
		return nil, "", change.Invalidf("table %q would log the values of %d columns, and at most 800 can be read; "+
			"list fewer `fields:` for its history and events", log.Table.Name, count)
	}
	facts, err := engine.Rows(ctx, conn, selectInstallFacts, change.Text(log.Table.Schema), change.Text(log.Table.Name))
	if err != nil {
		return nil, "", err
	}
	if facts == nil {
		return nil, "", change.Transient(fmt.Errorf("table %q was dropped or renamed", log.Table))
	}
	t := trigger{
		postgres: p, log: log, layout: chooseLayout(log, previous), table: table, oid: facts[0][0].Int(),
		textual: change.Map(facts, func(row change.Row) string { return row[1].Text() }),
	}
	if log.FromWAL {
		if reason, err := obstacle(ctx, conn, log, t.layout); reason == "" {
			statements, installed := t.publish(previous)
			return statements, installed, err
		}
	}
	function, digest := t.function()
	installed := stamp{oid: fmt.Sprint(t.oid), digest: digest, layout: t.layout}.String()
	switch {
	case previous == nil:
		return append([]string{t.createLog()}, t.create(function)...), installed, nil
	case isPublished(*previous):
		return t.switching(*previous, append(t.create(function), unpublish(log))...), installed, nil
	default:
		return t.replace(function, *previous), installed, nil
	}
}

var fixedFields = []string{
	"xid xid8 DEFAULT pg_current_xact_id()", "seq bigint DEFAULT nextval('tidemark.seq')", "op smallint",
	"logged_at timestamptz", "actor text", "context text",
}

func (t trigger) createLog() string {
	// A publication of all tables refuses deletes from a table with no primary key.
	fields := slices.Concat(fixedFields, t.layout.fields(t.log), []string{"PRIMARY KEY (xid, seq)"})
	return fmt.Sprintf("CREATE TABLE %s (%s)", logName(t.log), engine.List(fields))
}

func (t trigger) create(function string) []string {
	table := engine.QuoteTable(t, t.log.Table)
	rows := fmt.Sprintf("%s%d", change.Prefix, t.log.ID)
	truncate := rows + "_truncate"
	return []string{
		function,
		fmt.Sprintf("CREATE TRIGGER %s AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION %s", rows, table, functionName(t.log)),
		fmt.Sprintf("CREATE TRIGGER %s AFTER TRUNCATE ON %s EXECUTE FUNCTION %s", truncate, table, functionName(t.log)),
		fmt.Sprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s, ENABLE ALWAYS TRIGGER %s", table, rows, truncate),
	}
}

// replace leaves the triggers as they are, so that no cut sees a gap.
func (t trigger) replace(function string, previous engine.Log) []string {
	// Writers that run the old function must end before the new one counts.
	lock := "LOCK TABLE " + engine.From(t, t.table) + " IN SHARE ROW EXCLUSIVE MODE"
	return slices.Concat([]string{lock}, t.addFields(previous), []string{function})
}

func (t trigger) addFields(previous engine.Log) (statements []string) {
	present := stampOf(previous).fields(previous)
	for _, field := range t.layout.fields(t.log) {
		if !slices.Contains(present, field) {
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", logName(t.log), field))
		}
	}
	return statements
}

// dropTriggers cascades to them, so it finds them on a renamed table too.
func dropTriggers(log engine.Log) string {
	return "DROP FUNCTION IF EXISTS " + functionName(log) + " CASCADE"
}

func (postgres) Remove(log engine.Log) []string {
	stop := dropTriggers(log)
	if isPublished(log) {
		stop = unpublish(log)
	}
	return []string{stop, "DROP TABLE IF EXISTS " + logName(log), fmt.Sprintf("DELETE FROM tidemark.alarms WHERE log = %d", log.ID)}
}

func (p postgres) SourceGrants(role string, tables []change.TableName, logs []engine.Log) []string {
	grants := append(p.grant(role, "SELECT", tables),
		"GRANT USAGE ON SCHEMA tidemark TO "+p.Quote(role),
		"GRANT SELECT, UPDATE ON tidemark.meta, tidemark.tables TO "+p.Quote(role),
		"GRANT SELECT, INSERT, DELETE ON tidemark.cuts, tidemark.readers TO "+p.Quote(role),
		"GRANT SELECT, DELETE ON tidemark.alarms TO "+p.Quote(role))
	for _, log := range logs {
		grants = append(grants, fmt.Sprintf("GRANT SELECT, DELETE ON %s TO %s", logName(log), p.Quote(role)))
	}
	return append(grants, p.slotGrants(role, logs)...)
}

func (p postgres) grant(role, rights string, tables []change.TableName) []string {
	var grants []string
	for _, table := range tables {
		usage := fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s", p.Quote(table.Schema), p.Quote(role))
		if !slices.Contains(grants, usage) {
			grants = append(grants, usage)
		}
		grants = append(grants, fmt.Sprintf("GRANT %s ON %s TO %s", rights, engine.QuoteTable(p, table), p.Quote(role)))
	}
	return grants
}
