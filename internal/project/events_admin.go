package project

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/event"
	"github.com/tidemark/tidemark/internal/format"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/track"
)

// Parked is a message that its sink would not take. A batch has no op or key.
type Parked struct {
	Name     string          `json:"name"`
	ID       string          `json:"id"`
	Op       change.Op       `json:"op,omitempty"`
	Key      json.RawMessage `json:"key"`
	Events   int             `json:"events"`
	ParkedAt time.Time       `json:"parked_at"`
	Error    string          `json:"error"`
	Body     string          `json:"body"`
}

// withOutbox needs only the state database, so it works while the source is down.
func (p *Project) withOutbox(ctx context.Context, name string, work func(name string, outbox *state.Outbox) error) error {
	defer p.Close()
	i, err := change.Match("event", name, p.eventNames())
	if err != nil {
		return err
	}
	outbox, err := p.outbox(ctx, p.eventNames()[i])
	if err != nil {
		return err
	}
	return work(p.eventNames()[i], outbox)
}

// Parked passes on the parked messages of the named events, or of all.
func (p *Project) Parked(ctx context.Context, names []string, visit func(Parked) error) (err error) {
	if len(names) == 0 {
		names = p.eventNames()
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = p.withOutbox(ctx, names[i], func(name string, outbox *state.Outbox) error {
			return outbox.Parked(ctx, func(m state.Parked) error {
				parked := Parked{Name: name, ID: m.ID, Events: m.Events, ParkedAt: m.At, Error: m.Failure, Body: m.Body}
				if m.Key != name {
					parked.Op, parked.Key = event.Summaries(m.Summary)[0].Op, json.RawMessage(m.Key)
				}
				return visit(parked)
			})
		})
	}
	return err
}

// RetryParked lets the next run send an event's parked messages again: those with these ids, or all.
func (p *Project) RetryParked(ctx context.Context, name string, ids []string) (count int64, err error) {
	err = p.withOutbox(ctx, name, func(_ string, outbox *state.Outbox) error {
		count, err = outbox.Retry(ctx, ids)
		return err
	})
	return count, err
}

// DropParked gives up an event's parked messages: those with these ids, or all.
func (p *Project) DropParked(ctx context.Context, name string, ids []string) (count int64, err error) {
	err = p.withOutbox(ctx, name, func(_ string, outbox *state.Outbox) error {
		count, err = outbox.Drop(ctx, ids)
		return err
	})
	return count, err
}

// Restart moves an event to the present, which ends a gap, and returns that
// version. With resend, the next run first sends an event for every record.
func (p *Project) Restart(ctx context.Context, name string, resend bool) (to change.Version, err error) {
	defer p.Close()
	mode := event.Skip
	if resend {
		mode = event.Resend
	}
	err = p.afresh(ctx, func() error {
		job, _, err := p.lockEvent(ctx, name)
		if err == nil {
			_, to, err = job.Stage(ctx, mode)
		}
		return err
	})
	return to, err
}

// pendingEvents passes on the events that the next run would send, and parked ones.
func (p *Project) pendingEvents(ctx context.Context, e event.Definition, visit func(Pending) error) error {
	outbox, err := p.outbox(ctx, e.Name)
	if err != nil {
		return err
	}
	columns := e.KeyColumns()
	return p.eventJob(e, outbox).Pending(ctx, func(s event.Summary, parked bool) error {
		line := Pending{Name: e.Name, Entity: e.Trigger.Name, Op: string(s.Op), Because: s.Because, Parked: parked}
		// The key may have been another when the message was stored.
		if len(s.Key) == len(columns) {
			line.Key, line.Company = format.Object{Columns: columns, Row: s.Key}, companyOf(e, s.Key)
		}
		return visit(line)
	})
}

func companyOf(e event.Definition, key change.Row) string {
	switch i := slices.Index(e.Trigger.Root.Key, e.Trigger.Company); {
	case i < 0:
		return ""
	case key[i].Class() == change.ClassText:
		return key[i].Text()
	default:
		return key[i].String()
	}
}

// Backlog is the messages in an event's outbox.
type Backlog struct {
	Waiting int64 `json:"waiting"`
	Parked  int64 `json:"parked"`
}

// addBacklogs completes the lines of this configuration's events. The rest of
// a status is still of use when the state database is down.
func (p *Project) addBacklogs(ctx context.Context, readers []ReaderStatus) {
	for i, r := range readers {
		at := slices.Index(p.eventNames(), r.Name)
		if at < 0 || r.Owner != p.file.Owner {
			continue
		}
		readers[i].Entity = p.file.Events[at].Entity.Value
		var backlog Backlog
		outbox, err := p.outbox(ctx, r.Name)
		if err == nil {
			backlog.Waiting, backlog.Parked, err = outbox.Count(ctx)
		}
		if err != nil {
			p.Log.Warn(fmt.Sprintf("%s: cannot count its waiting messages: %v", r.Name, err))
			continue
		}
		readers[i].Backlog = &backlog
	}
}

// checkEvents sends nothing, so it cannot tell whether a sink is up.
func (c *checker) checkEvents(ctx context.Context, enabled bool) {
	for _, e := range c.events {
		prefix := e.Name + ": "
		if e.Spec.ChangedLines && !e.Spec.Batch {
			c.add(LevelWarning, prefix, "with `lines: changed` and `messages: each`, a document that is edited over several runs arrives as several partial ones; "+
				"use `lines: all` if the receiver replaces the whole document")
		}
		outbox, err := c.outbox(ctx, e.Name)
		var parked int64
		if err == nil {
			_, parked, err = outbox.Count(ctx)
		}
		if parked > 0 {
			c.add(LevelWarning, "", parkedWarning(e.Name, parked))
		}
		if err == nil && enabled {
			err = c.eventJob(e, outbox).Pending(ctx, nil)
		}
		if errors.Is(err, track.ErrNotEnabled) {
			c.add(LevelWarning, prefix, err.Error())
		} else if err != nil {
			c.add(LevelError, prefix, err.Error())
		}
	}
}
