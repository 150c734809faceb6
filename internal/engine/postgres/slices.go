package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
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
	splits, err := p.splits(ctx, conn, w)
	if err != nil {
		return nil, err
	}
	from, to := p.snapshot(w.From), p.snapshot(w.To)
	bounds := slices.Concat([]string{"pg_snapshot_xmax(" + from + ")"}, splits, []string{"pg_snapshot_xmax(" + to + ")"})
	var ranges []string
	for i, upper := range bounds[1:] {
		ranges = append(ranges, fmt.Sprintf("xid >= %s AND xid < %s", bounds[i], upper))
	}
	if _, inProgress := readMark(w.From); inProgress != "" {
		// The bounds keep a long list from being taken for much of a log that has no statistics.
		ranges = append(ranges, fmt.Sprintf("xid = ANY (%s::xid8[]) AND xid >= pg_snapshot_xmin(%s) AND xid < %s",
			p.Literal("{"+inProgress+"}"), from, bounds[0]))
	}
	return change.Map(ranges, func(within string) string {
		return p.selectLogged(w, nil, fmt.Sprintf("(%s) l WHERE pg_visible_in_snapshot(l.xid, %s)", selectLog(w.Log, within), to))
	}), nil
}

const selectEnds = `SELECT (SELECT xid FROM %[1]s WHERE xid >= '%[2]d' AND xid < '%[3]d' ORDER BY xid LIMIT 1)::text::bigint,
  (SELECT xid FROM %[1]s WHERE xid >= '%[2]d' AND xid < '%[3]d' ORDER BY xid DESC LIMIT 1)::text::bigint`

// splits returns where to divide a window: between its log's own first and last transaction,
// since a table is often written in one burst while the server goes on counting.
func (postgres) splits(ctx context.Context, conn engine.Conn, w engine.Window) ([]string, error) {
	start, _ := readMark(w.From)
	end, _ := readMark(w.To)
	if end-start < slicedFrom {
		return nil, nil
	}
	ends, err := engine.First(ctx, conn, fmt.Sprintf(selectEnds, logName(w.Log), start, end))
	if err != nil {
		return nil, err
	}
	first, span := ends[0].Int(), ends[1].Int()-ends[0].Int()
	var splits []string
	for i := int64(1); i < processes && span >= slicedFrom; i++ {
		splits = append(splits, fmt.Sprintf("'%d'", first+span*i/processes))
	}
	return splits, nil
}

// readMark takes apart a snapshot's text, xmin:xmax:xip. The server refuses one that is malformed.
func readMark(cut engine.Cut) (xmax int64, inProgress string) {
	_, rest, _ := strings.Cut(cut.Mark, ":")
	number, inProgress, _ := strings.Cut(rest, ":")
	xmax, _ = strconv.ParseInt(number, 10, 64)
	return xmax, inProgress
}
