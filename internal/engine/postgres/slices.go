package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/engine"
)

const (
	// processes is how many run a parallel query by default: the leader and two workers.
	processes = 3
	// slicedFrom is the fewest transactions in a window that may be worth starting workers for.
	slicedFrom = 1000
)

// Slices spells out the ranges of [unseen]. A join to them, as in Changes, would rule out a parallel plan.
func (p postgres) Slices(ctx context.Context, conn engine.Conn, w engine.Window) ([]string, error) {
	from, fromErr := readMark(w.From)
	to, toErr := readMark(w.To)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	bounds, err := divide(ctx, conn, w.Log, from.xmax, to.xmax)
	if err != nil {
		return nil, err
	}
	slice := func(start, end int64, condition string) string {
		within := engine.All(condition, fmt.Sprintf("xid >= '%d' AND xid < '%d'", start, end))
		// A snapshot sees every transaction below its xmin.
		if end > to.xmin {
			within += " AND pg_visible_in_snapshot(xid, " + p.snapshot(w.To) + ")"
		}
		return p.selectLogged(w, nil, "("+selectLog(w.Log, within)+") l")
	}
	var selects []string
	for i, end := range bounds[1:] {
		selects = append(selects, slice(bounds[i], end, ""))
	}
	if from.inProgress != "" {
		// The bounds keep a long list from being taken for much of a log that has no statistics.
		selects = append(selects, slice(from.xmin, from.xmax, "xid = ANY ("+p.Literal("{"+from.inProgress+"}")+"::xid8[])"))
	}
	return selects, nil
}

const selectEnds = `SELECT (SELECT xid FROM %[1]s WHERE xid >= '%[2]d' AND xid < '%[3]d' ORDER BY xid LIMIT 1)::text::bigint,
  (SELECT xid FROM %[1]s WHERE xid >= '%[2]d' AND xid < '%[3]d' ORDER BY xid DESC LIMIT 1)::text::bigint`

// divide returns the bounds of the slices from start to end. It divides between the log's own first
// and last transaction, since a table is often written in one burst while the server goes on counting.
func divide(ctx context.Context, conn engine.Conn, log engine.Log, start, end int64) ([]int64, error) {
	if end-start < slicedFrom {
		return []int64{start, end}, nil
	}
	ends, err := engine.First(ctx, conn, fmt.Sprintf(selectEnds, logName(log), start, end))
	if err != nil {
		return nil, err
	}
	first, span := ends[0].Int(), ends[1].Int()-ends[0].Int()
	bounds := []int64{start}
	for i := int64(1); i < processes && span >= slicedFrom; i++ {
		bounds = append(bounds, first+span*i/processes)
	}
	return append(bounds, end), nil
}

// mark is a snapshot's text, xmin:xmax:xip, taken apart.
type mark struct {
	xmin, xmax int64
	inProgress string
}

func readMark(cut engine.Cut) (mark, error) {
	var m mark
	text := cmp.Or(cut.Mark, beforeFirstCut)
	if _, err := fmt.Sscanf(text, "%d:%d:", &m.xmin, &m.xmax); err != nil {
		return m, fmt.Errorf("the mark of version %d in tidemark.cuts is not a snapshot: %w", cut.Version, err)
	}
	m.inProgress = text[strings.LastIndex(text, ":")+1:]
	return m, nil
}
