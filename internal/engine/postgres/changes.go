package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// unseen selects the ranges of transaction ids that snapshot from did not see,
// up to the end of snapshot to: each one then in progress, and all later ones.
// One range from xmin would rescan the log for as long as an old transaction stays open.
func unseen(from, to string) string {
	return fmt.Sprintf(`SELECT x AS lo, x AS hi FROM pg_snapshot_xip(%[1]s) x
UNION ALL SELECT pg_snapshot_xmax(%[1]s), pg_snapshot_xmax(%[2]s)`, from, to)
}

// selectLog selects the log rows that meet a condition, for [layout.value] to read.
func selectLog(log engine.Log, condition string) string {
	list := "*"
	if stampOf(log).packed {
		// A subscript of a stored array would fetch and decompress all of it, for each value.
		list += fmt.Sprintf(", %[1]s || '{}' AS read_%[1]s, %[2]s || '{}' AS read_%[2]s", oldValues, newValues)
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s", list, logName(log), condition)
}

// inRange reads the log rows of range r. OFFSET 0 keeps it an index scan per
// range, whatever the statistics of a young log say.
func inRange(log engine.Log) string {
	return fmt.Sprintf("LATERAL (%s OFFSET 0) l", selectLog(log, "xid BETWEEN r.lo AND r.hi"))
}

// maxSelected is the most columns that a SELECT has, less some that the planner adds.
const maxSelected = 1650

// selectLogged selects leading, and then the operation, mask and values of the log rows l in from.
func (p postgres) selectLogged(w engine.Window, leading []string, from string) string {
	if w.AtMost > 0 {
		// The limit cuts nothing off. It is there for the planner.
		from += fmt.Sprintf(" LIMIT %d", w.AtMost)
	}
	list := slices.Concat(leading, []string{"l.op"})
	for _, word := range engine.Words(w.Log.Columns) {
		list = append(list, "l."+word.Name)
	}
	layout := stampOf(w.Log).layout
	var olds, news []string
	for _, logged := range w.Log.Valued() {
		column, exists := w.Table.Column(logged.Name)
		if !exists || p.Stored(column) != logged.Stored {
			continue
		}
		before := p.Cast(layout.value(oldSide, logged), column) + " AS " + logged.Old()
		after := p.Cast(layout.value(newSide, logged), column) + " AS " + logged.New()
		if layout.hasColumns(logged) {
			list = append(list, before, after)
		} else {
			olds = append(olds, before)
			news = append(news, after)
		}
	}
	if all := slices.Concat(list, olds, news); len(all) <= maxSelected {
		return fmt.Sprintf("SELECT %s FROM %s", engine.List(all), from)
	}
	// A join may have more columns than a SELECT, and stands between brackets just as well.
	return fmt.Sprintf(`(SELECT %s, l.read_olds, l.read_news FROM %s) l
CROSS JOIN LATERAL (SELECT %s) before
CROSS JOIN LATERAL (SELECT %s) after`, engine.List(list), from, engine.List(olds), engine.List(news))
}

// value reads a logged value from a row l of [selectLog].
func (l layout) value(s side, c engine.LogColumn) string {
	column := "l." + s.field(c)
	if !l.packed {
		return column
	}
	array := "l.read_" + s.array
	if !c.Optional && l.hasColumns(c) {
		// A key is nearly always in its column, and then the array is not fetched.
		array = "l." + s.array
	}
	element := fmt.Sprintf("CAST(%s[%d] AS %s)", array, c.Slot+1, c.Stored)
	if !l.hasColumns(c) {
		return element
	}
	return fmt.Sprintf("coalesce(%s, %s)", column, element)
}

// beforeFirstCut is a snapshot that sees nothing.
const beforeFirstCut = "1:1:"

// snapshot spells a cut's mark.
func (p postgres) snapshot(cut engine.Cut) string {
	return p.Literal(cmp.Or(cut.Mark, beforeFirstCut)) + "::pg_snapshot"
}

func (p postgres) Changes(w engine.Window) string {
	return p.selectLogged(w, nil, fmt.Sprintf("(%s) r, %s WHERE pg_visible_in_snapshot(l.xid, %s)",
		unseen(p.snapshot(w.From), p.snapshot(w.To)), inRange(w.Log), p.snapshot(w.To)))
}

func (p postgres) Versioned(w engine.Window) string {
	return p.selectLogged(w, []string{"c.version", "abs(l.seq) AS seq", "l.logged_at", "l.actor", "l.context"}, p.byCut(w))
}

func (p postgres) Extent(w engine.Window) string {
	return "SELECT count(*), min(c.version), max(c.version) FROM " + p.byCut(w)
}

// byCut joins each cut c of a window to the log rows l that it was first to see.
// The last cut is spelled out, as it was stored after the reader's snapshot began.
func (p postgres) byCut(w engine.Window) string {
	return fmt.Sprintf(`(SELECT version, lag(seen, 1, %[6]s) OVER (ORDER BY version) AS before, seen FROM (
  SELECT version, mark::pg_snapshot FROM tidemark.cuts WHERE version >= %[1]d AND version < %[2]d
  UNION ALL SELECT %[2]d, %s) cuts (version, seen)) c,
LATERAL (%s) r, %s
WHERE pg_visible_in_snapshot(l.xid, c.seen)`, w.From.Version, w.To.Version, p.snapshot(w.To), unseen("c.before", "c.seen"), inRange(w.Log), p.snapshot(w.From))
}

func (postgres) Prune(ctx context.Context, conn engine.Conn, log engine.Log, upTo engine.Cut, limit int) (int64, error) {
	return conn.Exec(ctx, fmt.Sprintf(`WITH silenced AS (DELETE FROM tidemark.alarms WHERE log = %[3]d AND pg_visible_in_snapshot(xid, $1::pg_snapshot))
DELETE FROM %[1]s WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM %[1]s WHERE xid < pg_snapshot_xmax($1::pg_snapshot) AND pg_visible_in_snapshot(xid, $1::pg_snapshot)
  ORDER BY xid LIMIT %[2]d))`, logName(log), limit, log.ID), change.Text(upTo.Mark))
}

func (p postgres) Measure(ctx context.Context, conn engine.Conn, logs []engine.Log) ([]engine.Size, error) {
	var sizes []engine.Size
	err := inBatches(ctx, conn, logs, func(logs []engine.Log) error {
		measured, err := p.measure(ctx, conn, logs)
		sizes = append(sizes, measured...)
		return err
	})
	return sizes, err
}

func (p postgres) measure(ctx context.Context, conn engine.Conn, logs []engine.Log) ([]engine.Size, error) {
	args := &engine.Args{Dialect: p}
	rows := make([]string, len(logs))
	for i, log := range logs {
		rows[i] = fmt.Sprintf("(%d, (SELECT count(*) FROM %s), '%[2]s'::regclass, to_regclass(%s))",
			i, logName(log), args.Add(change.Text(engine.QuoteTable(p, log.Table))))
	}
	return engine.MeasureRows(ctx, conn, `SELECT v.log_rows, pg_total_relation_size(v.log), t.rows, t.bytes
FROM (VALUES `+engine.List(rows)+`) v (place, log_rows, log, tracked),
LATERAL (SELECT sum(coalesce(nullif(c.reltuples, -1)::bigint, pg_stat_get_live_tuples(c.oid)))::bigint, sum(pg_total_relation_size(c.oid))::bigint
  FROM pg_class c WHERE c.relkind = 'r' AND c.oid = ANY (v.tracked || ARRAY(SELECT relid FROM pg_partition_tree(v.tracked)))) t (rows, bytes)
ORDER BY v.place`, args.Values...)
}
