package mysql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// nextSeq numbers the rows of all logs in one order. Unlike AUTO_INCREMENT, it
// holds no lock while a statement logs many rows.
const nextSeq = "UUID_SHORT() & 9223372036854775807"

// opConfirm marks the row that vouches for those of a cascade.
const opConfirm engine.LogOp = 0

// misfits are the errors of a trigger that no longer fits its tables: a column or
// table is gone, a value does not fit or compare, or a number came round again.
const misfits = "1054, 1062, 1146, 1264, 1265, 1267, 1292, 1300, 1366, 1367, 1406, 1416, 3140, 4078"

// errInUse refuses FOR UPDATE on a table that the application's statement uses.
const errInUse = 1442

var audit = []engine.Assignment{
	{Column: "logged_at", To: "UTC_TIMESTAMP(6)"},
	{Column: "actor", To: "LEFT(USER(), CHAR_LENGTH(USER()) - LOCATE('@', REVERSE(USER())))"},
	{Column: "context", To: "NULLIF(CONVERT(@tidemark_context USING utf8mb4), '')"},
}

type trigger struct{ name, event, table, body string }

// triggers writes the triggers of one log.
type triggers struct {
	mysql
	log   engine.Log
	table change.Table
}

func triggerPrefix(log engine.Log) string { return fmt.Sprintf("%s%d_", change.Prefix, log.ID) }

func (t triggers) all(cascades []cascade) []trigger {
	olds, news := side{engine.LogColumn.Old, t.of("OLD")}, side{engine.LogColumn.New, t.of("NEW")}
	update := t.append(engine.LogUpdate, slices.Concat(t.values(t.log.Valued(), olds, news), t.mask(olds.row, news.row)), "")
	all := []trigger{
		t.trigger("insert", "AFTER INSERT", t.log.Table.Name, t.logRow(engine.LogInsert, news)),
		// Without a column that only the mask needs, any column may have changed.
		t.trigger("update", "AFTER UPDATE", t.log.Table.Name, attempt(update, misfits, t.logRow(engine.LogUpdate, olds, news))),
		t.trigger("delete", "AFTER DELETE", t.log.Table.Name, t.logRow(engine.LogDelete, olds)),
	}
	groups := map[string][]cascade{}
	for _, c := range cascades {
		role := fmt.Sprintf("%.8s_%s", engine.Hash(c.origin()), strings.ToLower(c.event()))
		groups[role] = append(groups[role], c)
	}
	for _, role := range slices.Sorted(maps.Keys(groups)) {
		all = append(all, t.onParent(role, groups[role])...)
	}
	return all
}

func (c cascade) event() string {
	if c.onDelete {
		return "DELETE"
	}
	return "UPDATE"
}

// trigger logs a gap rather than fail a write, and does nothing if the log is gone.
func (t triggers) trigger(role, event, table, body string) trigger {
	gap := t.note(nextSeq, engine.LogUnreadable)
	return trigger{triggerPrefix(t.log) + role, event, table, attempt(body, misfits, attempt(gap, fmt.Sprint(errNoTable), "BEGIN END"))}
}

// attempt runs a statement, and another instead if that meets one of some errors.
func attempt(statement, errors, otherwise string) string {
	return block("DECLARE EXIT HANDLER FOR "+errors+indent("\n"+otherwise), statement)
}

func block(statements ...string) string {
	return "BEGIN\n  " + indent(strings.Join(statements, ";\n")) + ";\nEND"
}

// indent leaves alone a line break inside a quoted name.
func indent(sql string) string {
	parts := strings.Split(sql, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.ReplaceAll(parts[i], "\n", "\n  ")
	}
	return strings.Join(parts, "`")
}

func when(condition string, statements ...string) string {
	return fmt.Sprintf("IF %s THEN\n  %s;\nEND IF", condition, indent(strings.Join(statements, ";\n")))
}

// note logs a row that is no change.
func (t triggers) note(seq string, op engine.LogOp) string {
	return fmt.Sprintf("INSERT INTO %s (seq, op) VALUES (%s, %d)", logName(t.log), seq, op)
}

// append logs one row, or one for each that source finds.
func (t triggers) append(op engine.LogOp, fields []engine.Assignment, source string) string {
	return t.appendAs(nextSeq, op, fields, source)
}

func (t triggers) appendAs(seq string, op engine.LogOp, fields []engine.Assignment, source string) string {
	fields = append([]engine.Assignment{{Column: "seq", To: seq}, {Column: "op", To: fmt.Sprint(op)}}, fields...)
	if t.log.Audit != 0 {
		fields = append(fields, audit...)
	}
	names := engine.List(engine.Map(fields, func(f engine.Assignment) string { return f.Column }))
	values := engine.List(engine.Map(fields, func(f engine.Assignment) string { return f.To }))
	if source == "" {
		return fmt.Sprintf("INSERT INTO %s (%s)\nVALUES (%s)", logName(t.log), names, values)
	}
	return fmt.Sprintf("INSERT INTO %s (%s)\nSELECT %s\n%s", logName(t.log), names, values, source)
}

// image gives the expression of each column of a row.
type image func(column string) string

func (t triggers) of(alias string) image {
	return func(column string) string { return alias + "." + t.Quote(column) }
}

// side is a row before or after a change, and its places in the log.
type side struct {
	field func(engine.LogColumn) string
	row   image
}

func (triggers) values(columns []engine.LogColumn, sides ...side) []engine.Assignment {
	var fields []engine.Assignment
	for _, s := range sides {
		for _, c := range columns {
			fields = append(fields, engine.Assignment{Column: s.field(c), To: s.row(c.Name)})
		}
	}
	return fields
}

// logRow logs the trigger's own row. If a spare column no longer fits, it logs
// the others, and a row that says so.
func (t triggers) logRow(op engine.LogOp, sides ...side) string {
	whole := t.append(op, t.values(t.log.Valued(), sides...), "")
	essential := slices.DeleteFunc(t.log.Valued(), func(c engine.LogColumn) bool { return c.Spare })
	var fills []string
	for _, c := range t.log.Valued() {
		if c.Spare {
			fills = append(fills, fmt.Sprintf("UPDATE %s SET %s WHERE seq = own_seq", logName(t.log), engine.Assignments(t, t.values([]engine.LogColumn{c}, sides...))))
		}
	}
	if fills == nil {
		return whole
	}
	return attempt(whole, misfits, block(
		"DECLARE own_seq bigint DEFAULT "+nextSeq,
		t.note(nextSeq, engine.LogPartial),
		t.appendAs("own_seq", op, t.values(essential, sides...), ""),
		block(slices.Insert(fills, 0, "DECLARE CONTINUE HANDLER FOR "+misfits+" BEGIN END")...)))
}

func (t triggers) mask(before, after image) []engine.Assignment {
	return engine.Map(engine.Words(t.log.Columns), func(word engine.Word) engine.Assignment {
		bits := []string{"0"}
		for _, c := range word.Columns {
			if was, is := before(c.Name), after(c.Name); was != is {
				bits = append(bits, fmt.Sprintf("%d * %s", c.Bit(), t.Differs([]string{was}, []string{is}, t.table.Select([]string{c.Name}))))
			}
		}
		return engine.Assignment{Column: word.Name, To: strings.Join(bits, "\n  + ")}
	})
}

// onParent writes the triggers for cascades that start alike, which fire none of
// their own. One logs the rows beforehand, under a number. The other confirms
// that number, unless IGNORE has skipped the parent's row.
func (t triggers) onParent(role string, cascades []cascade) []trigger {
	batch, first := "@"+triggerPrefix(t.log)+role, cascades[0]
	var statements, moves []string
	for _, c := range cascades {
		statement := t.logCascade(c, batch)
		if !c.onDelete {
			moved := moved(c.steps[0].ParentColumns, t.of("OLD"), t.of("NEW"))
			if statement = when(moved, statement); !slices.Contains(moves, moved) {
				moves = append(moves, moved)
			}
		}
		statements = append(statements, statement)
	}
	applies := "@@foreign_key_checks"
	if moves != nil {
		applies = engine.All(applies, engine.Any(moves...))
	}
	confirm := t.note(batch, opConfirm)
	return []trigger{
		t.trigger("before_"+role, "BEFORE "+first.event(), first.origin(), when(applies, slices.Insert(statements, 0, "SET "+batch+" = "+nextSeq)...)),
		t.trigger("after_"+role, "AFTER "+first.event(), first.origin(), when(engine.All(applies, batch+" IS NOT NULL"), confirm, "SET "+batch+" = NULL")),
	}
}

// moved is the condition that a referenced key changes, as InnoDB sees it: bytewise.
func moved(columns []string, before, after image) string {
	return engine.Any(engine.Map(columns, func(c string) string { return differs(asBytes(before(c)), asBytes(after(c))) })...)
}

// logCascade logs the rows that a chain is about to reach. It takes the locks
// that the cascade will, since a plain read misses rows committed meanwhile.
func (t triggers) logCascade(c cascade, batch string) string {
	before, after := t.of("OLD"), t.of("NEW")
	var tables, conditions []string
	for i, s := range c.steps {
		alias := fmt.Sprintf("c%d", i)
		row := t.of(alias)
		tables = append(tables, t.Quote(s.child)+" "+alias)
		conditions = append(conditions, engine.Equal(engine.Map(s.Columns, row), engine.Map(s.ParentColumns, before)))
		if i > 0 && !c.steps[i-1].deletes {
			conditions = append(conditions, moved(s.ParentColumns, before, after))
		}
		if s.child == s.Parent.Name {
			// A row may be its own parent.
			conditions = append(conditions, moved(s.ParentColumns, before, row))
		}
		before, after = row, s.apply(row, after)
	}
	op, fields := engine.LogDelete, append(t.values(t.log.Valued(), side{engine.LogColumn.Old, before}), engine.Assignment{Column: "batch", To: batch})
	if !c.steps[len(c.steps)-1].deletes {
		op, fields = engine.LogUpdate, slices.Concat(fields, t.values(t.log.Valued(), side{engine.LogColumn.New, after}), t.mask(before, after))
	}
	insert := t.append(op, fields, fmt.Sprintf("FROM %s\nWHERE %s", strings.Join(tables, " STRAIGHT_JOIN "), engine.All(conditions...)))
	return attempt(insert+" FOR UPDATE", fmt.Sprint(errInUse), insert+" LOCK IN SHARE MODE")
}

// apply returns a row as a step leaves it, given its parent's new values.
func (s step) apply(row, parent image) image {
	return func(column string) string {
		switch {
		case !slices.Contains(s.columns, column):
			return row(column)
		case s.nulls:
			return "NULL"
		default:
			return parent(s.ParentColumns[slices.Index(s.Columns, column)])
		}
	}
}
