// Package sink states what a receiver of events does, whatever its protocol.
package sink

import (
	"context"
	"slices"
	"time"
)

// Message is one event, or a batch of them, ready to send. Every attempt sends the same.
type Message struct {
	// Number orders the messages of one event.
	Number int64
	ID     string
	// Key names the record. It is the same for all batches of an event.
	Key         string
	ContentType string
	// ChangeType is set for XML: Insert, Modify, Delete or Rename.
	ChangeType string
	Body       []byte
}

// Properties returns the headers that go with a message, after the user's own.
func (m Message) Properties(own []Header) []Header {
	headers := slices.Concat(own, []Header{{"Content-Type", m.ContentType}})
	if m.ChangeType != "" {
		headers = append(headers, Header{"NAVRecordChangeType", m.ChangeType})
	}
	return headers
}

// Header is a named property of a message.
type Header struct {
	Name, Value string
}

// Sink is a receiver. Making one opens nothing.
type Sink interface {
	// Send returns, for each message, nil once the receiver has it for good.
	Send(ctx context.Context, messages []Message) []*Failure
	Traits() Traits
	Close()
}

// Traits are the differences between sinks that are plain data.
type Traits struct {
	// Width is the most messages that Send takes.
	Width int
	// Atomic is set when Send stores all of its messages, in order, or none.
	// Any other sink is never given two messages of one record at once.
	Atomic bool
}

// Blame is whose fault a failure is.
type Blame int

const (
	// BlameSink is a sink that takes nothing just now.
	BlameSink Blame = iota
	// BlameUnknown may be either's fault. How other messages fare tells which.
	BlameUnknown
	// BlameLikelyMessage is the same, where the answer points at the message.
	BlameLikelyMessage
	// BlameMessage is a message that the sink refuses.
	BlameMessage
)

// Failure says why a message was not taken. Its text holds no secret.
type Failure struct {
	Err   error
	Blame Blame
	// After is how long the sink has asked to be left alone.
	After time.Duration
}

// Down fails each of count messages for a fault of the sink's.
func Down(count int, err error) []*Failure {
	failures := make([]*Failure, count)
	for i := range failures {
		failures[i] = &Failure{Err: err}
	}
	return failures
}
