package event_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

const benchEvents = 200_000

// BenchmarkJetStream times `tidemark sync` from log to acknowledgement, beside
// plain asynchronous publishing of as many messages of the same size.
func BenchmarkJetStream(b *testing.B) {
	for _, source := range []enginetest.Engine{enginetest.SQLite, enginetest.Postgres} {
		b.Run(source.Name, func(b *testing.B) {
			var own, peer, cpu time.Duration
			var peak int
			for range b.N {
				f := newFixture(b, source)
				s, js := startNATS(b)
				stream, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "bench", Subjects: []string{"orders", "peer"}})
				enginetest.Must(b, err)
				f.start(plain, "changed: {entity: orders, to: '"+s.ClientURL()+"/orders'}")
				f.Source.Exec(fmt.Sprintf(`WITH RECURSIVE g (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM g WHERE n < %d)
INSERT INTO orders SELECT n + 10, n %% 100, 'n', 'note ' || n FROM g`, benchEvents))
				command, start := f.command("sync"), time.Now()
				enginetest.Must(b, command.Start())
				memory := watchMemory(command.Process.Pid)
				enginetest.Must(b, command.Wait())
				own, cpu, peak = own+time.Since(start), cpu+command.ProcessState.UserTime()+command.ProcessState.SystemTime(), max(peak, <-memory)
				last, err := stream.GetLastMsgForSubject(b.Context(), "orders")
				enginetest.Must(b, err)
				enginetest.Equal(b, "messages", last.Sequence, benchEvents)
				peer += publish(b, js, last.Data)
			}
			total := float64(b.N * benchEvents)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/own.Seconds(), "events/s")
			b.ReportMetric(total/cpu.Seconds(), "events/cpu-s")
			b.ReportMetric(total/peer.Seconds(), "peer-events/s")
			b.ReportMetric(peer.Seconds()/own.Seconds(), "of-peer")
			b.ReportMetric(float64(peak)/1024, "peak-MB")
		})
	}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// watchMemory gives a process's peak in KiB once it has ended. Its resource
// usage would count this process's memory too, which it shares until exec.
func watchMemory(pid int) <-chan int {
	result := make(chan int, 1)
	go func() {
		for peak := 0; ; time.Sleep(20 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			match := highWaterMark.FindSubmatch(status)
			if match == nil {
				result <- peak
				return
			}
			peak, _ = strconv.Atoi(string(match[1]))
		}
	}()
	return result
}

func publish(b *testing.B, js jetstream.JetStream, body []byte) time.Duration {
	start := time.Now()
	for i := range benchEvents {
		_, err := js.PublishMsgAsync(&nats.Msg{Subject: "peer", Data: body}, jetstream.WithMsgID(strconv.Itoa(i)), jetstream.WithStallWait(time.Minute))
		enginetest.Must(b, err)
	}
	<-js.PublishAsyncComplete()
	return time.Since(start)
}
