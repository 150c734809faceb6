package odata_test

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

const benchTable = "CREATE TABLE t (id int PRIMARY KEY, n int, label varchar(30))"

// BenchmarkDeltaPaging pages one transaction's inserts through two workers in
// turn. Paging is linear if ns/row holds as the delta grows; x-read is its time
// over that of reading the same rows with no delta.
func BenchmarkDeltaPaging(b *testing.B) {
	for _, e := range engines {
		for _, rows := range []int{10_000, 100_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d", e.Name, rows), func(b *testing.B) {
				s := newService(b, e, "tables: {t: }", benchTable)
				link := s.page("t", track).Delta
				s.Source.Exec("INSERT INTO t SELECT i, i, 'a label of some length' FROM " + series(rows))
				s.Version()
				b.ResetTimer()
				s.pageThrough("t", rows, b.N)
				read := b.Elapsed()
				b.ResetTimer()
				s.pageThrough(link, rows, b.N)
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
				b.ReportMetric(float64(b.Elapsed())/float64(read), "x-read")
			})
		}
	}
}

func (s *service) pageThrough(start string, rows, times int) {
	for range times {
		count := 0
		for address := start; address != ""; {
			p := s.page(address)
			count, address = count+len(p.Value), p.Next
		}
		enginetest.Equal(s.t, "rows", count, rows)
	}
}

// BenchmarkPollers has 200 clients poll one worker at once, round after round,
// while rows change. Any error fails it. Memory is flat if the live heap after
// the last round is that after the first.
func BenchmarkPollers(b *testing.B) {
	const pollers, rounds, rows = 200, 20, 50
	for _, e := range engines {
		b.Run(e.Name, func(b *testing.B) {
			s := newService(b, e, "tables: {t: }", benchTable, "INSERT INTO t SELECT i, 0, 'a label' FROM "+series(rows))
			s.workers, s.client.Transport.(*http.Transport).MaxIdleConnsPerHost = s.workers[:1], pollers
			followers := make([]*follower, pollers)
			for i := range followers {
				followers[i] = s.follow("t", 20)
			}
			b.ResetTimer()
			s.pollAtOnce(followers)
			first := liveHeap()
			for range b.N*rounds - 1 {
				s.pollAtOnce(followers)
			}
			b.StopTimer()
			b.ReportMetric(first, "first-heap-MB")
			b.ReportMetric(liveHeap(), "last-heap-MB")
			b.ReportMetric(float64(b.N*rounds*pollers)/b.Elapsed().Seconds(), "polls/s")
			for _, f := range followers {
				must(b, f.poll())
				f.exact("t")
			}
		})
	}
}

func (s *service) pollAtOnce(followers []*follower) {
	var polls sync.WaitGroup
	failures := make([]error, len(followers))
	for i, f := range followers {
		polls.Go(func() { failures[i] = f.poll() })
	}
	for id := range 25 {
		s.Source.Exec(fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d", id+1))
	}
	polls.Wait()
	must(s.t, errors.Join(failures...))
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}
