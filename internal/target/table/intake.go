package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/export"
	"github.com/tidemark/tidemark/internal/job"
)

// intake gathers one stream's records in staging tables.
type intake struct {
	tx     *tx
	stream change.Stream
	layout *layout
	method export.Method
	parts  []*staged
	// keys stages root keys: those deleted, kept by a sweep, or passed over by a comparison.
	keys string
	// nullKeys is set once a key holds a NULL, which = would never match.
	nullKeys bool
	// keysDropped is set while the tables are without their primary keys.
	keysDropped bool
	// tables is their state as the transaction began.
	tables []tableState
	time   time.Time
	to     change.Checkpoint
}

// staged is one part's rows on their way into its table.
type staged struct {
	*binding
	in      *intake
	fitters []fitter
	// stage is empty until the part has a row. direct rows skip it.
	stage  string
	direct bool
	// rows counts all that were written, and waiting those in the stage.
	rows, waiting int64
	// sifted counts those that a comparison found in the table without staging them.
	sifted int64
	// movedOut stages the rows that have left the table to make room.
	movedOut string
	// markedAt and stampedAt are the transaction's time, as the marker and the first stamp hold it.
	markedAt, stampedAt change.Value
	tally               job.Tally
}

func (x *tx) open(stream change.Stream, method export.Method) *intake {
	in := &intake{tx: x, stream: stream, layout: x.layouts[stream.Entity], method: method}
	in.parts = in.newParts()
	return in
}

// saved returns the stream's checkpoint, or nil.
func (in *intake) saved() *checkpoint { return in.tx.checkpoints[in.tx.checkpointID(in.stream)] }

func (in *intake) newParts() []*staged {
	direct := in.method == export.Append && !slices.ContainsFunc(in.layout.parts, (*binding).needsStage)
	return change.Map(in.layout.parts, func(b *binding) *staged {
		return &staged{binding: b, in: in, fitters: b.fitters(), direct: direct}
	})
}

// current leaves out the tables of versions.
func (in *intake) current() []*staged { return in.parts[:len(in.stream.Parts)] }

// tablesOf returns where a part's rows go: to its table, and to that of its versions, if any.
func (in *intake) tablesOf(part int) []*staged {
	return slices.DeleteFunc(slices.Clone(in.parts), func(s *staged) bool { return s.position != part })
}

// needsStage reports whether rows cannot be copied straight into the table. Page
// by page, they could reach a foreign key before their parents.
func (b *binding) needsStage() bool {
	return b.foreignKeys() != nil || len(b.written()) < len(b.columns)
}

func (in *intake) Write(ctx context.Context, part int, rows []change.Row) error {
	// Rows are converted in place, so the part's own table takes them last.
	for _, s := range slices.Backward(in.tablesOf(part)) {
		given := rows
		if s.versioned {
			given = change.Map(rows, slices.Clone)
		}
		if err := s.write(ctx, given); err != nil {
			return err
		}
	}
	return nil
}

func (s *staged) write(ctx context.Context, rows []change.Row) error {
	if len(s.missing()) > 0 {
		// Only a comparison meets such a table, and all its rows differ.
		s.rows += int64(len(rows))
		return nil
	}
	matched := s.part.Key
	if matched == nil {
		matched = s.shape.RootKey(s.position)
	}
	for _, row := range rows {
		for i := range row {
			if err := s.fit(i, &row[i]); err != nil {
				return s.rowError(row, s.columns[i].Name, err)
			}
		}
		for _, position := range matched {
			s.in.nullKeys = s.in.nullKeys || row[position].IsNull()
		}
	}
	into, err := s.destination(ctx, len(rows))
	if err != nil {
		return err
	}
	columns := s.columns
	if stamps := s.stampValues(); s.direct && len(stamps) > 0 {
		columns = slices.Concat(columns, s.stamps)
		rows = change.Map(rows, func(row change.Row) change.Row { return slices.Concat(row, stamps) })
	}
	err = s.db.Copy(ctx, s.conn, into, columns, rows)
	if refused, ok := errors.AsType[*engine.RowError](err); ok {
		return s.explain(s.rowError(rows[refused.Row], refused.Column, refused.Err))
	}
	return s.explain(s.wrap(err))
}

// TakesRaw holds where no value needs converting, or checking so that its row can be named.
func (in *intake) TakesRaw(part int) bool {
	return !slices.ContainsFunc(in.tablesOf(part), func(s *staged) bool { return !s.takesRaw() })
}

func (s *staged) takesRaw() bool {
	copier, ok := s.db.Loader.(engine.RawCopier)
	ok = ok && (!s.direct || s.stamps == nil)
	for i, column := range s.columns {
		ok = ok && column.Type == s.part.Columns[i].Type && copier.CopiesRaw(column.Type) &&
			column.NotNull == slices.Contains(s.part.Key, i)
	}
	return ok && copier.AcceptsRaw(s.conn) && len(s.missing()) == 0 && (s.position == 0 || s.part.Key != nil)
}

func (in *intake) WriteRaw(ctx context.Context, part int, rows change.Raw) error {
	for _, s := range in.tablesOf(part) {
		if err := s.writeRaw(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *staged) writeRaw(ctx context.Context, rows change.Raw) error {
	into, err := s.destination(ctx, rows.Rows)
	if err != nil {
		return err
	}
	return s.explain(s.wrap(s.db.Loader.(engine.RawCopier).CopyIn(ctx, s.conn, into, s.columns, rows)))
}

// destination counts rows, and returns the table to copy them into.
func (s *staged) destination(ctx context.Context, rows int) (_ string, err error) {
	s.rows += int64(rows)
	if s.direct {
		return s.quoted(), nil
	}
	s.waiting += int64(rows)
	if s.stage == "" {
		s.stage, err = s.in.tx.stage(ctx, s.binding, s.list("t", s.columns), s.key())
	}
	return s.stage, err
}

func (in *intake) Delete(ctx context.Context, keys []change.Row) error {
	if in.method == export.Replace {
		// What is not written goes anyway.
		return nil
	}
	return in.Keep(ctx, keys)
}

func (in *intake) Keep(ctx context.Context, keys []change.Row) (err error) {
	root := in.parts[0]
	// A key that the table cannot hold is not in it.
	keys = slices.DeleteFunc(keys, func(key change.Row) bool {
		for i, position := range root.part.Key {
			if root.fit(position, &key[i]) != nil {
				return true
			}
		}
		return false
	})
	if len(keys) == 0 {
		return nil
	}
	in.nullKeys = in.nullKeys || slices.ContainsFunc(keys, change.Row.HasNull)
	if in.keys == "" {
		in.keys, err = in.tx.stage(ctx, root.binding, root.list("t", root.key()), root.key())
	}
	if err != nil {
		return err
	}
	return root.wrap(root.db.Copy(ctx, root.conn, in.keys, root.key(), keys))
}

// applyRows is how many staged rows are worth applying while more are being read.
const applyRows = 5000

// EndPage applies what is staged, where no later page can depend on the order.
func (in *intake) EndPage(ctx context.Context) error {
	isDue := in.method == export.Merge && in.parts[0].waiting >= applyRows
	if !isDue || slices.ContainsFunc(in.parts, (*staged).needsOrder) {
		return nil
	}
	if err := apply(ctx, in); err != nil {
		return err
	}
	stages := []string{in.keys}
	for _, s := range in.parts {
		stages = append(stages, s.stage)
		s.stage = ""
		s.waiting = 0
	}
	in.keys = ""
	return in.tx.unstage(ctx, stages...)
}

// needsOrder reports whether a row could collide with, or depend on, one that a later page changes.
func (s *staged) needsOrder() bool {
	inexact := func(c change.Column) bool { return c.Type.Kind != change.KindInteger && s.db.Bytewise("", c) != "" }
	_, isReferenced := s.referrer(false)
	return s.foreignKeys() != nil || isReferenced || len(s.conflicts()) > 0 || slices.ContainsFunc(s.key(), inexact)
}

func (in *intake) Advance(to change.Checkpoint) { in.to = to }

func (in *intake) Tallies() []job.Tally {
	return change.Map(in.current(), func(s *staged) job.Tally {
		tally := s.tally
		if s.direct {
			tally.Inserted = s.rows
		}
		tally.Unchanged = max(s.rows-tally.Inserted-tally.Updated, 0)
		return tally
	})
}

func (in *intake) readyRows(ctx context.Context) error {
	for _, s := range in.parts {
		if err := s.ready(ctx, s.stage); err != nil {
			return err
		}
	}
	return nil
}

// ready prepares a filled staging table for joins on the part's key.
func (s *staged) ready(ctx context.Context, stage string) error {
	if stage == "" || s.part.Key == nil {
		return nil
	}
	return s.db.Ready(ctx, s.conn, stage, change.Names(s.key()))
}

func (b *binding) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %q: %w", b.shortName(), err)
}

// exec runs a statement, and adds the rows it changed to count.
func (s *staged) exec(ctx context.Context, count *int64, statement string, args ...change.Value) error {
	changed, err := s.conn.Exec(ctx, statement, args...)
	*count += changed
	return s.wrap(err)
}
