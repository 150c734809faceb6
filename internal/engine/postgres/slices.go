package postgres

import (
	"fmt"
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
func (p postgres) Slices(w engine.Window) []string {
	first, inProgress := readMark(w.From)
	end, _ := readMark(w.To)
	bounds := []string{"pg_snapshot_xmax(" + p.snapshot(w.From) + ")"}
	for i := uint64(1); i < processes && end >= first+slicedFrom; i++ {
		bounds = append(bounds, fmt.Sprintf("'%d'", first+(end-first)*i/processes))
	}
	bounds = append(bounds, "pg_snapshot_xmax("+p.snapshot(w.To)+")")
	var ranges []string
	for i, upper := range bounds[1:] {
		ranges = append(ranges, fmt.Sprintf("xid >= %s AND xid < %s", bounds[i], upper))
	}
	if inProgress != "" {
		// The bounds keep a long list from being taken for much of a log that has no statistics.
		ranges = append(ranges, fmt.Sprintf("xid = ANY (%s::xid8[]) AND xid >= pg_snapshot_xmin(%s) AND xid < %s",
			p.Literal("{"+inProgress+"}"), p.snapshot(w.From), bounds[0]))
	}
	return change.Map(ranges, func(within string) string {
		return p.selectLogged(w, nil, fmt.Sprintf("(%s) l WHERE pg_visible_in_snapshot(l.xid, %s)", selectLog(w.Log, within), p.snapshot(w.To)))
	})
}

// readMark takes apart a snapshot's text, xmin:xmax:xip. The server refuses one that is malformed.
func readMark(cut engine.Cut) (xmax uint64, inProgress string) {
	_, rest, _ := strings.Cut(cut.Mark, ":")
	number, inProgress, _ := strings.Cut(rest, ":")
	xmax, _ = strconv.ParseUint(number, 10, 64)
	return xmax, inProgress
}
