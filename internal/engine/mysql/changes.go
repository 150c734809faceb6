package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// inWindow selects from the log l. Rows with no version are the last cut's only
// in the snapshot that it was made of, which does not see the cut itself.
func (m mysql) inWindow(w engine.Window) string {
	return fmt.Sprintf(`FROM %s l FORCE INDEX (version) WHERE l.op BETWEEN 1 AND %d
AND (l.version > %d AND l.version <= %d OR l.version IS NULL AND NOT EXISTS (SELECT 1 FROM %s WHERE version >= %[4]d))`,
		logName(w.Log), engine.LogDelete, w.From.Version, w.To.Version, m.Registry(engine.RegistryCuts))
}

func loggedFields(log engine.Log) []string {
	return append([]string{"l.op"}, engine.Map(log.Fields(nil, ""), func(f engine.Field) string { return "l." + f.Name })...)
}

func (m mysql) Changes(w engine.Window) string {
	return fmt.Sprintf("SELECT %s %s", engine.List(loggedFields(w.Log)), m.inWindow(w))
}

// Versioned keeps a cascade's rows if it was confirmed. Of a row that several
// chains reach, it keeps only the first delete, if there is one.
func (m mysql) Versioned(w engine.Window) string {
	list := fmt.Sprintf("COALESCE(l.version, %d) AS version, l.seq, l.logged_at, l.actor, l.context, %s", w.To.Version, engine.List(loggedFields(w.Log)))
	direct := fmt.Sprintf("SELECT %s %s AND l.batch IS NULL", list, m.inWindow(w))
	if stampOf(w.Log).cascades == digestCascades(nil) {
		return direct
	}
	row := engine.Map(w.Log.Select(w.Log.Key), func(c engine.LogColumn) string { return "l." + c.Old() })
	if len(row) == 0 {
		row = []string{"l.seq"}
	}
	return fmt.Sprintf(`%s
UNION ALL
SELECT %s FROM (
  SELECT l.*, min(CASE WHEN l.op = %d THEN l.seq END) OVER (PARTITION BY l.batch, %s) AS first_delete
  %s AND EXISTS (SELECT 1 FROM %s confirmation WHERE confirmation.seq = l.batch)
) l WHERE l.seq = COALESCE(l.first_delete, l.seq)`, direct, list, engine.LogDelete, engine.List(row), m.inWindow(w), logName(w.Log))
}

func (m mysql) Extent(w engine.Window) string {
	return fmt.Sprintf("SELECT count(*), min(COALESCE(l.version, %d)), max(COALESCE(l.version, %[1]d)) %s", w.To.Version, m.inWindow(w))
}

func (mysql) Prune(ctx context.Context, conn engine.Conn, log engine.Log, upTo engine.Cut, limit int) (int64, error) {
	seqs, last, err := pick(ctx, conn, log, fmt.Sprintf("version BETWEEN 1 AND %d", upTo.Version), limit)
	if err != nil || last == 0 {
		return 0, err
	}
	return conn.Exec(ctx, "DELETE l FROM "+listed(log), seqs)
}

func (m mysql) Measure(ctx context.Context, conn engine.Conn, logs []engine.Log) ([]engine.Size, error) {
	args := &engine.Args{Dialect: m}
	estimate := func(figure, table string) string {
		return fmt.Sprintf("(SELECT CAST(max(%s) AS SIGNED) FROM information_schema.tables WHERE table_schema = database() AND table_name = %s)", figure, args.Add(change.Text(table)))
	}
	const bytes = "data_length + index_length"
	sizes := engine.Map(logs, func(log engine.Log) string {
		return fmt.Sprintf("SELECT (SELECT count(*) FROM %s WHERE seq > 0), %s, %s, %s", logName(log),
			estimate(bytes, logName(log)), estimate("table_rows", log.Table.Name), estimate(bytes, log.Table.Name))
	})
	return engine.MeasureRows(ctx, conn, strings.Join(sizes, "\nUNION ALL "), args.Values...)
}
