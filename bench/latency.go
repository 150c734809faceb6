//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/testserver"
)

const (
	transactionsPerSecond = 1000
	latencySeconds        = 15
	streamRows            = transactionsPerSecond * latencySeconds
)

func latency(l *lab) {
	l.scoped(func() { l.loaded(l.rows).latency("") })
	m := l.fromLog(l.filled(l.rows))
	m.time("sync")
	m.passOthers()
	m.latency(withLog)
}

// latency has one watch follow a stream of inserts in each round, and then stand idle.
func (m *mirror) latency(way string) {
	m.settle()
	watch := m.command("sync", "--watch")
	m.must(watch.Start())
	defer testserver.Stop(watch, os.Interrupt)

	var medians, tails []time.Duration
	slowest := math.Inf(1)
	for round := range m.rounds {
		delays, rate := m.stream(m.rows + round*streamRows)
		slices.Sort(delays)
		medians = append(medians, median(delays))
		tails = append(tails, delays[len(delays)*99/100])
		slowest = min(slowest, rate)
	}
	line(fmt.Sprintf("Commit to visible under `sync --watch`, at %.0f transactions a second%s", slowest, way),
		fmt.Sprintf("median %s, p99 %s (%s to %s)", show(median(medians)), show(median(tails)), show(slices.Min(tails)), show(slices.Max(tails))))

	before := m.cpuTime(watch.Process.Pid)
	time.Sleep(latencySeconds * time.Second)
	line("An idle `sync --watch`"+way, fmt.Sprintf("%.2f%% of a core", 100*(m.cpuTime(watch.Process.Pid)-before).Seconds()/latencySeconds))
}

// stream inserts rows above an id, and times each from before its commit until a poll of the target sees it.
func (m *mirror) stream(above int) (delays []time.Duration, perSecond float64) {
	sent := make([]time.Time, streamRows)
	writer, written := m.from.Another(), make(chan struct{})
	go func() {
		defer close(written)
		start := time.Now().Add(time.Second)
		for i := range sent {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / transactionsPerSecond)))
			sent[i] = time.Now()
			writer.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 0, 'new', 1, now(), true)", above+1+i))
		}
	}()
	var seen []time.Time
	for len(seen) < len(sent) {
		time.Sleep(2 * time.Millisecond)
		// In a transaction, the poll would take three round trips, and much of a core from what it measures.
		last, err := engine.Scalar(context.Background(), m.to.Conn, "SELECT max(id) FROM t")
		m.must(err)
		arrived := int(last.Int()) - above
		seen = append(seen, slices.Repeat([]time.Time{time.Now()}, arrived-len(seen))...)
	}
	<-written
	same(m.from, m.to)
	for i := range sent {
		delays = append(delays, seen[i].Sub(sent[i]))
	}
	return delays, float64(len(sent)) / sent[len(sent)-1].Sub(sent[0]).Seconds()
}

// cpuTime reads a running process's user and system time, which Linux counts in hundredths of a second.
func (l *lab) cpuTime(pid int) (total time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	l.must(err)
	for _, field := range strings.Fields(string(stat))[13:15] {
		ticks, err := strconv.Atoi(field)
		l.must(err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}
