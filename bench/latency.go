//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

const (
	transactionsPerSecond = 1000
	latencySeconds        = 15
	streamRows            = transactionsPerSecond * latencySeconds
)

// otherTables is how many stand beside t, in the source and the target, to make a database of a business's size.
const otherTables = 1000

func latency(l *lab) {
	const work = "Commit to target under `sync --watch`"
	triggers := l.loaded(l.rows)
	crowded := l.loaded(l.rows)
	for i := range otherTables {
		create := fmt.Sprintf("CREATE TABLE other%d (%s, PRIMARY KEY (id))", i, columns)
		crowded.from.Exec(create)
		crowded.to.Exec(create)
	}
	log := l.fromLog(l.filled(l.rows))
	log.time("sync")
	s, _ := l.subscribe(l.filled(l.rows), l.database(l.target))
	s.pause()

	l.raceWays([]contender{
		triggers.watched(work + ", p99"),
		crowded.watched(fmt.Sprintf("%s, p99, beside %d other tables", work, otherTables)),
		log.watched(work + ", p99" + withLog),
	}, contender{"logical replication", func() time.Duration {
		s.resume()
		defer s.pause()
		s.passOthers()
		return l.stream(s.from, s.to)
	}})
	triggers.idleWatch("")
	log.idleWatch(withLog)
}

// watch runs `sync --watch` until the scope ends.
func (m *mirror) watch() (pid int) {
	m.passOthers()
	m.settle()
	watch := m.command("sync", "--watch")
	m.must(watch.Start())
	m.Cleanup(func() { testserver.Stop(watch, os.Interrupt) })
	// A row that arrives shows that it has started.
	m.await(m.to, mark(m.from))
	return watch.Process.Pid
}

// watched is the contender whose rounds each follow one stream.
func (m *mirror) watched(name string) contender {
	return contender{name, func() time.Duration {
		m.watch()
		return m.stream(m.from, m.to)
	}}
}

func (m *mirror) idleWatch(way string) {
	m.scoped(func() {
		pid := m.watch()
		before := m.cpuTime(pid)
		time.Sleep(latencySeconds * time.Second)
		line("An idle `sync --watch`"+way, fmt.Sprintf("%.2f%% of a core", 100*(m.cpuTime(pid)-before).Seconds()/latencySeconds))
	})
}

// stream inserts rows, and times each from before its commit until a poll of the target sees it.
// It prints the round, and returns its p99.
func (l *lab) stream(from, to *enginetest.DB) time.Duration {
	above := l.lastID(from)
	sent := make([]time.Time, streamRows)
	writer, written := from.Another(), make(chan struct{})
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
		arrived := l.lastID(to) - above
		seen = append(seen, slices.Repeat([]time.Time{time.Now()}, arrived-len(seen))...)
	}
	<-written
	same(from, to)
	delays := make([]time.Duration, len(sent))
	for i := range sent {
		delays[i] = seen[i].Sub(sent[i])
	}
	slices.Sort(delays)
	p99 := delays[len(delays)*99/100]
	rate := float64(len(sent)) / sent[len(sent)-1].Sub(sent[0]).Seconds()
	line(l.turn+fmt.Sprintf("%.0f transactions a second", rate), fmt.Sprintf("median %s, p99 %s", show(median(delays)), show(p99)))
	return p99
}

// lastID takes one round trip. In a transaction, a poll would take three, and much of a core from what it measures.
func (l *lab) lastID(db *enginetest.DB) int {
	last, err := engine.Scalar(context.Background(), db.Conn, "SELECT max(id) FROM t")
	l.must(err)
	return int(last.Int())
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
