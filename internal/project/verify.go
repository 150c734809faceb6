package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/format"
)

// ErrDifferent reports that a target is not what its source says.
var ErrDifferent = errors.New("the target differs from the source; `tidemark verify --repair` mends it")

// Verified is how one table of a target compares with the source.
type Verified struct {
	Name      string `json:"name"`
	Entity    string `json:"entity"`
	Company   string `json:"company,omitempty"`
	Table     string `json:"table"`
	Rows      int64  `json:"rows"`
	Missing   int64  `json:"missing"`
	Extra     int64  `json:"extra"`
	Different int64  `json:"different"`
	// Pending counts the entity's records that the next run sends, which are
	// passed over. Untracked counts rows that differ only where `track:` allows.
	Pending   int64    `json:"pending"`
	Untracked int64    `json:"untracked"`
	Samples   []Sample `json:"samples,omitempty"`
}

// Sample is a row that differs.
type Sample struct {
	Fault   export.Fault  `json:"fault"`
	Key     format.Object `json:"key"`
	Columns []string      `json:"columns,omitempty"`
}

// Verify compares every value of the selected exports, and fails with
// [ErrDifferent] if any differs. It returns the exports and entities that a
// repair would have to resync, which include those with untracked differences.
func (p *Project) Verify(ctx context.Context, selection Selection, visit func(Verified) error) (stale []Selection, err error) {
	started, differs := false, false
	err = p.previewJobs(ctx, selection, &started, nil, func(j *job) error {
		name := j.spec.Name.Value
		return export.Verify(ctx, j.Job, func(verdict export.Verdict) error {
			started = true
			found := slices.ContainsFunc(verdict.Tables, export.Difference.Found)
			if differs = differs || found; found && verdict.Caveat != "" {
				p.Log.Warn(fmt.Sprintf("%s: %s: changes that are merely pending count as differences: %s", name, verdict.Stream, verdict.Caveat))
			}
			if found || slices.ContainsFunc(verdict.Tables, func(d export.Difference) bool { return d.Untracked > 0 }) {
				stale = addEntity(stale, name, verdict.Stream.Entity)
			}
			for _, d := range verdict.Tables {
				if err := visit(verified(name, verdict, d)); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err == nil && differs {
		err = ErrDifferent
	}
	return stale, err
}

func addEntity(selections []Selection, export, entity string) []Selection {
	if len(selections) == 0 || selections[len(selections)-1].Exports[0] != export {
		selections = append(selections, Selection{Exports: []string{export}})
	}
	last := &selections[len(selections)-1]
	last.Entities = append(last.Entities, entity)
	return selections
}

func verified(name string, verdict export.Verdict, d export.Difference) Verified {
	v := Verified{Name: name, Entity: verdict.Stream.Entity, Company: verdict.Stream.Only, Table: d.Table, Rows: d.Rows,
		Missing: d.Missing, Extra: d.Extra, Different: d.Different, Pending: verdict.Pending, Untracked: d.Untracked}
	for _, s := range d.Samples {
		v.Samples = append(v.Samples, Sample{s.Fault, format.Object{Columns: s.KeyColumns, Row: s.Key}, s.Columns})
	}
	return v
}
