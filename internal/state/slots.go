package state

import (
	"context"
	"database/sql"
	"time"
)

// Slot is one task of one job, which one worker at a time may hold.
type Slot struct {
	Task Task
	Name string
	// Turn rises with each claim, so a worker acts only on what it last saw.
	Turn int64
	// Worker is the holder, until Lease. Ticket is its job in the queue.
	Worker string
	Lease  time.Time
	Ticket int64
	// Known is when the slot was made. Began and Ended are the last turn's.
	Known, Began, Ended time.Time
	// Failures counts the turns that failed in a row.
	Failures  int64
	Requested bool
}

// Held reports whether a live worker has the slot.
func (s Slot) Held(now time.Time) bool { return s.Worker != "" && now.Before(s.Lease) }

// Slots returns every slot.
func (l Ledger) Slots(ctx context.Context) ([]Slot, error) {
	scan := func(rows *sql.Rows) (s Slot, err error) {
		var lease, known, began, ended int64
		err = rows.Scan(&s.Task, &s.Name, &s.Turn, &s.Worker, &s.Ticket, &lease, &known, &began, &ended, &s.Failures, &s.Requested)
		s.Lease, s.Known, s.Began, s.Ended = time.UnixMicro(lease), time.UnixMicro(known), time.UnixMicro(began), time.UnixMicro(ended)
		return s, err
	}
	return scanAll(ctx, l.Store, scan, `
		SELECT task, name, turn, worker, ticket, lease_us, known_us, began_us, ended_us, failures, requested
		FROM tidemark_slots WHERE owner = ?`, l.Owner)
}

// AddSlot makes a slot, unless it exists.
func (l Ledger) AddSlot(ctx context.Context, task Task, name string) error {
	_, err := l.alter(ctx, `INSERT INTO tidemark_slots (owner, task, name, known_us) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		l.Owner, task, name, time.Now().UnixMicro())
	return err
}

// Request asks for a turn as soon as the slot is free.
func (l Ledger) Request(ctx context.Context, task Task, name string) error {
	_, err := l.alter(ctx, `
		INSERT INTO tidemark_slots (owner, task, name, known_us, requested) VALUES (?, ?, ?, ?, 1)
		ON CONFLICT (owner, task, name) DO UPDATE SET requested = 1`,
		l.Owner, task, name, time.Now().UnixMicro())
	return err
}

// Claim starts the turn that s describes, if the one before it is the latest and is over.
func (l Ledger) Claim(ctx context.Context, s Slot) (bool, error) {
	return l.alter(ctx, `
		UPDATE tidemark_slots SET turn = ?, worker = ?, ticket = ?, lease_us = ?, began_us = ?, requested = 0
		WHERE owner = ? AND task = ? AND name = ? AND turn = ? AND lease_us < ?`,
		s.Turn, s.Worker, s.Ticket, s.Lease.UnixMicro(), s.Began.UnixMicro(), l.Owner, s.Task, s.Name, s.Turn-1, s.Began.UnixMicro())
}

// Renew stores a later lease, unless another worker has had a turn since.
func (l Ledger) Renew(ctx context.Context, s Slot) (bool, error) {
	return l.alter(ctx, `UPDATE tidemark_slots SET lease_us = ? WHERE owner = ? AND task = ? AND name = ? AND turn = ?`,
		s.Lease.UnixMicro(), l.Owner, s.Task, s.Name, s.Turn)
}

// Release ends a turn, and stores its Failures. With Requested, it asks for another.
func (l Ledger) Release(ctx context.Context, s Slot) error {
	_, err := l.alter(ctx, `
		UPDATE tidemark_slots SET worker = '', ticket = 0, lease_us = 0, ended_us = ?, failures = ?, requested = CASE WHEN ? THEN 1 ELSE requested END
		WHERE owner = ? AND task = ? AND name = ? AND turn = ?`,
		time.Now().UnixMicro(), s.Failures, s.Requested, l.Owner, s.Task, s.Name, s.Turn)
	return err
}
