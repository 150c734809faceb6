package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
)

// Past is what the history says of one record at one time.
//
// A value is the last one that an entry set before that time, the first one that
// an entry replaced after it, or the one that the row holds now. Each counts only
// if all that could have changed it in between was logged.
type Past struct {
	book *Book
	at   time.Time
	gaps []Gap
	// before is the record's last entry up to the time, and after its first one since.
	before, after *Entry
	set, replaced map[string]sighting
	// Now is the record's key today, and nil if it has been deleted.
	Now change.Row
	// Moves counts the entries that changed its key or its existence.
	Moves int
}

// sighting is a field's value, and when an entry saw it.
type sighting struct {
	Column
	value change.Value
	at    time.Time
}

// Record is a record as it was.
type Record struct {
	// Unsure says why it is not known whether the record existed, or is empty.
	Unsure string
	Exists bool
	// Columns and Row hold the key and then the fields that are known.
	Columns []Column
	Row     change.Row
	Unknown []Unknown
}

// Unknown is a field whose value was not logged.
type Unknown struct {
	Field string `json:"field"`
	Why   string `json:"why"`
}

// Past reads the entries of the record that had a key at a time or, if none
// did, of one that took or left that key by a rename.
func (s Store) Past(ctx context.Context, book *Book, key change.Row, at time.Time) (*Past, error) {
	p := &Past{book: book, at: at, Now: key, gaps: slices.Clone(book.Open), set: map[string]sighting{}, replaced: map[string]sighting{}}
	err := s.entries(ctx, book, "record = ?", change.Row{book.digest(nil, nil)}, func(e Entry) error {
		p.gaps = append(p.gaps, e.Gap)
		return nil
	})
	if err != nil {
		return nil, err
	}
	f := s.follow(book)
	digest, marks, err := f.typed(ctx, key)
	if err != nil || marks == nil {
		return p, err
	}
	life, err := f.life(ctx, anchor(marks, digest, at))
	if err != nil {
		return nil, err
	}
	return p, f.read(ctx, numbersOf(life), p.add)
}

// anchor picks, among the entries under a key, one of the record that is meant.
func anchor(marks []mark, digest change.Value, at time.Time) mark {
	next := slices.IndexFunc(marks, func(m mark) bool { return m.at.After(at) })
	switch {
	case next < 0:
		return marks[len(marks)-1]
	case next > 0 && (marks[next-1].to == digest || marks[next].op == OpInsert):
		return marks[next-1]
	default:
		return marks[next]
	}
}

func (p *Past) add(e Entry) error {
	if p.Now = e.Key; e.Op == OpDelete {
		p.Now = nil
	}
	if e.Op != OpUpdate {
		p.Moves++
	}
	if p.after == nil && e.At.After(p.at) {
		p.after = &e
	} else if p.after == nil {
		p.before = &e
	}
	for _, edit := range e.Edits {
		if _, seen := p.replaced[edit.Name]; p.after == nil {
			p.set[edit.Name] = sighting{edit.Column, edit.New, e.At}
		} else if !seen {
			p.replaced[edit.Name] = sighting{edit.Column, edit.Old, e.At}
		}
	}
	return nil
}

// Rebuild returns the record with these fields. Current holds the latest
// layout's fields of the row whose key is Now, and is nil if there is none. It
// must have been read before the last copy from the log.
func (p *Past) Rebuild(fields []string, current map[string]change.Value) Record {
	r := p.existence(current != nil)
	if !r.Exists {
		return r
	}
	for _, field := range fields {
		if slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Name == field }) {
			continue
		}
		if found, why := p.value(field, current); why == "" {
			r.Columns, r.Row = append(r.Columns, found.Column), append(r.Row, found.value)
		} else {
			r.Unknown = append(r.Unknown, Unknown{field, why})
		}
	}
	return r
}

func (p *Past) existence(existsNow bool) Record {
	known := func(exists bool, columns []Column, key change.Row) Record {
		return Record{Exists: exists, Columns: slices.Clone(columns), Row: slices.Clone(key)}
	}
	var why string
	if e := p.before; e != nil {
		if why = p.hole("", e.At, p.at, e.Op != OpDelete); why == "" {
			return known(e.Op != OpDelete, e.KeyColumns, e.Key)
		}
	}
	if e := p.after; e != nil {
		if why := p.holeSince("", e.At); why != "" {
			return Record{Unsure: why}
		}
		if e.Op == OpRename {
			return known(true, e.KeyColumns, e.Previous)
		}
		return known(e.Op != OpInsert, e.KeyColumns, e.Key)
	}
	if later := p.holeSince("", time.Time{}); later != "" || p.Now == nil {
		return Record{Unsure: cmp.Or(why, later)}
	}
	return known(existsNow, p.book.Layout().Key, p.Now)
}

// value returns a field's value, or why it is not known.
func (p *Past) value(field string, current map[string]change.Value) (found sighting, why string) {
	if found, ok := p.set[field]; ok {
		if why = p.hole(field, found.at, p.at, true); why == "" {
			return found, ""
		}
	}
	if found, ok := p.replaced[field]; ok {
		return found, p.holeSince(field, found.at)
	}
	if later := p.holeSince(field, time.Time{}); later != "" {
		return found, cmp.Or(why, later)
	}
	for _, column := range p.book.Layout().Fields {
		if value, ok := current[field]; ok && column.Name == field {
			return sighting{Column: column, value: value}, ""
		}
	}
	return found, "no entry holds it, and the row can no longer be read"
}

// holeSince is hole from the time asked for, which the history may not reach back to.
func (p *Past) holeSince(field string, until time.Time) string {
	switch {
	case p.at.Before(p.book.Began):
		return "the history began at " + p.book.Began.Format(time.RFC3339Nano)
	case p.at.Before(p.book.Expired):
		return "entries from before " + p.book.Expired.Format(time.RFC3339) + " have expired"
	}
	return p.hole(field, p.at, until, false)
}

// NotAField is why a column that the configuration leaves out is not known.
const NotAField = "it was not among the history's fields"

// hole says why a field, or with none the record, may have changed unlogged in
// a period. Inserts cannot matter to a record that is known to exist at its start.
func (p *Past) hole(field string, from, until time.Time, existed bool) string {
	for _, layout := range p.book.Layouts {
		if !overlaps(layout.From, layout.Until, from, until) {
			continue
		}
		if field != "" && !layout.Has(field) {
			return NotAField
		}
		for _, op := range []Op{OpInsert, OpUpdate, OpDelete, OpRename} {
			if matters := (op != OpInsert || !existed) && (op != OpUpdate || field != ""); matters && !slices.Contains(layout.On, op) {
				return fmt.Sprintf("%ss were not logged", op)
			}
		}
	}
	for _, gap := range p.gaps {
		if (gap.Field == "" || gap.Field == field) && overlaps(gap.From, gap.Until, from, until) {
			return gap.String()
		}
	}
	return ""
}
