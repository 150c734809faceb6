package enginetest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/internal/engine"
)

// RunProperty syncs random entities under random writes, and compares the target
// with an oracle. TIDEMARK_TEST_SEEDS sets how many entities.
func RunProperty(t *testing.T, source, target Engine) {
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("TIDEMARK_TEST_SEEDS"), "16"))
	Must(t, err)
	var cases []Case
	for seed := range uint64(seeds) {
		cases = append(cases, Case{fmt.Sprintf("seed %d", seed), func(t *testing.T, f *Fixture) { newTrial(t, f, seed).run() }})
	}
	RunCases(t, source, target, cases)
}

type trial struct {
	*Fixture
	*model
	root   *tree
	wanted func(modelRow) bool
}

// newTrial takes scopes and companies in turn, so that a few seeds cover them all.
func newTrial(t *testing.T, f *Fixture, seed uint64) *trial {
	r := &trial{Fixture: f, model: newModel(seed, f.Source), wanted: func(modelRow) bool { return true }}
	r.root = r.tree("", 0, new(int))
	var entity, export string
	switch seed % 4 {
	case 1:
		r.narrow(r.root, 0)
		entity = ", track: primary"
	case 2:
		list := r.narrow(r.root, 2)
		if r.root.joined != nil {
			list = append(list, "y")
		}
		entity = ", track: [" + engine.List(list) + "]"
	}
	if seed%4 == 1 && r.root.joined != nil {
		entity = ", track: [y]"
	}
	if seed%3 == 0 && r.root.joined == nil {
		r.root.key, r.wanted = append([]string{"firm"}, r.root.key...), func(row modelRow) bool { return row["firm"].Int() > 0 }
		entity, export = entity+", company: firm", "companies: [3, 1, 2]"
	}
	if seed%5 == 0 {
		f.Pace = SmallSteps
	}
	body := "entities:\n  n1: {" + r.root.yaml() + entity + "}"
	t.Log(body)
	f.Start(body, export)
	return r
}

func (r *trial) run() {
	held := r.held()
	Equal(r.T, "the first load", held, (&oracle{}).records(r.root, r.wanted))
	for round := range 6 {
		before := (&oracle{onlyTracked: true}).records(r.root, r.wanted)
		var writes []string
		for range 1 + r.IntN(8) {
			writes = append(writes, r.write(pick(r.model, r.tables...))...)
		}
		r.Source.Exec(writes...)
		r.Sync()
		after := (&oracle{onlyTracked: true}).records(r.root, r.wanted)
		now, fresh := r.held(), (&oracle{}).records(r.root, r.wanted)
		// A record whose tracked data changed must be fresh. Any other may also be as it was.
		for _, key := range slices.Concat(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(fresh))) {
			if !slices.Equal(before[key], after[key]) || !slices.Equal(now[key], held[key]) {
				Equal(r.T, fmt.Sprintf("record %s in round %d, after %q", key, round, writes), now[key], fresh[key])
			}
		}
		held = now
	}
	r.Verified()
	r.Resync()
	Equal(r.T, "a resync", r.held(), (&oracle{}).records(r.root, r.wanted))
}

// held reads the target's records.
func (r *trial) held() records {
	all := records{}
	var read func(n *tree, table string)
	read = func(n *tree, table string) {
		if n.role != "lookups" {
			for _, row := range r.Target.Values("SELECT * FROM " + table) {
				key := Line(row[:len(r.root.key)])
				all[key] = append(all[key], n.name+":"+Line(row))
			}
		}
		for _, below := range n.below {
			read(below, "n1_"+below.name)
		}
	}
	read(r.root, "n1")
	for _, lines := range all {
		slices.Sort(lines)
	}
	return all
}
