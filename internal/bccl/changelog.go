package bccl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/bc"
	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/project"
	"github.com/tidemark/tidemark/internal/viewfilter"
)

// edit is the entries of one record and one kind of change.
type edit []bc.Entry

// follower applies a change log somewhere.
type follower interface {
	// position is nil before the first run.
	position() (*change.Checkpoint, error)
	apply(ctx context.Context, edits []edit, keys []change.Row) error
	// finish stores the position, unless that is nil.
	finish(ctx context.Context, to *change.Checkpoint) error
}

func (c *command) changeLog(ctx context.Context, x *project.Extract) error {
	if format, err := c.format(); c.formatGiven && (err != nil || format != "sql") {
		return change.Invalidf("changelog writes only SQL; use -f sql, or getdata for files")
	}
	window, err := viewfilter.Parse(c.settings["view"], bc.EntryFields, time.Now())
	if err != nil {
		return err
	}
	s, err := c.open(ctx, x, "")
	if err != nil {
		return err
	}
	defer s.journal.Close()
	if c.SQLConnect == "" {
		return c.follow(ctx, s, window, &script{command: c, source: s})
	}
	to, err := c.connect(ctx, s)
	if err != nil {
		return err
	}
	defer to.Close()
	if err := c.follow(ctx, s, window, applier{to, s}); err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.stdout, "%d inserted, %d updated, %d deleted\n", to.tally.Inserted, to.tally.Updated, to.tally.Deleted)
	return err
}

// follow reads a window, which leaves the position alone, or else goes on from it.
func (c *command) follow(ctx context.Context, s *source, window viewfilter.All, f follower) (err error) {
	var from *change.Checkpoint
	if len(window) == 0 {
		if from, err = f.position(); err != nil {
			return err
		}
	}
	if from != nil && from.Source != s.journal.Checkpoint(s.stream).Source {
		return errors.New("the position of this table is in another source's change log; check the source, or write to another table")
	}
	var batch []bc.Entry
	matches := viewfilter.Matcher(window)
	to, err := s.journal.Entries(ctx, s.stream, from, window, func(entry bc.Entry) (err error) {
		if !matches(entry.Value) {
			return nil
		}
		if batch = append(batch, entry); len(batch) == c.batch {
			batch, err = nil, c.applyBatch(ctx, batch, f)
		}
		return err
	})
	if _, isGap := errors.AsType[*change.Gap](err); isGap && from != nil {
		// Otherwise no later run could get past it. This one still fails, so that someone reloads.
		if to, skipErr := s.journal.Entries(ctx, s.stream, nil, nil, func(bc.Entry) error { return nil }); skipErr == nil && f.finish(ctx, &to) == nil {
			return fmt.Errorf("%w; empty the table and run getdata, after which changelog goes on from now", err)
		}
	}
	if err == nil {
		err = c.applyBatch(ctx, batch, f)
	}
	if err != nil {
		return err
	}
	if len(window) > 0 {
		return f.finish(ctx, nil)
	}
	return f.finish(ctx, &to)
}

// applyBatch groups entries by record and kind, in order of their first.
func (c *command) applyBatch(ctx context.Context, batch []bc.Entry, f follower) error {
	var edits []edit
	var keys []change.Row
	byRecord := map[string][]int{}
	for _, entry := range batch {
		if entry.Key == nil {
			c.log.Warn(fmt.Sprintf("entry %d (%s of %s) names no SystemId, and is passed over; mend that record by hand", entry.Number, entry.Op, entry.PrimaryKey))
			continue
		}
		record := string(entry.Key.Encode(nil))
		if byRecord[record] == nil {
			keys = append(keys, entry.Key)
		}
		if at := slices.IndexFunc(byRecord[record], func(i int) bool { return edits[i][0].Op == entry.Op }); at >= 0 {
			edits[byRecord[record][at]] = append(edits[byRecord[record][at]], entry)
		} else {
			byRecord[record], edits = append(byRecord[record], len(edits)), append(edits, edit{entry})
		}
	}
	if keys == nil {
		return nil
	}
	return f.apply(ctx, edits, keys)
}

// applier makes each changed record what it is now, which is safe to repeat.
type applier struct {
	*destination
	source *source
}

func (a applier) position() (*change.Checkpoint, error) {
	if a.held == nil || a.held.Phase != change.PhaseReady {
		return nil, nil
	}
	return a.held, nil
}

func (a applier) apply(ctx context.Context, _ []edit, keys []change.Row) error {
	return a.merge(ctx, func(intake export.Intake) error { return a.source.journal.Current(ctx, a.stream, keys, intake) })
}

func (a applier) finish(ctx context.Context, to *change.Checkpoint) error {
	if to == nil {
		return nil
	}
	return a.merge(ctx, func(intake export.Intake) error {
		intake.Advance(*to)
		return nil
	})
}
