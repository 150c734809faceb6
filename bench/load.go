//go:build linux

package main

import (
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

// catchUpRace has each contender replicate the same writes from a source of its own.
func (l *lab) catchUpRace(work string, write func(*enginetest.DB), withBucardo bool) {
	m := l.loaded(l.rows)
	s, _ := l.subscribe(l.filled(l.rows), l.database(l.target))
	peers := []contender{{"logical replication", func() time.Duration {
		// Its slot must not have to read past the others' writes in the timed stretch.
		l.await(s.from, "SELECT FROM pg_stat_replication WHERE sent_lsn >= pg_current_wal_flush_lsn()")
		return s.catchUp(write)
	}}}
	if withBucardo && hasBucardo() {
		peers = append(peers, contender{"Bucardo", func() time.Duration { return l.bucardoCatchUp(write) }})
	}
	l.race(work, func() time.Duration { return m.catchUp(write) }, peers...)
}

func scattered(l *lab) {
	l.catchUpRace("Catch up on scattered updates to a fifth of the rows", func(db *enginetest.DB) { update(db, l.rows/5, l.rows) }, true)
}

func hot(l *lab) {
	l.catchUpRace("Catch up on 50 updates each to a hundredth of the rows", func(db *enginetest.DB) { update(db, l.rows/2, l.rows/100) }, false)
}
