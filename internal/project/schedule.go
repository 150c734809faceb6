package project

import (
	"context"
	"net/url"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/engine"
)

// JobKind is the section of the configuration that a job is in.
type JobKind string

// The kinds of job.
const (
	KindExport JobKind = "export"
	KindEvent  JobKind = "event"
)

// Job is an export or an event, as a service shows and schedules it.
type Job struct {
	Name string
	Kind JobKind
	// To is safe to show.
	To    string
	Every config.Every
}

// Jobs returns every job, and opens nothing.
func (p *Project) Jobs() []Job {
	exports := engine.Map(p.file.Exports, func(e config.Export) Job { return Job{e.Name.Value, KindExport, shownAddress(e.To), e.Every} })
	return append(exports, p.eventJobs()...)
}

// Job returns the job of a name.
func (p *Project) Job(name string) (Job, error) {
	jobs := p.Jobs()
	i, err := change.Match("job", name, engine.Map(jobs, func(j Job) string { return j.Name }))
	if err != nil {
		return Job{}, err
	}
	return jobs[i], nil
}

// selected returns the jobs that names match, or all for no names.
func (p *Project) selected(names []string) (jobs []Job) {
	if len(names) == 0 {
		return p.Jobs()
	}
	for _, name := range names {
		if job, err := p.Job(name); err == nil {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// shownAddress leaves out all but a receiver's host: the path of a webhook is often its secret.
func shownAddress(address config.Text) string {
	if db, err := openDatabase(address, "", asPreview); err == nil {
		return db.Address
	}
	scheme, rest := splitScheme(address)
	if scheme == "file" {
		return scheme + ":" + rest
	}
	if parsed, err := url.Parse(scheme + ":" + rest); err == nil {
		return scheme + "://" + parsed.Host
	}
	return scheme + ":"
}

// SourceAddress is safe to show.
func (p *Project) SourceAddress() string { return shownAddress(p.file.Source) }

// HasLog reports whether the source has a change log, which a remote feed does not.
func (p *Project) HasLog() bool { return !p.isFeed() }

// Owner is the name under which the source and the state know this configuration.
func (p *Project) Owner() string { return p.file.Owner }

// SharesStateWith reports whether two configurations keep the same records in the same place.
func (p *Project) SharesStateWith(other *Project) bool {
	here, err := p.stateLocation()
	there, otherErr := other.stateLocation()
	return err == nil && otherErr == nil && here == there && p.Owner() == other.Owner()
}

// Ready checks that every job could run against the source as it is. With
// enable, it first makes the source's tracking match.
func (p *Project) Ready(ctx context.Context, enable bool) error {
	if enable && p.HasLog() {
		steps, err := p.Enable(ctx)
		p.logEnabled(steps)
		return err
	}
	defer p.Close()
	return p.afresh(ctx, func() error {
		if _, err := p.allJobs(); err != nil || !p.HasLog() {
			return err
		}
		return p.tracker.RequireEnabled(ctx)
	})
}
