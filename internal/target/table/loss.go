package table

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// A checkpoint remembers which tables it was written for, and whether they had rows. A run
// compares that with the tables as it begins, to find one that was truncated or swapped for
// another. So does each transaction, whose own rows would otherwise hide the loss.

// probeEvery spares a continuous export a query per entity, and the whole catalog, on every change.
const probeEvery = 10 * time.Second

// tableState is what a checkpoint remembers of one table.
type tableState struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	HasRows bool   `json:"has_rows"`
}

// loss is what has happened to a table since a checkpoint, if anything.
type loss struct {
	table   string
	emptied bool
}

func (l loss) String() string {
	switch {
	case l.table == "":
		return ""
	case l.emptied:
		return fmt.Sprintf("table %q of the target was emptied, and is filled again", l.table)
	default:
		return fmt.Sprintf("resyncing, since table %q of the target was replaced or rebuilt", l.table)
	}
}

// IgnoreLosses is for tables that others may empty, since their checkpoint is only a position in a log.
func (t *Target) IgnoreLosses() { t.ignoreLosses = true }

// probe reads the state of an entity's tables, in one query.
func (t *Target) probe(ctx context.Context, l *layout) ([]tableState, error) {
	existing := slices.DeleteFunc(slices.Clone(l.parts), func(b *binding) bool { return !b.exists })
	if len(existing) == 0 || t.ignoreLosses {
		return nil, nil
	}
	args := &engine.Args{Dialect: t.db}
	list := change.Map(existing, func(b *binding) string {
		return fmt.Sprintf("%s, CASE WHEN EXISTS (%s) THEN 1 ELSE 0 END", t.db.TableID(args, b.name), b.selectWhere("1"))
	})
	var states []tableState
	err := t.conn.Query(ctx, "SELECT "+engine.List(list), args.Values, func(row change.Row) error {
		for i, b := range existing {
			states = append(states, tableState{Name: b.shortName(), ID: row[2*i].String(), HasRows: row[2*i+1].Int() == 1})
		}
		return nil
	})
	return states, existing[0].wrap(err)
}

// lossSince compares tables with a checkpoint, which may be nil.
func lossSince(saved *checkpoint, now []tableState) (found loss) {
	if !saved.vouches() {
		return loss{}
	}
	for _, was := range saved.layout.Tables {
		at := slices.IndexFunc(now, func(s tableState) bool { return s.Name == was.Name })
		switch {
		case at < 0:
		case was.HasRows && !now[at].HasRows:
			return loss{table: was.Name, emptied: true}
		case was.ID != now[at].ID:
			found = loss{table: was.Name}
		}
	}
	return found
}

// findLoss notes a stream's loss for Prepare, and describes it.
func (t *Target) findLoss(ctx context.Context, stream change.Stream) (string, error) {
	now, err := t.probe(ctx, t.layouts[stream.Entity])
	id := t.checkpointID(stream)
	found := lossSince(t.checkpoints[id], now)
	if found.table != "" {
		t.losses[id] = found
	}
	return found.String(), err
}

// checkTables fails if a table was lost after the inspection. The run then starts again.
func (in *intake) checkTables(ctx context.Context) (err error) {
	in.tables, err = in.tx.probe(ctx, in.layout)
	if found := lossSince(in.saved(), in.tables); found.table != "" {
		in.tx.nextProbe = time.Now()
		return change.Transient(fmt.Errorf("table %q of the target was emptied or replaced during the run", found.table))
	}
	return err
}

// tablesNow returns the state of the tables after the rows have been applied.
func (in *intake) tablesNow(ctx context.Context) ([]tableState, error) {
	for i, state := range in.tables {
		if s := in.parts[i]; s.tally.Deleted > 0 || s.rows > 0 && !state.HasRows {
			return in.tx.probe(ctx, in.layout)
		}
	}
	return in.tables, nil
}
