//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

func firstLoad(l *lab) {
	tracked, plain := l.filled(l.rows), l.filled(l.rows)
	var loads, verifies []time.Duration
	var last *mirror
	l.race("First load", func() time.Duration {
		last = l.mirror(tracked, l.database(l.target), plainTable)
		l.settle()
		took := last.time("sync")
		same(tracked, last.to)
		l.settle()
		loads, verifies = append(loads, took), append(verifies, last.time("verify"))
		return took
	}, contender{"binary COPY, then the key", func() time.Duration {
		target := l.database(l.target)
		l.settle()
		defer same(plain, target)
		return l.copyLimit(plain, target)
	}}, contender{"logical replication", func() time.Duration {
		s, took := l.subscribe(plain, l.database(l.target))
		same(plain, s.to)
		return took
	}})
	compare("`verify`, no differences", median(verifies), "the first load", median(loads))
	last.showPeak("First load and `verify`")
}

// loaded returns a mirror of t that has made its first run.
func (l *lab) loaded(rows int) *mirror {
	m := l.mirror(l.filled(rows), l.database(l.target), plainTable)
	m.time("sync")
	return m
}

func (m *mirror) catchUp(write func(*enginetest.DB)) time.Duration {
	write(m.from)
	m.to.Exec("VACUUM ANALYZE t")
	m.settle()
	defer same(m.from, m.to)
	return m.time("sync")
}

// updates is so many changes, ten to a transaction, scattered over the first rows of t.
type updates struct{ count, among int }

func (u updates) write(db *enginetest.DB) { update(db, u.count, u.among) }

// catchUpRace has each contender replicate the same writes from a source of its own.
func (l *lab) catchUpRace(work string, u updates, peers ...contender) {
	triggers, log := l.loaded(l.rows), l.fromLog(l.filled(l.rows))
	log.time("sync")
	s, _ := l.subscribe(l.filled(l.rows), l.database(l.target))
	logical := contender{"logical replication", func() time.Duration { return s.catchUp(u.write) }}
	triggers.peak = 0
	l.raceWays([]contender{
		{work, func() time.Duration { return triggers.catchUp(u.write) }},
		{work + withLog, func() time.Duration {
			log.passOthers()
			return log.catchUp(u.write)
		}},
	}, append([]contender{logical}, peers...)...)
	triggers.showPeak(work)
}

const withLog = ", `capture: log`"

// updateLimit is as fast as a catch-up can be: the target's own UPDATE, from rows that are already there.
func (l *lab) updateLimit(u updates) contender {
	target := l.loaded(l.rows).to
	return contender{"the target's bare `UPDATE … FROM`", func() time.Duration {
		target.Exec("DROP TABLE IF EXISTS staged", fmt.Sprintf(`CREATE TEMP TABLE staged AS
SELECT * FROM t WHERE id IN (SELECT g::bigint * 7919 %% %d + 1 FROM generate_series(0, %d) g) ORDER BY id`, u.among, u.count-1),
			"VACUUM ANALYZE t, staged")
		l.settle()
		return timed(func() {
			target.Exec("UPDATE t SET n = s.n + 1, name = s.name, amount = s.amount, at = s.at, paid = s.paid FROM staged s WHERE t.id = s.id")
		})
	}}
}

func scattered(l *lab) {
	u := updates{count: l.rows / 5, among: l.rows}
	peers := []contender{l.updateLimit(u)}
	if hasBucardo() {
		peers = append(peers, contender{"Bucardo", func() time.Duration { return l.bucardoCatchUp(u.write) }})
	}
	l.catchUpRace("Catch up on scattered updates to a fifth of the rows", u, peers...)
}

// netLimit is the least that a catch-up from the log must do: one query for the rows of its distinct
// keys, and one UPDATE. It is connected beforehand, checks nothing, may use parallel workers,
// and has no other rows in its log.
func (l *lab) netLimit(u updates) contender {
	const (
		changed = "(SELECT * FROM t WHERE id = ANY (ARRAY(SELECT DISTINCT n0 FROM tidemark.log_1)))"
		apply   = "UPDATE t SET n = s.n, name = s.name, amount = s.amount, at = s.at, paid = s.paid FROM staged s WHERE t.id = s.id"
	)
	m := l.loaded(l.rows)
	m.to.Exec("CREATE UNLOGGED TABLE staged (LIKE t)")
	return contender{"one bare query of the log, and one `UPDATE`", func() time.Duration {
		m.from.Exec("TRUNCATE tidemark.log_1")
		u.write(m.from)
		m.to.Exec("TRUNCATE staged", "VACUUM ANALYZE t")
		l.settle()
		defer same(m.from, m.to)
		return l.pipeCopy(m.from, changed, m.to, "staged", apply)
	}}
}

func hot(l *lab) {
	u := updates{count: l.rows / 2, among: l.rows / 100}
	idle := l.loaded(l.rows / 100)
	l.catchUpRace("Catch up on 50 updates each to a hundredth of the rows", u,
		l.netLimit(u), contender{"an idle run", func() time.Duration { return idle.time("sync") }})
}
