package mysql

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// DDL commits at once here, so a plan may stop anywhere. Every statement can run
// again, a log counts only once the registry names it, and Leftovers finds the rest.

//go:embed registry.sql
var registrySQL string

func logName(log engine.Log) string { return fmt.Sprintf("%slog_%d", change.Prefix, log.ID) }

func (mysql) Registry(name string) string { return change.Prefix + name }

func (m mysql) IsSetUp(ctx context.Context, c engine.Conn) (bool, error) {
	found, err := engine.First(ctx, c, "SELECT 1 FROM "+m.Registry(engine.RegistryMeta))
	if hasNumber(err, errNoTable) {
		return false, nil
	}
	if errors.Is(err, engine.ErrDenied) {
		// The server does not say whether a table that may not be read exists.
		return false, c.(*conn).lacking("read tidemark's own tables", "SELECT ON "+m.everyTable())
	}
	return found != nil, err
}

// Prelude waits for a table as briefly as the server can, since writers queue
// behind that wait. The plan is then retried.
func (m mysql) Prelude() []string {
	return []string{fmt.Sprintf("DO GET_LOCK(%s, 31536000)", m.cutLock()), "SET lock_wait_timeout = 1, " + sqlMode}
}

func (mysql) Setup() []string { return engine.Statements(registrySQL) }

var registryTables = []string{engine.RegistryMeta, engine.RegistryCuts, engine.RegistryTables, engine.RegistryReaders}

func (m mysql) Teardown() []string {
	return []string{"DROP TABLE IF EXISTS " + engine.List(engine.Map(registryTables, m.Registry))}
}

// Stored keeps an ENUM or a SET as text, so that it may gain members.
func (mysql) Stored(column change.Column) string {
	if isOneOf(column.Type, "enum", "set") {
		return "text" + collate + column.Collation
	}
	return column.Type.Native
}

// stamp is what a log's triggers and cascades were, and the triggers' names.
type stamp struct {
	triggers, cascades string
	roles              []string
}

func (s stamp) String() string {
	return strings.Join(append([]string{s.triggers, s.cascades}, s.roles...), "/")
}

func stampOf(log engine.Log) stamp {
	if parts := strings.Split(log.Stamp, "/"); len(parts) > 2 {
		return stamp{parts[0], parts[1], parts[2:]}
	}
	return stamp{}
}

func digestTriggers(triggers []trigger) string {
	lines := engine.Map(triggers, func(t trigger) string {
		// The catalog undoes the doubling of a quote, and clients reflow a script.
		return fmt.Sprint(t.name, t.event, t.table, strings.Fields(strings.ReplaceAll(t.body, "`", "")))
	})
	slices.Sort(lines)
	return engine.Hash(lines...)
}

func (m mysql) Install(ctx context.Context, conn engine.Conn, log engine.Log, previous *engine.Log, table change.Table) ([]string, string, error) {
	keys, err := readForeignKeys(ctx, conn)
	if err != nil {
		return nil, "", err
	}
	cascades, _ := keys.cascadesInto(log.Table.Name)
	all := triggers{m, log, table}.all(cascades)
	next := stamp{triggers: digestTriggers(all), cascades: digestCascades(cascades)}
	var creates, locks []string
	for _, t := range all {
		next.roles = append(next.roles, strings.TrimPrefix(t.name, triggerPrefix(log)))
		creates = append(creates, fmt.Sprintf("CREATE TRIGGER %s %s ON %s FOR EACH ROW\n%s", t.name, t.event, m.Quote(t.table), t.body))
		locks = append(locks, m.Quote(t.table)+" WRITE")
	}
	if previous == nil {
		return append(createLog(log), creates...), next.String(), nil
	}
	alters, err := m.extendLog(ctx, conn, log)
	slices.Sort(locks)
	// No write may fall between the old triggers and the new.
	return slices.Concat(alters, []string{"LOCK TABLES " + engine.List(slices.Compact(locks))},
		dropTriggers(*previous), creates, []string{"UNLOCK TABLES"}), next.String(), err
}

var inlineText = regexp.MustCompile(`^(var)?char\(\d+\)`)

// logFields keeps an audited log's text off the row, which could not hold all of it twice.
func logFields(log engine.Log) []engine.Field {
	log.Columns = slices.Clone(log.Columns)
	for i, column := range log.Columns {
		if log.Audit != 0 && !slices.Contains(log.Key, column.Name) {
			log.Columns[i].Stored = inlineText.ReplaceAllString(column.Stored, "text")
		}
	}
	return log.Fields(nil, "bigint")
}

func define(f engine.Field) string { return f.Name + " " + f.Type + " NULL" }

// createLog leaves a row in the log for good: a bulk insert locks an empty table whole.
func createLog(log engine.Log) []string {
	fields := slices.Concat([]string{"seq bigint PRIMARY KEY", "version bigint", "op tinyint NOT NULL", "batch bigint",
		"logged_at datetime(6)", "actor longtext", "context longtext"}, engine.Map(logFields(log), define), []string{"KEY version (version)"})
	return []string{
		fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = InnoDB COLLATE utf8mb4_bin", logName(log), engine.List(fields)),
		fmt.Sprintf("INSERT INTO %s (seq, version, op) VALUES (0, 0, %d)", logName(log), opConfirm),
	}
}

// extendLog asks which columns the log has, as a plan that failed may have added some.
func (m mysql) extendLog(ctx context.Context, conn engine.Conn, log engine.Log) ([]string, error) {
	tables, err := m.readTables(ctx, conn, []change.TableName{{Name: logName(log)}})
	existing := tables[logName(log)]
	if err != nil || existing == nil {
		return nil, err
	}
	var additions []string
	for _, field := range logFields(log) {
		if _, present := existing.Column(field.Name); !present {
			additions = append(additions, "ADD COLUMN "+define(field))
		}
	}
	if additions == nil {
		return nil, nil
	}
	return []string{"ALTER TABLE " + logName(log) + " " + engine.List(additions)}, nil
}

func (mysql) Remove(log engine.Log) []string {
	return append(dropTriggers(log), "DROP TABLE IF EXISTS "+logName(log))
}

func dropTriggers(log engine.Log) []string {
	return engine.Map(stampOf(log).roles, func(role string) string { return "DROP TRIGGER IF EXISTS " + triggerPrefix(log) + role })
}

var ownName = regexp.MustCompile(`^` + change.Prefix + `(?:log_(\d+)|(\d+)_(?:(?:before|after)_[0-9a-f]{8}_)?(?:insert|update|delete))$`)

// Leftovers implements [engine.Sweeper].
func (mysql) Leftovers(ctx context.Context, conn engine.Conn, logs []engine.Log) (statements []string, err error) {
	err = conn.Query(ctx, `SELECT 'TRIGGER', trigger_name FROM information_schema.triggers WHERE trigger_schema = database()
UNION ALL SELECT 'TABLE', table_name FROM information_schema.tables WHERE table_schema = database()
ORDER BY 1 DESC, 2`, nil, func(row change.Row) error {
		if found := ownName.FindStringSubmatch(row[1].Text()); found != nil {
			id, _ := strconv.Atoi(found[1] + found[2])
			if !slices.ContainsFunc(logs, func(log engine.Log) bool { return log.ID == id }) {
				statements = append(statements, fmt.Sprintf("DROP %s IF EXISTS %s", row[0].Text(), found[0]))
			}
		}
		return nil
	})
	return statements, err
}

const unseenMigrations = "the server keeps no trace of a column or a cascading foreign key that comes and goes between two runs, " +
	"and runs a newer BEFORE UPDATE trigger after tidemark's; run `tidemark verify` after such a migration"

func (mysql) Advise(ctx context.Context, conn engine.Conn, tables []change.Table) ([]string, error) {
	row, err := engine.First(ctx, conn, "SELECT 1 FROM DUAL WHERE @@log_bin AND @@binlog_format = 'STATEMENT'")
	warnings := []string{unseenMigrations}
	if row != nil {
		warnings = append(warnings, "the binary log is in STATEMENT format, in which the server refuses tidemark's writes; fix: SET GLOBAL binlog_format = 'ROW'")
	}
	if err != nil {
		return nil, err
	}
	keys, err := readForeignKeys(ctx, conn)
	for _, table := range tables {
		cascades, _ := keys.cascadesInto(table.Name.Name)
		parents := engine.Map(cascades, cascade.origin)
		if slices.Sort(parents); len(parents) > 0 {
			warnings = append(warnings, fmt.Sprintf("foreign keys cascade into table %q, so tracking it also puts triggers on %s",
				table.Name, change.QuoteAll(slices.Compact(parents))))
		}
	}
	return warnings, err
}
