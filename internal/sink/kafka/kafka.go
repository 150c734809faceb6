// Package kafka produces messages to a Kafka topic, keyed by record.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tidemark/tidemark/internal/sink"
)

const width = 2000

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// Sink is one topic.
type Sink struct {
	options []kgo.Opt
	topic   string
	headers []sink.Header
	timeout time.Duration
	client  *kgo.Client
}

// New returns the topic at kafka://HOST/TOPIC, or kafka+tls://HOST/TOPIC.
func New(address *url.URL, headers []sink.Header, timeout time.Duration) (*Sink, error) {
	s := &Sink{topic: strings.TrimPrefix(address.Path, "/"), headers: headers, timeout: timeout}
	if !topicName.MatchString(s.topic) {
		return nil, errors.New("write kafka://HOST/TOPIC, with a topic of letters, digits and . _ -")
	}
	// The client would otherwise retry without end, and hide that the sink is down.
	s.options = []kgo.Opt{
		kgo.SeedBrokers(address.Host), kgo.ClientID("tidemark"), kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0),
		kgo.RecordRetries(3), kgo.UnknownTopicRetries(3), kgo.MetadataMinAge(250 * time.Millisecond),
	}
	if address.Scheme == "kafka+tls" {
		s.options = append(s.options, kgo.DialTLS())
	}
	if address.User == nil && address.RawQuery == "" {
		return s, nil
	}
	mechanism, err := login(address)
	s.options = append(s.options, kgo.SASL(mechanism))
	return s, err
}

func login(address *url.URL) (sasl.Mechanism, error) {
	user := address.User.Username()
	password, _ := address.User.Password()
	switch strings.ToLower(address.RawQuery) {
	case "", "sasl=plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case "sasl=scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case "sasl=scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	default:
		return nil, errors.New("the only option of a Kafka address is ?sasl=, which is plain, scram-sha-256 or scram-sha-512")
	}
}

// Traits implements [sink.Sink].
func (s *Sink) Traits() sink.Traits { return sink.Traits{Width: width} }

// Close implements [sink.Sink].
func (s *Sink) Close() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}

// Send returns once every replica in sync has each message.
func (s *Sink) Send(ctx context.Context, messages []sink.Message) []*sink.Failure {
	if s.client == nil {
		var err error
		if s.client, err = kgo.NewClient(s.options...); err != nil {
			return sink.Down(len(messages), err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("no answer within %s", s.timeout))
	defer cancel()
	// Only closing the client gives up on a record that is in flight.
	keep := context.AfterFunc(ctx, s.client.Close)
	failures := make([]*sink.Failure, len(messages))
	var answers sync.WaitGroup
	answers.Add(len(messages))
	for i, message := range messages {
		s.client.Produce(ctx, s.record(message), func(_ *kgo.Record, err error) {
			defer answers.Done()
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			failures[i] = s.failure(err, len(messages) == 1)
		})
	}
	if answers.Wait(); !keep() {
		s.client = nil
	}
	return s.singleOut(context.WithoutCancel(ctx), messages, failures)
}

// singleOut sends alone the messages of a refused batch, as a broker refuses all for one.
func (s *Sink) singleOut(ctx context.Context, messages []sink.Message, failures []*sink.Failure) []*sink.Failure {
	for i, failure := range failures {
		if failure != nil && failure.Blame == sink.BlameUnknown {
			if failures[i] = s.Send(ctx, messages[i:i+1])[0]; failures[i] != nil && failures[i].Blame == sink.BlameSink {
				break
			}
		}
	}
	return failures
}

func (s *Sink) record(message sink.Message) *kgo.Record {
	record := &kgo.Record{Topic: s.topic, Key: []byte(message.Key), Value: message.Body}
	for _, property := range message.Properties(s.headers) {
		// CloudEvents spells it so for Kafka, where case counts.
		if property.Name == "Content-Type" {
			property.Name = "content-type"
		}
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: property.Name, Value: []byte(property.Value)})
	}
	return record
}

func (s *Sink) failure(err error, alone bool) *sink.Failure {
	refused := errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.InvalidRecord)
	switch {
	case err == nil:
		return nil
	case refused && alone:
		return &sink.Failure{Err: err, Blame: sink.BlameMessage}
	case refused:
		return &sink.Failure{Err: err, Blame: sink.BlameUnknown}
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return &sink.Failure{Err: fmt.Errorf("there is no topic %q; create it", s.topic)}
	default:
		return &sink.Failure{Err: err}
	}
}
