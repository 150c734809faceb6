package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/project"
)

type syncFlags struct {
	project.SyncOptions
	watch bool
}

func (a *app) sync() *cobra.Command {
	var f syncFlags
	command := &cobra.Command{
		Use:   "sync [NAME...]",
		Short: "Send what changed to each export and event, then prune the log",
		Example: `  tidemark sync --enable
  tidemark sync warehouse --entity orders --full
  tidemark sync --from sqlite:shop.db --to postgres://localhost/reports --enable`,
		RunE: a.withProject(func(ctx context.Context, p *project.Project, names []string) error {
			f.Delivered = a.deliveryReport(f.watch)
			f.Exports, f.Start, f.Report = names, a.progress, a.syncReport(f.watch)
			if a.from == "" {
				return p.RunRecorded(ctx, f.SyncOptions, f.watch)
			}
			if f.watch {
				return p.Watch(ctx, f.SyncOptions)
			}
			return p.Sync(ctx, f.SyncOptions)
		}),
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.Entities, "entity", nil, "only this `ENTITY`; may be repeated")
	flags.BoolVar(&f.Enable, "enable", false, "first make the source's tracking match")
	flags.BoolVar(&f.Full, "full", false, "resync: compare everything, and delete the target's rows that the source lacks")
	flags.BoolVar(&f.watch, "watch", false, "keep running, and send each change as it commits")
	return command
}

// syncReport prints a line per table. A watch, after its first round, prints only those that had rows.
func (a *app) syncReport(watch bool) func([]project.Synced) error {
	out := newResults(a, "EXPORT\tTABLE\tMODE\tFROM\tTO\tINSERTED\tUPDATED\tDELETED\tUNCHANGED", func(s project.Synced) []any {
		return []any{s.Name, withCompany(s.Table, s.Company), s.Mode, s.From, s.To, s.Inserted, s.Updated, s.Deleted, s.Unchanged}
	})
	reported := map[string]bool{}
	return func(lines []project.Synced) error {
		name := lines[0].Name
		if watch && reported[name] {
			lines = slices.DeleteFunc(lines, func(s project.Synced) bool {
				return !s.Wrote() && (s.Unchanged == 0 || s.Mode != export.ModeIncremental)
			})
		}
		reported[name], out.count = true, 0
		return out.print(lines)
	}
}
