package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// trigger writes the function behind a table's triggers.
//
// PL/pgSQL plans a statement only when it reaches it, so each one that names
// columns sits behind a guard, and no ALTER TABLE can make a write fail. An
// exception block around it would do the same at the price of a transaction id per row.
type trigger struct {
	postgres
	log    engine.Log
	layout layout
	table  change.Table
	oid    int64
	// textual lists the columns whose type is an enum or a kind of string.
	textual []string
}

// Inside the function, current_user is its owner, not the writer.
var audit = []engine.Assignment{
	{Column: "logged_at", To: "clock_timestamp()"},
	{Column: "actor", To: "coalesce(nullif(current_setting('role'), 'none'), session_user)"},
	{Column: "context", To: "nullif(current_setting('tidemark.context', true), '')"},
}

// textSettings fix how values become text, which is otherwise up to the writer's session.
const textSettings = `SET DateStyle = 'ISO, YMD' SET TimeZone = 'UTC' SET IntervalStyle = postgres
SET extra_float_digits = 3 SET bytea_output = hex SET lc_monetary = 'C'`

// function returns the statement that creates the function, and the digest of its body.
func (t trigger) function() (statement, digest string) {
	body, settings := t.body(), "SET search_path = pg_catalog, pg_temp"
	if t.dependsOnSettings() {
		// Only the body is in the stamp.
		body = "\n/* Runs with fixed settings for the text of values. */" + body
		settings += "\n" + textSettings
	}
	statement = fmt.Sprintf("CREATE OR REPLACE FUNCTION %s RETURNS trigger\nLANGUAGE plpgsql SECURITY DEFINER %s AS %s",
		functionName(t.log), settings, dollarQuote(body))
	return statement, bodyDigest(body)
}

// dependsOnSettings spares most tables the cost of [textSettings], which is paid for each row.
func (t trigger) dependsOnSettings() bool {
	return t.layout.packed || slices.ContainsFunc(t.log.Valued(), func(c engine.LogColumn) bool {
		column, _ := t.table.Column(c.Name)
		return !isPortable(column.Type.Native) && !slices.Contains(t.textual, c.Name)
	})
}

func (t trigger) body() string {
	olds, news := t.values(oldSide), t.values(newSide)
	var body strings.Builder
	branch := func(test string, op engine.LogOp, fields ...[]engine.Assignment) {
		all := append([]engine.Assignment{{Column: "op", To: fmt.Sprint(op)}}, slices.Concat(fields...)...)
		if t.log.Audit != 0 {
			all = append(all, audit...)
		}
		fmt.Fprintf(&body, "  %s\n    %s;\n", test, t.insert(all))
		if op > engine.LogDelete {
			fmt.Fprintf(&body, "    %s;\n", t.alarm(op))
		}
	}
	essential, _ := splitOptional(t.log.Valued())
	fmt.Fprintf(&body, foreignTable, t.oid)
	branch("ELSIF NOT "+t.guard(essential)+" THEN", engine.LogUnreadable)
	body.WriteString(t.partial())
	branch("ELSIF TG_OP = 'INSERT' THEN", engine.LogInsert, news)
	if words := engine.Words(t.log.Columns); words != nil {
		masked := slices.Concat(change.Map(words, func(w engine.Word) []engine.LogColumn { return w.Columns })...)
		branch("ELSIF TG_OP = 'UPDATE' AND "+t.guard(masked)+" THEN", engine.LogUpdate, olds, news, change.Map(words, t.word))
	}
	branch("ELSIF TG_OP = 'UPDATE' THEN", engine.LogUpdate, olds, news)
	branch("ELSIF TG_OP = 'DELETE' THEN", engine.LogDelete, olds)
	branch("ELSE", engine.LogTruncate)
	return fmt.Sprintf(keepingLastval, body.String())
}

func (t trigger) insert(fields []engine.Assignment) string {
	return fmt.Sprintf("INSERT INTO %s (%s)\n    VALUES (%s)", logName(t.log),
		engine.List(change.Map(fields, func(f engine.Assignment) string { return f.Column })),
		engine.List(change.Map(fields, func(f engine.Assignment) string { return f.To })))
}

// foreignTable keeps a role that may use the schema from writing to the log through a trigger of its own.
// Revoking EXECUTE would do that too, but would keep the application from creating partitions.
const foreignTable = `  IF TG_RELID <> %d AND (pg_partition_root(TG_RELID) = pg_partition_root(%[1]d)) IS NOT TRUE THEN
    NULL;
`

// keepingLastval frames the branches. Numbering a log row replaces lastval(), which
// drivers report as the inserted id, so it is put back. A session's lastval() is
// its own, whatever others set. The exception block writes nothing, and so takes
// no transaction id.
const keepingLastval = `
DECLARE
  drawn bigint;
BEGIN
  BEGIN
    drawn := lastval();
  EXCEPTION WHEN object_not_in_prerequisite_state OR insufficient_privilege THEN
  END;
%s  END IF;
  IF drawn IS NOT NULL THEN
    drawn := setval('tidemark.echo', drawn, nextval('tidemark.echo') IS NOT NULL);
  END IF;
  RETURN NULL;
END
`

func (t trigger) alarm(op engine.LogOp) string {
	return fmt.Sprintf("INSERT INTO tidemark.alarms (log, op) VALUES (%d, %d) ON CONFLICT DO NOTHING", t.log.ID, op)
}

// guard names the table by its oid, which a rename keeps.
func (t trigger) guard(columns []engine.LogColumn) string {
	if len(columns) == 0 {
		return "true"
	}
	var names, types []string
	for _, logged := range columns {
		column, _ := t.table.Column(logged.Name)
		names = append(names, t.Literal(column.Name))
		types = append(types, t.Literal(cmp.Or(column.Declared, baseType(column))))
	}
	return fmt.Sprintf("tidemark.fits('%d'::regclass, ARRAY[%s], ARRAY[%s])", t.oid, engine.List(names), engine.List(types))
}

// side is the old or the new state of a row: the trigger's record, and its places in the log.
type side struct {
	record, array string
	field         func(engine.LogColumn) string
}

var (
	oldSide = side{record: "OLD", array: oldValues, field: engine.LogColumn.Old}
	newSide = side{record: "NEW", array: newValues, field: engine.LogColumn.New}
)

func (t trigger) values(s side) []engine.Assignment {
	plain, packed := t.layout.split(t.log.Valued())
	fields := t.plainValues(s, plain)
	if packed != nil {
		fields = append(fields, engine.Assignment{Column: s.array, To: t.packedValues(s, packed)})
	}
	return fields
}

func (t trigger) plainValues(s side, columns []engine.LogColumn) []engine.Assignment {
	return change.Map(columns, func(c engine.LogColumn) engine.Assignment {
		return engine.Assignment{Column: s.field(c), To: s.record + "." + t.Quote(c.Name)}
	})
}

func (t trigger) packedValues(s side, columns []engine.LogColumn) string {
	elements := slices.Repeat([]string{"NULL"}, len(t.log.Columns))
	for _, column := range columns {
		elements[column.Slot] = t.text(s, column)
	}
	return "ARRAY[" + engine.List(elements) + "]::text[]"
}

func (t trigger) text(s side, c engine.LogColumn) string {
	value := s.record + "." + t.Quote(c.Name)
	if c.Stored == "bpchar" {
		// A cast would drop the padding.
		return "textin(bpcharout(" + value + "))"
	}
	return value + "::text"
}

func (t trigger) word(word engine.Word) engine.Assignment {
	bits := change.Map(word.Columns, func(c engine.LogColumn) string {
		before, after := "OLD."+t.Quote(c.Name), "NEW."+t.Quote(c.Name)
		changed := before + " IS DISTINCT FROM " + after
		if column, _ := t.table.Column(c.Name); column.Type.Kind == change.KindText && hasExactEquality(column) {
			// The column's collation can change without its type.
			changed += ` COLLATE "C"`
		} else if !hasExactEquality(column) {
			changed = imagesDiffer(before, after)
		}
		return fmt.Sprintf("CASE WHEN %s THEN %d::bigint ELSE 0 END", changed, c.Bit())
	})
	return engine.Assignment{Column: word.Name, To: strings.Join(bits, "\n      + ")}
}

// dollarQuote picks a tag that no column's name holds.
func dollarQuote(body string) string {
	tag := "$body$"
	for strings.Contains(body, tag) {
		tag = "$_" + tag[1:]
	}
	return tag + body + tag
}

// bodyDigest ignores white space, which a script may change on its way to the server.
func bodyDigest(body string) string { return engine.Hash(strings.Fields(body)...) }
