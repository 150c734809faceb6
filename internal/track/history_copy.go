package track

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/history"
	"github.com/tidemark/tidemark/internal/spool"
)

const (
	// historyBatch is the most entries that one transaction adds.
	historyBatch = 500
	// staleBook is how long a book with nothing new goes unwritten. A gap is
	// dated from the book's last write.
	staleBook = time.Minute
)

// historyCopy moves one table's new log rows into its history.
type historyCopy struct {
	*Snapshot
	table *tracked
	// current is the table as it is now, and has no name if it is gone.
	current change.Table
	need    *HistoryNeed
	book    *history.Book
	// next is stored with the last batch, if a write is due.
	next history.Progress
	due  bool
	// since is the version after which rows are copied.
	since change.Version
	// doubted holds, by field, the version up to which NULL may stand for a value that was not logged.
	doubted map[string]change.Version
	// rows holds each entry's place in the log, and then the entry.
	rows spool.Rows
	// truncations are among the rows. The gaps that have ended follow them.
	truncations, ended []history.Gap
}

func (c *historyCopy) read(ctx context.Context, start time.Time) error {
	book, layout, end := c.book, c.layout(), now().Add(time.Millisecond)
	previous, fresh := book.Layout(), book.Source == ""
	if book.Source != c.registry.source {
		book.Source, book.Through, book.Last = c.registry.source, 0, history.Place{}
	}
	c.since = max(book.Through, c.table.pruned, c.table.started(c.table.Audit))
	for _, column := range c.table.Select(c.need.Key) {
		c.since = max(c.since, c.table.started(column.Values))
	}
	if fresh {
		cutAt, err := engine.Scalar(ctx, c.conn, c.tracker.sql("SELECT min(cut_at) FROM {cuts} WHERE version >= ?"), version(c.since))
		if err != nil {
			return err
		}
		book.Through, book.Began = c.since, start
		if !cutAt.IsNull() {
			book.Began = time.UnixMilli(cutAt.Int()).UTC()
		}
		book.Copied, previous = book.Began, layout
	}
	c.due = book.Adopt(layout, end) || c.due || c.since > book.Through
	open := c.openGaps()
	if err := c.readRows(ctx, open); err != nil {
		return err
	}
	c.closeGaps(previous, open, end)
	c.next = history.Progress{Through: c.Version(), Copied: start, Expired: book.Expired, Open: open}
	stale := staleBook
	if keep := time.Duration(c.need.Keep) * time.Second; keep != 0 {
		stale = min(stale, keep/10)
		if cutoff := start.Add(-keep); cutoff.After(book.Expired) {
			c.next.Expired = cutoff
		}
	}
	c.due = c.due || c.ended != nil || !slices.Equal(open, book.Open) || c.table.changed > book.Through || start.Sub(book.Copied) > stale
	return nil
}

// layout returns what the log holds of what is needed, in the log's order.
func (c *historyCopy) layout() (l history.Layout) {
	describe := func(logged engine.LogColumn) history.Column {
		return history.Column{Name: logged.Name, Type: logged.Type}
	}
	l.On, l.Key = slices.Compact(slices.Sorted(slices.Values(c.need.On))), engine.Map(c.table.Select(c.need.Key), describe)
	for _, logged := range c.table.Valued() {
		if slices.Contains(c.need.Fields, logged.Name) && !slices.Contains(c.need.Key, logged.Name) {
			l.Fields = append(l.Fields, describe(logged))
		}
	}
	return l
}

// openGaps returns what is not being logged now.
func (c *historyCopy) openGaps() (open []history.Gap) {
	add := func(field, cause string) {
		gap := history.Gap{Field: field, Cause: cause, From: c.book.Copied}
		if i := slices.IndexFunc(c.book.Open, func(g history.Gap) bool { return g.Field == field }); i >= 0 {
			gap = c.book.Open[i]
		}
		open = append(open, gap)
	}
	if cause := cmp.Or(c.table.state.Ruined, c.table.state.Broken); cause != "" {
		add("", cause)
		return open
	}
	for _, logged := range c.table.Select(c.need.Key) {
		if logged.Values == 0 {
			add("", "a column of its key was dropped or renamed")
			return open
		}
	}
	for _, field := range c.book.Layout().Fields {
		if logged, _ := c.table.Column(field.Name); c.table.unfit(c.db, logged, c.current) {
			add(field.Name, fmt.Sprintf("column %q was dropped, renamed or retyped", field.Name))
		}
	}
	return open
}

// closeGaps finds what went unlogged since the last copy, and is logged again.
func (c *historyCopy) closeGaps(previous history.Layout, open []history.Gap, end time.Time) {
	covers := func(gaps []history.Gap, field string) bool {
		return slices.ContainsFunc(gaps, func(g history.Gap) bool { return g.Field == "" || g.Field == field })
	}
	add := func(field, cause string, from time.Time) {
		if !covers(c.ended, field) {
			c.ended = append(c.ended, history.Gap{Field: field, Cause: cause, From: from, Until: end})
		}
	}
	for _, gap := range c.book.Open {
		if !slices.Contains(open, gap) {
			add(gap.Field, gap.Cause, gap.From)
		}
	}
	if c.since > c.book.Through && !covers(open, "") {
		add("", cmp.Or(c.table.Replaces, history.Disabled), c.book.Copied)
	}
	for _, f := range c.table.state.Floors {
		concerns := f.Column == "" || previous.Has(f.Column)
		if slices.Contains(c.need.Key, f.Column) {
			f.Column, concerns = "", true
		}
		if concerns && f.Version > c.book.Through && !covers(open, f.Column) && (f.Cause != truncated || c.truncations == nil) {
			add(f.Column, f.Cause, c.book.Copied)
		}
	}
	for _, logged := range c.table.Valued() {
		if previous.Has(logged.Name) && c.table.started(logged.Values) > c.book.Through && !covers(open, logged.Name) {
			add(logged.Name, fmt.Sprintf("column %q was not being logged", logged.Name), c.book.Copied)
		}
	}
}

func (c *historyCopy) readRows(ctx context.Context, open []history.Gap) error {
	t, layout := c.table, c.book.Layout()
	keyless := slices.ContainsFunc(t.Select(c.need.Key), func(logged engine.LogColumn) bool { return logged.Values == 0 })
	// Once a log is known to be ruined, it cannot even say which of its rows are new.
	abandoned := t.state.Ruined != "" && slices.ContainsFunc(c.book.Open, func(g history.Gap) bool { return g.Field == "" })
	if t.changed <= c.since || t.logGone || keyless || abandoned {
		return nil
	}
	c.doubt(open)
	// The values are read in the types that they were logged in, whatever the table has become.
	var asLogged change.Table
	if t.state.Broken == "" && t.state.Ruined == "" {
		asLogged.Name = t.Table
	}
	fields := []string{"version", "seq", "logged_at", "actor", "context", "op"}
	for _, column := range slices.Concat(layout.Key, layout.Fields) {
		logged, _ := t.Column(column.Name)
		asLogged.Columns = append(asLogged.Columns, change.Column{Name: column.Name, Type: c.db.Holder(column.Type, false)})
		fields = append(fields, logged.Old(), logged.New())
	}
	window, err := c.window(ctx, t, asLogged, c.since)
	if err != nil {
		return err
	}
	last := c.book.Last
	return c.conn.Query(ctx, fmt.Sprintf("SELECT %s FROM (%s) v WHERE version > %d OR version = %[3]d AND seq > %d ORDER BY version, seq",
		engine.List(fields), c.db.Versioned(window), last.Version, last.Seq), nil, func(row change.Row) error {
		entry, wanted := c.entry(row)
		if !wanted {
			return nil
		}
		return c.rows.Add(append(row[:2:2], c.book.Encode(entry)...))
	})
}

func (c *historyCopy) doubt(open []history.Gap) {
	c.doubted = map[string]change.Version{}
	for _, logged := range c.table.Valued() {
		c.doubted[logged.Name] = c.table.started(logged.Values)
	}
	for _, f := range c.table.state.Floors {
		c.doubted[f.Column] = max(c.doubted[f.Column], f.Version)
	}
	for _, gap := range slices.Concat(c.book.Open, open) {
		c.doubted[gap.Field] = c.Version()
	}
}

// entry reads a row of the log, and reports whether the history wants it.
func (c *historyCopy) entry(row change.Row) (e history.Entry, wanted bool) {
	layout, op, values := c.book.Layout(), engine.LogOp(row[5].Int()), row[6:]
	e = history.Entry{Version: change.Version(row[0].Int()), User: row[3], Context: row[4]}
	e.At, _, _ = change.ParseTimestamp(row[2].Text())
	if op == engine.LogTruncate {
		e.Op, e.Gap = history.OpGap, history.Gap{Cause: truncated, From: e.At.UTC(), Until: e.At.UTC()}
		c.truncations = append(c.truncations, e.Gap)
		return e, true
	}
	var before change.Row
	for range layout.Key {
		before, e.Key, values = append(before, values[0]), append(e.Key, values[1]), values[2:]
	}
	for i, field := range layout.Fields {
		edit := history.Edit{Column: field, Old: values[2*i], New: values[2*i+1]}
		if edit.Old != edit.New || op != engine.LogUpdate && e.Version > c.doubted[field.Name] {
			e.Edits = append(e.Edits, edit)
		}
	}
	switch {
	case op == engine.LogInsert:
		e.Op = history.OpInsert
	case op == engine.LogDelete:
		e.Op, e.Key = history.OpDelete, before
	case op == engine.LogUpdate && !slices.Equal(before, e.Key) && slices.Contains(layout.On, history.OpRename):
		e.Op, e.Previous = history.OpRename, before
	case op == engine.LogUpdate && e.Edits != nil:
		e.Op = history.OpUpdate
	}
	return e, slices.Contains(layout.On, e.Op)
}

// write stores the entries a batch at a time, each with its place in the log.
func (c *historyCopy) write(ctx context.Context, t *Tracker) error {
	if !c.due {
		return nil
	}
	store := history.Store{DB: t.db, Conn: t.reader}
	var batch []change.Row
	size := 0
	err := c.rows.Each(func(row change.Row) error {
		if batch, size = append(batch, row[2:]), size+row.Size(); len(batch) < historyBatch && size < batchBytes {
			return nil
		}
		start, full := time.Now(), batch
		c.book.Last, batch, size = history.Place{Version: change.Version(row[0].Int()), Seq: row[1].Int()}, nil, 0
		if err := store.Append(ctx, c.book, full); err != nil {
			return err
		}
		return t.pause(ctx, start)
	})
	if err != nil {
		return err
	}
	for _, gap := range c.ended {
		batch = append(batch, c.book.Encode(history.GapEntry(c.Version(), gap)))
	}
	c.book.Progress = c.next
	if err := store.Append(ctx, c.book, batch); err != nil {
		return err
	}
	return store.Expire(ctx, c.book, func(start time.Time) error { return t.pause(ctx, start) })
}
