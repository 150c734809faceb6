// Package nats publishes messages to a NATS JetStream subject.
package nats

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark/tidemark/internal/sink"
)

const width = 2000

// errTooLarge is the code with which a stream refuses a message above its own limit.
const errTooLarge jetstream.ErrorCode = 10054

// Sink is one subject.
type Sink struct {
	server, subject string
	headers         []sink.Header
	timeout         time.Duration
	conn            *nats.Conn
	stream          jetstream.JetStream
}

// New returns the subject at nats://HOST/SUBJECT, or nats+tls://HOST/SUBJECT.
func New(address *url.URL, headers []sink.Header, timeout time.Duration) (*Sink, error) {
	subject := strings.TrimPrefix(address.Path, "/")
	if strings.ContainsAny(subject, " \t\r\n*>") || strings.Contains("."+subject+".", "..") || address.RawQuery != "" {
		return nil, errors.New("write nats://HOST/SUBJECT, with a subject that has no space or wildcard")
	}
	server := url.URL{Scheme: strings.TrimPrefix(address.Scheme, "nats+"), User: address.User, Host: address.Host}
	return &Sink{server: server.String(), subject: subject, headers: headers, timeout: timeout}, nil
}

// Traits implements [sink.Sink].
func (s *Sink) Traits() sink.Traits { return sink.Traits{Width: width} }

// Close implements [sink.Sink].
func (s *Sink) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
}

// connect leaves reconnecting to the next attempt: the client's own would send
// what it had buffered, late and out of turn.
func (s *Sink) connect() (closed chan nats.Status, err error) {
	if s.conn == nil || s.conn.IsClosed() {
		if s.conn, err = nats.Connect(s.server, nats.Name("tidemark"), nats.NoReconnect()); err != nil {
			return nil, err
		}
		if s.stream, err = jetstream.New(s.conn, jetstream.WithPublishAsyncMaxPending(2*width)); err != nil {
			return nil, err
		}
	}
	return s.conn.StatusChanged(nats.CLOSED), nil
}

// Send publishes with each message's id, by which the stream drops repeats.
func (s *Sink) Send(ctx context.Context, messages []sink.Message) []*sink.Failure {
	closed, err := s.connect()
	if err != nil {
		return sink.Down(len(messages), err)
	}
	defer s.conn.RemoveStatusListener(closed)
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("no answer within %s", s.timeout))
	defer cancel()
	failures, answers := make([]*sink.Failure, len(messages)), make([]jetstream.PubAckFuture, len(messages))
	for i, message := range messages {
		header := nats.Header{jetstream.MsgIDHeader: {message.ID}}
		for _, property := range message.Properties(s.headers) {
			header.Set(property.Name, property.Value)
		}
		answers[i], err = s.stream.PublishMsgAsync(&nats.Msg{Subject: s.subject, Header: header, Data: message.Body}, jetstream.WithRetryAttempts(0))
		failures[i] = s.failure(err)
	}
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		select {
		case <-answer.Ok():
		case err := <-answer.Err():
			failures[i] = s.failure(err)
		case <-closed:
			cancel()
			failures[i] = s.failure(nats.ErrConnectionClosed)
		case <-ctx.Done():
			s.Close()
			failures[i] = s.failure(context.Cause(ctx))
		}
	}
	return failures
}

func (s *Sink) failure(err error) *sink.Failure {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, nats.ErrMaxPayload), refused && refusal.ErrorCode == errTooLarge:
		return &sink.Failure{Err: err, Blame: sink.BlameMessage}
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return &sink.Failure{Err: fmt.Errorf("no JetStream stream takes the subject %q; create one", s.subject)}
	default:
		return &sink.Failure{Err: err}
	}
}
