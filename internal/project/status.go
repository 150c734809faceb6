package project

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/change"
)

// Status is the state of a source's tracking.
type Status struct {
	Version change.Version
	Tables  []TableStatus
	Readers []ReaderStatus
}

// TableStatus is the state of one tracked table. A size is nil where the engine cannot tell.
type TableStatus struct {
	Kind       string         `json:"kind"`
	Table      string         `json:"table"`
	NeededBy   []string       `json:"needed_by"`
	Owners     []string       `json:"configurations"`
	LogRows    int64          `json:"log_rows"`
	LogBytes   *int64         `json:"log_bytes"`
	TableRows  *int64         `json:"table_rows"`
	TableBytes *int64         `json:"table_bytes"`
	MinValid   change.Version `json:"min_valid_version"`
	Problem    string         `json:"problem,omitempty"`
}

// ReaderStatus is how far behind one reader is.
type ReaderStatus struct {
	Kind       string         `json:"kind"`
	Name       string         `json:"name"`
	Entity     string         `json:"entity"`
	Company    string         `json:"company,omitempty"`
	Owner      string         `json:"configuration"`
	Version    change.Version `json:"version"`
	Current    change.Version `json:"current_version"`
	LagChanges int64          `json:"lag_changes"`
	LagSeconds float64        `json:"lag_seconds"`
	Gap        string         `json:"gap,omitempty"`
	// Backlog is set for an event.
	*Backlog
}

// Status reads the source alone, so it works while targets are down.
func (p *Project) Status(ctx context.Context) (status Status, err error) {
	defer p.Close()
	err = p.retry(ctx, func() error {
		if _, err := p.readCatalog(ctx); err != nil {
			return err
		}
		snapshot, err := p.tracker.Open(ctx)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		tables, err := snapshot.Tables(ctx)
		if err != nil {
			return err
		}
		readers, err := snapshot.Readers(ctx)
		status = Status{Version: snapshot.Version()}
		for _, t := range tables {
			status.Tables = append(status.Tables, TableStatus{"table", p.label(t.Table), t.NeededBy, t.Owners,
				t.LogRows, t.LogBytes, t.TableRows, t.TableBytes, t.MinValid, t.Problem})
		}
		for _, r := range readers {
			status.Readers = append(status.Readers, ReaderStatus{"reader", r.Name, r.Entity, r.Company, r.Owner,
				r.Version, status.Version, r.Changes, r.Behind.Round(time.Millisecond).Seconds(), r.Gap, nil})
		}
		return err
	})
	p.addBacklogs(ctx, status.Readers)
	return status, err
}
