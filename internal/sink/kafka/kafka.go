// Package kafka produces messages to a Kafka topic, keyed by record.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tidemark/tidemark/internal/sink"
)

const width = 2000

// maxTopic is Kafka's limit. As a count in the pattern, it would slow the start of every command.
const maxTopic = 249

var topicName = regexp.MustCompile(`^[\w.-]+$`)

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
	if !topicName.MatchString(s.topic) || len(s.topic) > maxTopic {
		return nil, fmt.Errorf("write kafka://HOST/TOPIC, with a topic of at most %d letters, digits and . _ -", maxTopic)
	}
	// The client would otherwise retry without end, and hide that the sink is down.
	s.options = []kgo.Opt{
		kgo.SeedBrokers(address.Host), kgo.ClientID("tidemark"), kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0),
		kgo.RecordRetries(3), kgo.UnknownTopicRetries(3), kgo.MetadataMinAge(250 * time.Millisecond),
	}
	if address.Scheme == "kafka+tls" {
		s.options = append(s.options, kgo.DialTLS())
	}
	query, err := url.ParseQuery(strings.ToLower(address.RawQuery))
	if err != nil {
		return nil, errOptions
	}
	if address.User != nil && !query.Has("sasl") {
		query.Set("sasl", "plain")
	}
	for name := range query {
		options := option(name, query.Get(name), address.User)
		if options == nil {
			return nil, errOptions
		}
		s.options = append(s.options, options...)
	}
	return s, nil
}

// The message does not repeat the option, which may be a piece of a password.
var errOptions = errors.New("the options of a Kafka address are sasl= (plain, scram-sha-256 or scram-sha-512), " +
	"compression= (none, snappy, gzip, lz4 or zstd) and max_bytes= (1024 to 1073741824)")

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "snappy": kgo.SnappyCompression(), "gzip": kgo.GzipCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// option returns nil for a name or a value that it does not know.
func option(name, value string, user *url.Userinfo) []kgo.Opt {
	password, _ := user.Password()
	codec, isCodec := codecs[value]
	size, _ := strconv.Atoi(value)
	switch {
	case name == "sasl" && value == "plain":
		return []kgo.Opt{kgo.SASL(plain.Auth{User: user.Username(), Pass: password}.AsMechanism())}
	case name == "sasl" && value == "scram-sha-256":
		return []kgo.Opt{kgo.SASL(scram.Auth{User: user.Username(), Pass: password}.AsSha256Mechanism())}
	case name == "sasl" && value == "scram-sha-512":
		return []kgo.Opt{kgo.SASL(scram.Auth{User: user.Username(), Pass: password}.AsSha512Mechanism())}
	case name == "compression" && isCodec:
		return []kgo.Opt{kgo.ProducerBatchCompression(codec)}
	case name == "max_bytes" && size >= 1<<10 && size <= 1<<30:
		return []kgo.Opt{kgo.BrokerMaxWriteBytes(int32(size)), kgo.ProducerBatchMaxBytes(int32(size))}
	}
	return nil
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
	answers.Wait()
	if !keep() {
		s.client = nil
	}
	return s.singleOut(context.WithoutCancel(ctx), messages, failures)
}

// singleOut sends alone the messages of a refused batch, as a broker refuses all for one.
func (s *Sink) singleOut(ctx context.Context, messages []sink.Message, failures []*sink.Failure) []*sink.Failure {
	for i, failure := range failures {
		if failure != nil && failure.Blame == sink.BlameUnknown {
			failures[i] = s.Send(ctx, messages[i:i+1])[0]
			if failures[i] != nil && failures[i].Blame == sink.BlameSink {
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
