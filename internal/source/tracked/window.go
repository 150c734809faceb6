package tracked

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/capture"
	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/spool"
)

// Pages of changed keys double in size: a short first one starts the target early, and long ones save it statements.
const (
	firstKeyPage = 5000
	maxKeyPage   = 20_000
)

// uses returns how a stream, or an event that it triggers, uses each of its logs.
func (s *snapshot) uses(stream change.Stream, event *entity.Subscription) []capture.Use {
	return change.Map(s.entities[stream.Shape].TrackedNodes(), func(n *entity.Node) capture.Use {
		u := capture.Use{Table: n.Table, Label: n.Label, Values: n.Logged(), Columns: n.Triggers}
		if event != nil {
			u.Values = slices.Concat(n.Deciding(), n.Logged())
			u.Shown = event.Values(n)
			u.Audit = true
		}
		return u
	})
}

func (s *snapshot) Check(stream change.Stream) error {
	for _, u := range s.uses(stream, nil) {
		if _, err := s.Snapshot.Check(u); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) Anchor(ctx context.Context, stream change.Stream) (change.Checkpoint, error) {
	var last change.Version
	for _, u := range s.uses(stream, nil) {
		t, err := s.Snapshot.Check(u)
		if err != nil {
			return change.Checkpoint{}, err
		}
		last = max(last, t.Changed, t.Floor(u).Version)
	}
	cut, err := s.Cut(ctx, last)
	return change.Checkpoint{Source: s.Identity(), Version: cut.Version, Token: cut.Token, Phase: change.PhaseReady}, err
}

func (s *snapshot) Resume(ctx context.Context, stream change.Stream, from change.Checkpoint) (source.Window, error) {
	return s.Follow(ctx, stream, nil, from)
}

func (s *snapshot) Follow(ctx context.Context, stream change.Stream, event *entity.Subscription, from change.Checkpoint) (source.LogWindow, error) {
	after, err := s.Snapshot.Resume(ctx, s.uses(stream, event), from)
	if err != nil {
		return nil, err
	}
	return &window{snapshot: s, stream: stream, b: s.builder(stream), event: event, from: from, after: after}, nil
}

// window is a [source.LogWindow].
type window struct {
	snapshot *snapshot
	stream   change.Stream
	b        query.Builder
	event    *entity.Subscription
	// from is the reader's checkpoint, and after the cut that it stands for.
	from  change.Checkpoint
	after engine.Cut
}

func (w *window) changedNodes() []*entity.Node {
	return slices.DeleteFunc(w.b.Entity.TrackedNodes(), func(n *entity.Node) bool {
		return w.snapshot.Table(n.Table.Name).Changed <= w.after.Version
	})
}

func (w *window) Empty() bool { return len(w.changedNodes()) == 0 }

// SweepDue is never so: the log holds every deletion.
func (*window) SweepDue() (bool, string) { return false, "" }

func (w *window) Records(ctx context.Context, to change.Writer) error {
	r := reading{snapshot: w.snapshot, b: w.b, to: to}
	return w.pages(ctx, false, func(keys []change.Row, _ [][]string) error { return r.byKeys(ctx, keys) })
}

func (w *window) Keys(ctx context.Context, visit func(change.Pending) error) error {
	return w.pages(ctx, true, func(keys []change.Row, causes [][]string) error {
		present, err := w.snapshot.Present(ctx, w.stream, keys)
		if err != nil {
			return err
		}
		for i, key := range keys {
			pending := change.Pending{Op: change.OpDelete, Key: key, Because: causes[i]}
			if present.Has(key) {
				pending.Op = change.OpUpsert
			}
			if err := visit(pending); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *window) KeysUntil(ctx context.Context, until change.Version, after change.Row, visit func(int64, change.Row) error) error {
	to, err := w.snapshot.Cut(ctx, until)
	if err != nil || w.Empty() {
		return err
	}
	logs, err := w.logs(ctx, to)
	if err != nil {
		return err
	}
	return w.ranked(ctx, w.b.Changed(logs, w.b.Range(after, nil), false), visit)
}

// ranked runs a statement of [query.Builder.Changed], and numbers the keys that it leaves without a rank.
func (w *window) ranked(ctx context.Context, changed query.Statement, visit func(rank int64, row change.Row) error) error {
	if !w.b.HasExactKey() {
		return w.snapshot.query(ctx, changed, func(row change.Row) error { return visit(row[0].Int(), row[1:]) })
	}
	var count int64
	return w.snapshot.query(ctx, changed, func(row change.Row) error {
		count++
		return visit(count, row)
	})
}

// logs returns the log rows, up to a cut, of each node that has some.
func (w *window) logs(ctx context.Context, to engine.Cut) ([]query.Logged, error) {
	var logs []query.Logged
	for _, n := range w.changedNodes() {
		t := w.snapshot.Table(n.Table.Name)
		rows, err := w.slices(ctx, n, engine.Window{Log: t.Log, Table: n.Table, From: w.after, To: to})
		if err != nil {
			return nil, err
		}
		logs = append(logs, query.Logged{Node: n, Rows: rows, Values: t.Select(n.Logged()), Mask: t.Mask(n.Triggers, w.after.Version)})
	}
	return logs, nil
}

// slices divides only a root's log: any other is joined to tables, on the way to the root's key.
func (w *window) slices(ctx context.Context, n *entity.Node, of engine.Window) ([]string, error) {
	if slicer, ok := w.snapshot.DB.Capture.(engine.Slicer); ok && n.Role == entity.RoleRoot {
		return slicer.Slices(ctx, w.snapshot.Conn, of)
	}
	rows, err := w.snapshot.joinable(ctx, w.snapshot.DB.Changes, of)
	return []string{rows}, err
}

// pages passes on the changed keys in pages, and with explain the tables that caused each.
func (w *window) pages(ctx context.Context, explain bool, visit func(keys []change.Row, causes [][]string) error) error {
	s := w.snapshot
	logs, err := w.logs(ctx, s.Latest())
	if err != nil || len(logs) == 0 {
		return err
	}
	var scope query.Scope
	if w.from.Phase != change.PhaseReady {
		scope = w.b.Copied(w.from.Position)
	}
	// A connection runs one query at a time, so the keys wait in a spool.
	var spooled spool.Rows
	defer spooled.Close()
	var line change.Row
	err = w.ranked(ctx, w.b.Changed(logs, scope, explain), func(rank int64, row change.Row) error {
		line = append(line[:0], change.Int(rank))
		line = append(line, row...)
		return spooled.Add(line)
	})
	if err != nil {
		return err
	}
	width := len(w.b.Entity.Root.Key)
	// A page may overrun by the keys that share its last rank.
	most := min(maxKeyPage, s.scanSize(w.b.Entity), s.DB.Traits().MaxKeyValues*9/10/width)
	limit := min(firstKeyPage, most)
	var keys []change.Row
	var causes [][]string
	var rank change.Value
	err = spooled.Each(func(row change.Row) error {
		key := row[1 : 1+width]
		// Keys of one rank select the same record, so they share a page.
		if len(keys) > 0 && row[0] != rank && (len(keys) >= limit || key.HasNull() || keys[0].HasNull()) {
			if err := visit(keys, causes); err != nil {
				return err
			}
			keys, causes = nil, nil
			limit = min(2*limit, most)
		}
		rank = row[0]
		keys = append(keys, key)
		causes = append(causes, causesOf(logs, row[1+width:]))
		return nil
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	return visit(keys, causes)
}

func causesOf(logs []query.Logged, flags change.Row) []string {
	var tables []string
	for i, flag := range flags {
		if flag.Int() == 1 && !slices.Contains(tables, logs[i].Node.Label) {
			tables = append(tables, logs[i].Node.Label)
		}
	}
	return tables
}

func (w *window) Images(ctx context.Context, n *entity.Node, visit func(source.Image) error) error {
	s := w.snapshot
	t := s.Table(n.Table.Name)
	// The cut that first sees a log does not look for its rows.
	if max(t.Changed, t.Started(1)) <= w.from.Version {
		return nil
	}
	rows, err := s.joinable(ctx, s.DB.Versioned, s.Window(t, n.Table, w.after))
	if err != nil {
		return err
	}
	statement := w.b.Images(query.Versioned{
		Node:        n,
		Rows:        rows,
		Values:      t.Select(w.event.Values(n)),
		AuditedOnly: w.from.IsBare(),
	})
	order := []int{source.ImageVersion, source.ImageSeq, source.ImageIsAfter}
	read := func(add func(change.Row) error) error { return s.query(ctx, statement, add) }
	return spool.InOrder(order, read, func(row change.Row) error { return visit(source.Image(row)) })
}
