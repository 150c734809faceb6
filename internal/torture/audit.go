package torture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

// books holds, for each entity, a query whose first values are the same in every
// state of the bank. Its last value differs from state to state.
var books = map[string]struct{ query, want string }{
	"accounts": {"SELECT count(*), sum(balance), sum(balance * id) FROM accounts", fmt.Sprintf("%d|%d", accounts, accounts*opening)},
	"holders":  {"SELECT count(*), sum(balance), sum(balance * id) FROM holders_held", fmt.Sprintf("%d|%d", accounts, accounts*opening)},
	"journal": {"SELECT sum(entries), sum(span), sum(newest) FROM (SELECT count(*) AS entries, max(n) - min(n) + 1 AS span, max(n) AS newest FROM journal GROUP BY teller) j",
		fmt.Sprintf("%d|%[1]d", tellers*journalLength)},
}

// auditor reads the target as a report would, while runs come and go.
type auditor struct {
	// seen is nil until the target has checkpoints.
	seen map[string]sighting
	// states counts the finished commits that it has checked.
	states int
}

// sighting is an entity's checkpoint and rows in one snapshot.
type sighting struct {
	revision int64
	rows     string
}

func (a *auditor) look(ctx context.Context, conn engine.Conn) error {
	time.Sleep(3 * time.Millisecond)
	defer conn.Rollback()
	if err := conn.Begin(ctx, engine.Snapshot); err != nil {
		return err
	}
	checkpoints, err := engine.Rows(ctx, conn, "SELECT entity, revision, state FROM "+change.Prefix+"checkpoints")
	if a.seen == nil {
		// Before the first run has committed, there is no such table.
		if err != nil && !errors.Is(err, change.ErrTransient) {
			return nil
		}
		if len(checkpoints) < len(books) {
			return err
		}
		a.seen = map[string]sighting{}
	}
	for _, checkpoint := range checkpoints {
		if err == nil {
			err = a.check(ctx, conn, checkpoint[0].Text(), checkpoint[1].Int(), change.Phase(checkpoint[2].Text()))
		}
	}
	return err
}

// check holds an entity to two rules: its rows never change without its
// checkpoint, and once ready they are those of one state of the source.
func (a *auditor) check(ctx context.Context, conn engine.Conn, entity string, revision int64, phase change.Phase) error {
	totals, err := engine.First(ctx, conn, books[entity].query)
	if err != nil {
		return err
	}
	before, now := a.seen[entity], sighting{revision, enginetest.Line(totals)}
	a.seen[entity] = now
	switch {
	case now.revision == before.revision && now != before:
		return fmt.Errorf("the rows of %s changed from %s to %s, and its checkpoint did not", entity, before.rows, now.rows)
	case now == before || phase != change.PhaseReady:
		return nil
	case enginetest.Line(totals[:2]) != books[entity].want:
		return fmt.Errorf("the books of %s are wrong: %s gives %s, want %s first", entity, books[entity].query, now.rows, books[entity].want)
	}
	a.states++
	return nil
}
