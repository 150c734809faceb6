package kafka_test

import (
	"bytes"
	"crypto/tls"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/internal/sink"
	"github.com/tidemark/tidemark/internal/sink/kafka"
	"github.com/tidemark/tidemark/internal/testserver"
)

func open(address string) (*kafka.Sink, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return kafka.New(parsed, nil, time.Minute)
}

// Event Hubs takes neither compression nor a large request.
func TestRequestsKeepToTheOptions(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(8, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	const limit = 50_000
	cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if wire := request.AppendTo(nil); len(wire) > limit || !bytes.Contains(wire, bytes.Repeat([]byte("a"), 9000)) {
			t.Errorf("a request of %d bytes is too large, or compressed", len(wire))
		}
		return nil, nil, false
	})
	s, err := open("kafka://" + cluster.ListenAddrs()[0] + "/orders?compression=none&max_bytes=" + strconv.Itoa(limit))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	messages := make([]sink.Message, 100)
	for i := range messages {
		messages[i] = sink.Message{Key: strconv.Itoa(i), Body: bytes.Repeat([]byte("a"), 9000)}
	}
	messages[7].Body = make([]byte, limit)
	for i, failure := range s.Send(t.Context(), messages) {
		if (failure != nil) != (i == 7) || failure != nil && failure.Blame != sink.BlameMessage {
			t.Errorf("message %d: %v", i, failure)
		}
	}
}

func TestATopicHasAtMost249Characters(t *testing.T) {
	longest := "kafka://127.0.0.1/" + strings.Repeat("t", 249)
	_, err := open(longest)
	testserver.Must(t, err)
	if _, err := open(longest + "t"); err == nil || !strings.Contains(err.Error(), "at most 249") {
		t.Errorf("got %v, want the limit", err)
	}
}

func TestUnknownOptions(t *testing.T) {
	for _, query := range []string{"compression=zip", "max_bytes=1MB", "sasl=kerberos", "hunter2", "a;b"} {
		if _, err := open("kafka://127.0.0.1/orders?" + query); err == nil || !strings.Contains(err.Error(), "max_bytes= (1024") {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestTLS(t *testing.T) {
	send := func(settings *tls.Config) *sink.Failure {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.TLS(settings))
		testserver.Must(t, err)
		defer cluster.Close()
		s, err := open("kafka+tls://" + cluster.ListenAddrs()[0] + "/orders")
		testserver.Must(t, err)
		defer s.Close()
		return s.Send(t.Context(), []sink.Message{{Key: "1", Body: []byte("{}")}})[0]
	}
	if failure := send(testserver.TrustedTLS(t)); failure != nil {
		t.Errorf("with a trusted certificate: %v", failure.Err)
	}
	failure := send(testserver.UntrustedTLS(t))
	if failure == nil || failure.Blame != sink.BlameSink || !strings.Contains(failure.Err.Error(), "unknown authority") {
		t.Errorf("with an unknown certificate: %v", failure)
	}
}
