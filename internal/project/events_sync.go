package project

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/event"
	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/state"
)

// Delivered is what a run did for one event. Inserted to Renamed count the
// events that the sink took, Waiting and Parked the messages that are left.
type Delivered struct {
	Name     string         `json:"name"`
	Entity   string         `json:"entity"`
	Mode     export.Mode    `json:"mode"`
	From     change.Version `json:"from"`
	To       change.Version `json:"to"`
	Sent     int64          `json:"sent"`
	Inserted int64          `json:"inserted"`
	Updated  int64          `json:"updated"`
	Deleted  int64          `json:"deleted"`
	Renamed  int64          `json:"renamed"`
	Waiting  int64          `json:"waiting"`
	Parked   int64          `json:"parked"`
}

// outage is a sink that was down, and when a watch tries it again.
type outage struct {
	err   error
	until time.Time
}

// runJob runs an export or an event.
func (s *syncer) runJob(ctx context.Context, name string) []error {
	if job, _ := s.Job(name); job.Kind == KindEvent {
		return s.runEvent(ctx, name)
	}
	return s.export(ctx, name)
}

func (s *syncer) runEvent(ctx context.Context, name string) (failures []error) {
	line := Delivered{Name: name, Mode: export.ModeIncremental}
	sent := map[change.Op]int64{}
	var stream change.Stream
	var stageErr, sendErr error
	err := s.retry(ctx, func() error {
		job, receiver, err := s.lockEvent(ctx, name)
		if err != nil {
			return err
		}
		stream = change.Stream{Shape: job.Trigger.Shape}
		// What is already staged goes out even if nothing more can be.
		if line.From, line.To, stageErr = job.Stage(ctx, event.Follow); endsAttempt(stageErr) {
			return stageErr
		}
		delivery := event.Delivery{Outbox: job.Outbox, Sink: receiver, Attempts: job.Spec.Attempts, Log: s.Log, Name: name, Sent: sent}
		if sendErr = s.deliver(ctx, &delivery); endsAttempt(sendErr) {
			return sendErr
		}
		line.Waiting, line.Parked, err = job.Outbox.Count(ctx)
		return err
	})
	s.countEvents(&line, sent, stageErr)
	if err != nil {
		return []error{fmt.Errorf("%s: %w", name, err)}
	}
	for _, err := range []error{stageErr, sendErr} {
		if err != nil {
			failures = append(failures, &StreamError{name, stream, err})
		}
	}
	if line.Entity = stream.Entity; stageErr == nil {
		s.versions = append(s.versions, line.To)
	}
	if s.warnOfParked(line); s.Delivered != nil && (stageErr == nil || line.Sent > 0) {
		if err := s.Delivered(line); err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}

func endsAttempt(err error) bool {
	return errors.Is(err, change.ErrTransient) || errors.Is(err, change.ErrBusy) || errors.Is(err, context.Canceled)
}

// deliver leaves a sink that was down alone for a while, so that a watch's other jobs keep their pace.
func (s *syncer) deliver(ctx context.Context, delivery *event.Delivery) error {
	if last := s.outages[delivery.Name]; time.Now().Before(last.until) {
		return last.err
	}
	err := delivery.Run(ctx)
	if down, isDown := errors.AsType[event.DownError](err); isDown {
		if s.outages == nil {
			s.outages = map[string]outage{}
		}
		s.outages[delivery.Name] = outage{err, time.Now().Add(max(down.After, fullRound/3))}
	}
	return err
}

func (s *syncer) countEvents(line *Delivered, sent map[change.Op]int64, stageErr error) {
	line.Inserted, line.Updated, line.Deleted, line.Renamed = sent[change.OpInsert], sent[change.OpUpdate], sent[change.OpDelete], sent[change.OpRename]
	line.Sent = line.Inserted + line.Updated + line.Deleted + line.Renamed
	s.counts = s.counts.Plus(state.Counts{Inserted: line.Inserted, Updated: line.Updated + line.Renamed, Deleted: line.Deleted})
	if _, isGap := errors.AsType[*change.Gap](stageErr); isGap {
		s.counts.Gaps++
	}
}

func (s *syncer) warnOfParked(line Delivered) {
	if message := parkedWarning(line.Name, line.Parked); line.Parked > 0 && !s.warned[message] {
		s.warned[message] = true
		s.Log.Warn(message)
	}
}

func parkedWarning(name string, parked int64) string {
	return fmt.Sprintf("%s: %d parked message(s) hold back later ones of their records; see `tidemark events parked`", name, parked)
}
