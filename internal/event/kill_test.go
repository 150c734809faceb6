package event_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

// command returns tidemark as a process of its own.
func (f *fixture) command(args ...string) *exec.Cmd {
	command := exec.Command(os.Args[0], append(args, "-c", f.Path)...)
	command.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return command
}

// writer changes orders at random, and keeps what each record should be sent.
type writer struct {
	*fixture
	random *rand.Rand
	// keys holds each record's key, and want its events. A record's customer says which it is.
	keys []int
	want [][]string
	next int
}

func (w *writer) write(changes int) {
	w.Source.Begin()
	defer w.Source.Commit()
	for range changes {
		record := w.random.IntN(len(w.keys))
		key := w.keys[record]
		sql, event := fmt.Sprintf("UPDATE orders SET note = '%d' WHERE id = %d", w.next, key), fmt.Sprintf("update {id:%d} [note]", key)
		switch choice := w.random.IntN(8); {
		case key == 0:
			w.keys[record] = w.next
			sql, event = fmt.Sprintf("INSERT INTO orders (id, customer) VALUES (%d, %d)", w.next, record), fmt.Sprintf("insert {id:%d}", w.next)
		case choice == 0:
			w.keys[record] = w.next
			sql, event = fmt.Sprintf("UPDATE orders SET id = %d WHERE id = %d", w.next, key), fmt.Sprintf("rename {id:%d} from {id:%d} [id]", w.next, key)
		}
		w.Source.Exec(sql)
		w.next, w.want[record] = w.next+1, append(w.want[record], event)
	}
}

// misbehave has the receiver fail, stall and answer 429 at random, and says when to kill.
func (f *fixture) misbehave(kill chan<- struct{}) {
	var mutex sync.Mutex
	random := rand.New(rand.NewPCG(3, 4))
	f.answer(func(_ http.ResponseWriter, r *http.Request, _ string) int {
		mutex.Lock()
		choice := random.IntN(60)
		mutex.Unlock()
		switch choice {
		case 0:
			return http.StatusInternalServerError
		case 1:
			return http.StatusTooManyRequests
		case 2:
			<-r.Context().Done()
			return http.StatusGatewayTimeout
		case 3, 4:
			select {
			case kill <- struct{}{}:
			default:
			}
		}
		return http.StatusOK
	})
}

func TestKilledRunsDeliverEverythingInOrder(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.Source.Exec("DELETE FROM orders")
		f.start(plain, "changed: {entity: orders, to: HOOK, attempts: 20, concurrency: 4, timeout: 300ms}")
		w := &writer{fixture: f, random: rand.New(rand.NewPCG(1, 2)), keys: make([]int, 12), want: make([][]string, 12), next: 1}
		kill, killed := make(chan struct{}), 0
		f.misbehave(kill)
		for round := range 10 {
			w.write(40)
			command, ended := f.command("sync"), make(chan error, 1)
			enginetest.Must(f.t, command.Start())
			go func() { ended <- command.Wait() }()
			// Some runs die before they send, wherever they have come to.
			var early <-chan time.Time
			if round%3 == 2 {
				early = time.After(time.Duration(w.random.IntN(80)) * time.Millisecond)
			}
			select {
			case err := <-ended:
				enginetest.Must(f.t, err)
				continue
			case <-kill:
			case <-early:
			}
			_ = command.Process.Kill()
			if <-ended != nil {
				killed++
			}
		}
		f.refuse(http.StatusOK)
		f.says(0, "sync --json", `"waiting":0`)
		if killed == 0 {
			f.t.Fatal("no run was killed")
		}
		enginetest.Equal(f.t, "events by record", f.firstArrivals(len(w.keys)), w.want)
	})
}

// firstArrivals returns each record's events as a receiver that drops repeated ids sees them.
func (f *fixture) firstArrivals(records int) [][]string {
	got, bodies := make([][]string, records), map[string][]byte{}
	seen := map[string]bool{}
	for _, r := range f.drain() {
		e := parse(f.t, r.body)[0]
		if first, repeated := bodies[e.ID]; repeated && !slices.Equal(first, r.body) {
			f.t.Fatalf("one id, two bodies:\n%s\n%s", first, r.body)
		}
		if bodies[e.ID] = r.body; r.status != http.StatusOK || seen[e.ID] {
			continue
		}
		var record struct{ Customer int }
		enginetest.Must(f.t, json.Unmarshal(e.Data.Record, &record))
		seen[e.ID], got[record.Customer] = true, append(got[record.Customer], e.String())
	}
	return got
}
