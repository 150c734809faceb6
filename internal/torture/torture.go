// Package torture kills the real binary, cuts its connections and crashes its
// servers while a bank's writers go on, and audits the copy all the while.
package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

// Server is an engine on a server of the test's own.
type Server struct {
	enginetest.Engine
	// Crash stops the server abruptly, and returns once it is up again. It is
	// nil where there is no server.
	Crash func() error
}

// trial is one run of the test.
type trial struct {
	*enginetest.Fixture
	t       *testing.T
	random  *rand.Rand
	servers [2]Server
	relays  [2]*testserver.Relay
	// kills, cuts, crashes and resyncs count what has been done to it.
	kills, cuts, crashes, resyncs int
}

// Run tortures an export from source to target. TIDEMARK_TORTURE_KILLS sets how
// often the binary is killed, and TIDEMARK_TORTURE_SEED the random choices. The
// package's TestMain must call [testserver.Main].
func Run(t *testing.T, source, target Server) {
	kills, seed := setting(t, "TIDEMARK_TORTURE_KILLS", 20), uint64(setting(t, "TIDEMARK_TORTURE_SEED", 1))
	r := newTrial(t, source, target, seed)
	ctx, stop := context.WithCancelCause(context.Background())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop(nil)
	tellers := newTellers(r.Source, seed)
	for _, teller := range tellers {
		background.Go(func() { stop(repeat(ctx, r.Source, teller.transact)) })
	}
	audit := &auditor{}
	background.Go(func() { stop(repeat(ctx, r.Target, audit.look)) })

	for r.kills < kills && ctx.Err() == nil {
		if err := r.round(ctx); err != nil {
			stop(err)
		}
	}
	stop(nil)
	background.Wait()
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("seed %d, after %d kills: %v", seed, r.kills, err)
	}
	r.settle()
	if audit.states == 0 {
		t.Fatal("the auditor saw no finished copy")
	}
	committed := 0
	for _, teller := range tellers {
		committed += teller.committed
	}
	t.Logf("seed %d: %d kills, %d cuts, %d crashes, %d runs with --full, %d transactions; %d committed states audited",
		seed, r.kills, r.cuts, r.crashes, r.resyncs, committed, audit.states)
}

func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s must be a whole number above 0", name)
	}
	return n
}

func newTrial(t *testing.T, source, target Server, seed uint64) *trial {
	f := enginetest.NewFixture(t, source.Engine, target.Engine)
	r := &trial{Fixture: f, t: t, random: rand.New(rand.NewPCG(seed, 0)), servers: [2]Server{source, target},
		relays: [2]*testserver.Relay{testserver.NewRelay(t, f.Source.Address), testserver.NewRelay(t, f.Target.Address)}}
	openBank(f.Source)
	// Only the binary goes through the relays.
	relayed := enginetest.Fixture{T: t, Path: f.Path,
		Source: &enginetest.DB{Engine: source.Engine, Address: r.relays[0].Address}, Target: &enginetest.DB{Address: r.relays[1].Address}}
	// A resync would hide a lost change, so a gap ends the test.
	relayed.Configure(bankEntities, "on_gap: fail")
	f.Enable()
	return r
}

// round starts the binary, does it some harm, and kills it.
func (r *trial) round(ctx context.Context) error {
	args := []string{"sync", "--watch"}
	if r.random.IntN(12) == 0 {
		args, r.resyncs = append(args, "--full"), r.resyncs+1
	}
	p := Start(r.t, r.Path, args...)
	err := r.harm(ctx, p)
	if killed := p.Kill(); killed {
		r.kills++
		return err
	}
	// A server may take a moment to notice that the last run is dead.
	if p.Wait() == exitBusy {
		return nil
	}
	return fmt.Errorf("the binary ended by itself, with exit code %d:\n%s", p.Wait(), p.Stderr())
}

// harm returns at the instant for the kill. Some come as the binary starts, and
// the rest in the stream of its work, however slow the machine is.
func (r *trial) harm(ctx context.Context, p *Process) error {
	var fault func() error
	switch side := r.kills / 10 % 2; {
	case r.kills%50 == 4 || r.kills%50 == 14:
		if fault = r.servers[side].Crash; fault != nil {
			r.crashes++
		}
	case r.kills%10 == 7:
		if r.servers[side].Crash != nil {
			fault, r.cuts = func() error { r.relays[side].Cut(); return nil }, r.cuts+1
		}
	case r.random.IntN(3) == 0:
		r.pause(150)
		return nil
	}
	if err := p.AwaitOutput(ctx); err != nil {
		return err
	}
	if r.pause(60); fault == nil {
		return nil
	}
	if err := fault(); err != nil {
		return err
	}
	// The same process must recover. The first reports may be of work from before the fault.
	for range 3 {
		if err := p.AwaitOutput(ctx); err != nil {
			return err
		}
	}
	r.pause(60)
	return nil
}

func (r *trial) pause(milliseconds int) {
	time.Sleep(time.Duration(r.random.IntN(milliseconds*1000)) * time.Microsecond)
}

// settle makes one run in peace, after which the target must equal the source.
func (r *trial) settle() {
	Finish(r.t, r.Path, "sync")
	Finish(r.t, r.Path, "verify")
	// A crash has ended the first connections.
	r.Source, r.Target = r.Source.Another(), r.Target.Another()
	r.Same("SELECT id, slot, holder, balance FROM accounts")
	r.Same("SELECT teller, n FROM journal")
	r.Target.Holds("SELECT id, branch FROM holders", r.Source.Rows("SELECT h.id, b.name FROM holders h JOIN branches b ON b.id = h.branch")...)
	r.Target.Holds("SELECT * FROM holders_held", r.Source.Rows("SELECT holder, id, balance FROM accounts")...)
}
