package capture

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/source"
)

func positionID(p source.Position) string { return engine.Hash(p.Owner, p.Name, p.Entity, p.Company) }

// Note records positions after a snapshot has closed. It writes only those that moved.
func (t *Tracker) Note(ctx context.Context, positions []source.Position) error {
	known := map[source.Position]bool{}
	if t.last != nil {
		for _, position := range t.last.readers {
			known[position] = true
		}
	}
	moved := slices.DeleteFunc(slices.Clone(positions), func(p source.Position) bool { return known[p] })
	if len(moved) == 0 || t.follows() {
		return nil
	}
	conn, err := t.Conn(ctx)
	if err != nil {
		return err
	}
	var steps []engine.Step
	for _, p := range moved {
		id := change.Text(positionID(p))
		steps = append(steps,
			t.step("DELETE FROM {readers} WHERE id = ?", id),
			t.step(insertReader, id, change.Text(p.Owner), change.Text(p.Name), change.Text(p.Entity), change.Text(p.Company),
				version(p.Version), change.Int(time.Now().UnixMilli())))
	}
	return engine.InTransaction(ctx, conn, func() error { return engine.Pipeline(ctx, conn, steps...) })
}

const insertReader = `INSERT INTO {readers} (id, owner, name, entity, company, version, noted_at)
VALUES (?, ?, ?, ?, ?, ?, ?)`
