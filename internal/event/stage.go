package event

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/format"
	"github.com/tidemark/tidemark/internal/sink"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/track"
)

const (
	// pageEvents is how many events have their records read at once, and the most in a batch.
	pageEvents = 500
	// batchBytes keeps a batch within what brokers take by default.
	batchBytes = 512 << 10
	// stageBytes is how much one transaction of the outbox stores.
	stageBytes = 2 << 20
)

// stager turns events into messages in an outbox.
type stager struct {
	Definition
	snapshot *track.Snapshot
	outbox   *state.Outbox
	to       change.Checkpoint
	started  time.Time
	// Each id is the prefix and a count.
	prefix string
	count  int64

	page     []*occurrence
	messages []state.Message
	size     int
	scratch  []byte
}

func (s *stager) nextID() string {
	if s.count++; s.prefix == "" {
		s.prefix = rand.Text()
	}
	return fmt.Sprintf("%s-%d", s.prefix, s.count)
}

func (s *stager) add(ctx context.Context, o *occurrence) error {
	if s.page = append(s.page, o); len(s.page) < pageEvents {
		return nil
	}
	return s.flush(ctx, stageBytes)
}

// flush makes messages of the page, and stores them once there are enough bytes.
func (s *stager) flush(ctx context.Context, enough int) error {
	page, err := s.readRecords(ctx)
	if err != nil {
		return err
	}
	var messages []state.Message
	keyColumns := s.KeyColumns()
	for _, o := range s.page {
		d := &document{
			Definition: s.Definition, occurrence: o, source: s.to.Source, version: s.to.Version, at: s.started,
			keyColumns: keyColumns, record: s.recordOf(o, page), children: page.children,
		}
		// A query has no rows of its own whose deletion could be logged.
		if d.record == nil && s.Trigger.Root.Derived() {
			o.op = change.OpDelete
		}
		if o.last() != nil && !s.Spec.Sends(o.op) {
			continue
		}
		message, err := s.message(d)
		if err != nil {
			return fmt.Errorf("table %q, record (%s): %w", s.Trigger.Root.Label, change.DescribeKey(keyColumns, o.key), err)
		}
		messages, s.size = append(messages, message), s.size+len(message.Body)
	}
	if s.Spec.Batch {
		messages = s.batches(messages)
	}
	if s.page, s.messages = s.page[:0], append(s.messages, messages...); s.size < enough {
		return nil
	}
	messages, s.messages, s.size = s.messages, nil, 0
	return s.outbox.Stage(ctx, messages)
}

func (s *stager) readRecords(ctx context.Context) (*records, error) {
	var keys []change.Row
	seen := map[string]bool{}
	for _, o := range s.page {
		if id := encode(o.key); o.op != change.OpDelete && !seen[id] {
			seen[id], keys = true, append(keys, o.key)
		}
	}
	page := newRecords(s.Payload.Shape)
	return page, s.snapshot.Records(ctx, s.Payload, keys, page)
}

var changeTypes = map[change.Op]string{
	change.OpInsert: "Insert", change.OpUpdate: "Modify", change.OpDelete: "Delete", change.OpRename: "Rename",
}

func (s *stager) message(d *document) (state.Message, error) {
	d.id = s.nextID()
	d.stamp()
	key, err := format.Object{Columns: d.keyColumns, Row: d.key}.MarshalJSON()
	if err != nil {
		return state.Message{}, err
	}
	m := state.Message{
		Message: sink.Message{ID: d.id, Key: string(key), ContentType: "application/cloudevents+json"},
		Events:  1, Records: appendRecord(appendRecord(nil, d.key), d.previousKey), Summary: d.summary().encode(),
	}
	if s.Spec.XML {
		m.ContentType, m.ChangeType = "application/xml", changeTypes[d.op]
		s.scratch, err = d.appendXML(s.scratch[:0])
	} else {
		s.scratch, err = d.appendJSON(s.scratch[:0], m.Key)
	}
	m.Body = slices.Clone(s.scratch)
	return m, err
}

// appendRecord names a record by a hash. Two that share one only wait for each other.
func appendRecord(names []byte, key change.Row) []byte {
	if key == nil {
		return names
	}
	hash := fnv.New64a()
	hash.Write(key.Encode(nil))
	return binary.BigEndian.AppendUint64(names, hash.Sum64())
}

// batches joins neighbours. A batch of XML has one change type, which is a property of its message.
func (s *stager) batches(messages []state.Message) (batches []state.Message) {
	for len(messages) > 0 {
		count, size := 1, len(messages[0].Body)
		for ; count < len(messages) && messages[count].ChangeType == messages[0].ChangeType; count++ {
			if size += len(messages[count].Body); size > batchBytes {
				break
			}
		}
		batches, messages = append(batches, s.batch(messages[:count])), messages[count:]
	}
	return batches
}

func (s *stager) batch(messages []state.Message) state.Message {
	batch := state.Message{
		Message: sink.Message{ID: s.nextID(), Key: s.Name, ContentType: "application/cloudevents-batch+json"},
		Events:  len(messages),
	}
	opening, between, closing := "[", ",", "]"
	if s.Spec.XML {
		batch.ContentType, batch.ChangeType = messages[0].ContentType, messages[0].ChangeType
		opening, between, closing = "<events>", "", "</events>"
	}
	for _, m := range messages {
		batch.Body, opening = append(append(batch.Body, opening...), m.Body...), between
		batch.Records, batch.Summary = append(batch.Records, m.Records...), append(batch.Summary, m.Summary...)
	}
	batch.Body = append(batch.Body, closing...)
	return batch
}
