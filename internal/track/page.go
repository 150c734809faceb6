package track

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
)

// batchBytes bounds the rows that are handed on at once, however wide they are.
const (
	batchBytes    = 1 << 20
	rawBatchBytes = 2 << 20
)

// batcher gathers rows and hands them on in batches.
type batcher struct {
	rows  []change.Row
	size  int
	flush func([]change.Row) error
}

func (b *batcher) add(row change.Row) error {
	b.rows, b.size = append(b.rows, row), b.size+row.Size()
	if b.size < batchBytes {
		return nil
	}
	return b.close()
}

func (b *batcher) close() error {
	rows := b.rows
	b.rows, b.size = make([]change.Row, 0, len(rows)), 0
	if len(rows) == 0 {
		return nil
	}
	return b.flush(rows)
}

// readPage writes and counts the records in scope, and passes each root row to seen.
func (s *Snapshot) readPage(ctx context.Context, b query.Builder, scope query.Scope, w change.Writer, seen func(change.Row)) (records int, err error) {
	for part := range b.Entity.Outputs {
		if err := s.tracker.CheckLookups(ctx, b, b.Entity.Outputs[part].Node, scope); err != nil {
			return 0, err
		}
		rows, err := s.readPart(ctx, b, part, scope, w, seen)
		if part == 0 {
			records, seen = rows, nil
		}
		if err != nil || records == 0 {
			return 0, err
		}
	}
	return records, nil
}

// movesRaw reports whether a part's rows can reach w undecoded.
func (s *Snapshot) movesRaw(b query.Builder, part int, w change.Writer) bool {
	_, copies := s.db.Loader.(engine.RawCopier)
	raw, takes := w.(change.RawWriter)
	return copies && takes && newKeyCheck(b.Entity, part) == nil && raw.TakesRaw(part)
}

func (s *Snapshot) readPart(ctx context.Context, b query.Builder, part int, scope query.Scope, w change.Writer, seen func(change.Row)) (rows int, err error) {
	if seen == nil && s.movesRaw(b, part, w) {
		copier, raw := s.db.Loader.(engine.RawCopier), w.(change.RawWriter)
		b.Spell = copier.Constant
		err = copier.CopyOut(ctx, s.conn, b.Part(part, scope).SQL, rawBatchBytes, func(batch change.Raw) error {
			rows += batch.Rows
			return raw.WriteRaw(ctx, part, batch)
		})
		return rows, err
	}
	distinct, batch := newKeyCheck(b.Entity, part), batcher{flush: func(rows []change.Row) error { return w.Write(ctx, part, rows) }}
	err = s.query(ctx, b.Part(part, scope), func(row change.Row) error {
		if err := distinct.add(row); err != nil {
			return err
		}
		if rows++; seen != nil {
			seen(row)
		}
		return batch.add(row)
	})
	if err != nil {
		return rows, err
	}
	return rows, batch.close()
}

// CheckLookups fails if a lookup would repeat a row of the root or of a child.
func (t *Tracker) CheckLookups(ctx context.Context, b query.Builder, n *entity.Node, scope query.Scope) error {
	root := b.Entity.Root
	for _, lookup := range n.WithLookups() {
		if !lookup.MayRepeat() {
			continue
		}
		repeated := b.Repeated(lookup, scope)
		err := t.reader.Query(ctx, repeated.SQL, repeated.Args, func(row change.Row) error {
			return fmt.Errorf("%s matches more than one row of table %q for the record (%s); narrow its `on:` or `where:`, or make it a child",
				lookup, lookup.Label, change.DescribeKey(root.Table.Select(root.Key), row[:len(root.Key)]))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// keyCheck finds a repeated key among rows in key order, where the source does
// not rule one out.
type keyCheck struct {
	node *entity.Node
	part change.Part
	// recent holds the last keys: those that the source's collation takes as
	// equal come together, but in any order.
	recent []change.Row
}

func newKeyCheck(e *entity.Entity, part int) *keyCheck {
	n := e.Outputs[part].Node
	nullable := slices.ContainsFunc(n.Table.Select(n.Key), func(c change.Column) bool { return !c.NotNull })
	if n.Key == nil || n.Table.IsUnique(n.Key) && !nullable {
		return nil
	}
	return &keyCheck{node: n, part: e.Shape.Parts[part]}
}

func (c *keyCheck) add(row change.Row) error {
	const remembered = 8
	if c == nil {
		return nil
	}
	key := row.Pick(c.part.Key)
	if slices.ContainsFunc(c.recent, func(other change.Row) bool { return slices.Equal(key, other) }) {
		return fmt.Errorf("table %q has more than one row with the key (%s); mend the rows, or name a `key:` that is unique",
			c.node.Label, change.DescribeKey(c.part.KeyColumns(), key))
	}
	c.recent = append(c.recent[max(len(c.recent)-remembered, 0):], key)
	return nil
}

// errEnough ends a query early.
var errEnough = errors.New("enough rows")
