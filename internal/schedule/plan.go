package schedule

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/project"
	"github.com/tidemark/tidemark/internal/state"
)

// The wait after a failure doubles from firstBackoff to longestBackoff.
const (
	firstBackoff   = 5 * time.Second
	longestBackoff = 5 * time.Minute
)

// Runs prune as they go. This is for a log that only OData clients read, or whose jobs run seldom.
var pruneEvery = config.Every{Text: "1h", Interval: time.Hour}

type slotID struct {
	task state.Task
	name string
}

// plan is one configuration's schedules.
type plan struct {
	project *project.Project
	every   map[slotID]config.Every
	// inForce ends when another plan takes over, or the scheduler stops.
	inForce   context.Context
	supersede context.CancelFunc
}

func newPlan(ctx context.Context, p *project.Project) *plan {
	next := &plan{project: p, every: map[slotID]config.Every{}}
	if p.HasLog() {
		next.every[slotID{state.TaskPrune, ""}] = pruneEvery
	}
	next.inForce, next.supersede = context.WithCancel(ctx)
	for _, job := range p.Jobs() {
		next.every[slotID{state.TaskSync, job.Name}] = job.Every
		next.every[slotID{state.TaskVerify, job.Name}] = config.Every{}
	}
	return next
}

// missing returns the plan's slots that do not exist yet.
func (p *plan) missing(slots []state.Slot) []slotID {
	absent := maps.Clone(p.every)
	for _, slot := range slots {
		delete(absent, slotID{slot.Task, slot.Name})
	}
	return slices.Collect(maps.Keys(absent))
}

func (p *plan) scheduled(slot state.Slot) bool {
	return p.every[slotID{slot.Task, slot.Name}].Text != ""
}

// due returns when a free slot's next turn may start, or zero for never. Times
// that passed while no worker was up make one run between them.
func (p *plan) due(slot state.Slot) time.Time {
	every, known := p.every[slotID{slot.Task, slot.Name}]
	switch {
	case !known:
		return time.Time{}
	case slot.Requested, slot.Worker != "":
		return slot.Known
	case slot.Failures > 0 && p.scheduled(slot):
		return slot.Ended.Add(min(firstBackoff<<min(slot.Failures-1, 16), longestBackoff))
	case slot.Turn == 0:
		return every.First(slot.Known)
	default:
		return every.Next(slot.Began)
	}
}
