package state

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/change"
)

// Parked is a message that the sink would not take.
type Parked struct {
	ID      string
	Key     string
	Events  int
	Summary []byte
	At      time.Time
	Failure string
	Body    string
}

// Park sets a message aside.
func (o *Outbox) Park(ctx context.Context, number int64, failure error) error {
	return o.exec(ctx, "UPDATE tidemark_messages SET parked_at = ?, failure = ? WHERE event = ? AND number = ?",
		time.Now().UnixMilli(), failure.Error(), o.id, number)
}

// Parked passes on the parked messages, in order.
func (o *Outbox) Parked(ctx context.Context, visit func(Parked) error) error {
	if o.staged == 0 {
		return nil
	}
	rows, err := o.store.DB.QueryContext(ctx, o.store.SQL(`
SELECT id, record_key, events, summary, parked_at, failure, body
FROM tidemark_messages WHERE event = ? AND parked_at IS NOT NULL ORDER BY number`), o.id)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var p Parked
		var at int64
		if err := rows.Scan(&p.ID, &p.Key, &p.Events, &p.Summary, &at, &p.Failure, &p.Body); err != nil {
			return err
		}
		p.At = time.UnixMilli(at).UTC()
		if err := visit(p); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Retry lets the next run send parked messages again: those with these ids, or all.
func (o *Outbox) Retry(ctx context.Context, ids []string) (int64, error) {
	return o.release(ctx, "UPDATE tidemark_messages SET parked_at = NULL, failure = NULL WHERE event = ? AND parked_at IS NOT NULL", ids)
}

// Drop forgets parked messages: those with these ids, or all.
func (o *Outbox) Drop(ctx context.Context, ids []string) (int64, error) {
	return o.release(ctx, "DELETE FROM tidemark_messages WHERE event = ? AND parked_at IS NOT NULL", ids)
}

// release needs no lock: a run leaves parked messages alone.
func (o *Outbox) release(ctx context.Context, statement string, ids []string) (count int64, err error) {
	if o.staged == 0 && len(ids) > 0 {
		return 0, notParked(ids[0])
	} else if o.staged == 0 {
		return 0, nil
	}
	err = o.store.Transact(ctx, func(tx *sql.Tx) error {
		if len(ids) == 0 {
			result, err := tx.ExecContext(ctx, o.store.SQL(statement), o.id)
			if err == nil {
				count, err = result.RowsAffected()
			}
			return err
		}
		for _, id := range ids {
			err := tx.QueryRowContext(ctx, o.store.SQL(statement+" AND id = ? RETURNING id"), o.id, id).Scan(&id)
			if errors.Is(err, sql.ErrNoRows) {
				return notParked(id)
			} else if err != nil {
				return err
			}
			count++
		}
		return nil
	})
	return count, err
}

func notParked(id string) error {
	return change.Invalidf("no parked message has the id %q; `tidemark events parked` lists them", id)
}
