package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/project"
	"github.com/tidemark/tidemark/internal/state"
)

const (
	shownRuns = 40
	// grace is the least time that a run is given before its job counts as behind.
	grace = time.Minute
)

type health string

const (
	healthy health = "healthy"
	waiting health = "waiting"
	loading health = "loading"
	behind  health = "behind"
	failing health = "failing"
)

type overview struct {
	Now         time.Time             `json:"now"`
	Worker      string                `json:"worker"`
	Admin       bool                  `json:"admin"`
	Loaded      time.Time             `json:"loaded"`
	ConfigError *string               `json:"config_error,omitempty"`
	Source      string                `json:"source"`
	HasLog      bool                  `json:"has_log"`
	SourceError string                `json:"source_error,omitempty"`
	Version     change.Version        `json:"version"`
	Tables      []project.TableStatus `json:"tables"`
	Jobs        []jobView             `json:"jobs"`
}

type jobView struct {
	Name   string          `json:"name"`
	Kind   project.JobKind `json:"kind"`
	To     string          `json:"to"`
	Every  string          `json:"every"`
	Health health          `json:"health"`
	Why    string          `json:"why,omitempty"`
	lag
	// Worker is the one that is running the job now.
	Worker    string      `json:"worker,omitempty"`
	Due       time.Time   `json:"due,omitzero"`
	Runs      []state.Run `json:"runs"`
	Samples   []sample    `json:"lag"`
	Verifying bool        `json:"verifying"`
	Verified  *state.Run  `json:"verified,omitempty"`
}

func (s *service) overview(r *http.Request) (overview, error) {
	status := s.monitor.read(r.Context())
	o := overview{
		Now: time.Now(), Worker: s.scheduler.Worker(), Admin: s.Tokens.roleOf(r) == admin,
		Loaded: s.config.Load().at, ConfigError: s.refusal.Load(), Source: s.project().SourceAddress(),
		HasLog: s.project().HasLog(), Version: status.Version, Tables: append([]project.TableStatus{}, status.Tables...),
	}
	var err error
	if status.err != nil {
		o.SourceError = describe(status.err)
	}
	o.Jobs, err = s.jobViews(r.Context(), status)
	return o, err
}

func (s *service) jobViews(ctx context.Context, status *reading) ([]jobView, error) {
	views := []jobView{}
	for _, job := range s.project().Jobs() {
		sync, err := s.scheduler.Inspect(ctx, state.TaskSync, job.Name, shownRuns)
		if err != nil {
			return nil, err
		}
		verify, err := s.scheduler.Inspect(ctx, state.TaskVerify, job.Name, 1)
		if err != nil {
			return nil, err
		}
		v := jobView{
			Name: job.Name, Kind: job.Kind, To: job.To, Every: job.Every.Text, lag: status.lagOf(job.Name),
			Worker: sync.Worker, Due: sync.Due, Runs: sync.Runs, Verifying: verify.Worker != "" || !verify.Due.IsZero(),
			Samples: append([]sample{}, s.monitor.samplesOf(job.Name)...),
		}
		if v.Started {
			v.Samples = append(v.Samples, sample{time.Now(), v.Seconds})
		}
		if len(verify.Runs) > 0 {
			v.Verified = &verify.Runs[0]
		}
		v.Health, v.Why = v.judge(job.Every, status.err, time.Now())
		views = append(views, v)
	}
	return views, nil
}

// judge says how a job is doing, and why if that is not well.
func (v jobView) judge(every config.Every, sourceErr error, now time.Time) (health, string) {
	expected := every.Next(now.Add(-time.Duration(v.Seconds * float64(time.Second))))
	switch {
	case len(v.Runs) > 0 && v.Runs[0].Error != "":
		return failing, v.Runs[0].Error
	case sourceErr != nil:
		return failing, "The source cannot be read."
	case v.Parked > 0:
		return failing, fmt.Sprintf("%d message(s) that the receiver did not accept are parked, and hold back later ones of their records.", v.Parked)
	case v.Verified != nil && strings.HasPrefix(v.Verified.Error, project.ErrDifferent.Error()):
		return failing, "The last verification found differences. Repair them, and verify again."
	case v.gap != "":
		return behind, v.gap
	case len(v.Runs) == 0 && v.Worker != "":
		return loading, "Its first run is under way."
	case len(v.Runs) == 0 && !v.Started && every.Text == "":
		return waiting, "It has not run yet. Give it an `every:` in the configuration, or run it now."
	case len(v.Runs) == 0 && !v.Started:
		return waiting, "It has not run yet."
	case v.Changes == 0 || expected.IsZero() || now.Before(expected.Add(max(grace, every.Interval))):
		return healthy, ""
	case v.Worker != "":
		return behind, "Changes have waited longer than its schedule allows. A run is under way on " + v.Worker + "."
	default:
		return behind, "Changes have waited longer than its schedule allows, and no run is under way."
	}
}
