package event

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/spool"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/track"
)

// reader works out the events in the log after a start.
type reader struct {
	Definition
	snapshot *track.Snapshot
	from     track.Start
	nodes    map[int]*node
	// below holds the changes to other nodes by their root's key, and is nil if there are none.
	below *state.Groups
}

// read passes on the events after a start: those of root rows in the log's
// order, then an update for each other record that changed below its root.
// visit may use the snapshot.
func (d Definition) read(ctx context.Context, snapshot *track.Snapshot, from track.Start, visit func(*occurrence) error) error {
	r := &reader{Definition: d, snapshot: snapshot, from: from, nodes: map[int]*node{}}
	defer func() {
		if r.below != nil {
			r.below.Close()
		}
	}()
	var roots spool.Rows
	defer roots.Close()
	for _, n := range d.Nodes() {
		r.nodes[n.Number] = newNode(d.Subscription, n)
		keep := roots.Add
		if n.Role != entity.RoleRoot {
			keep = func(row change.Row) error { return r.group(touch{r.nodes[n.Number], row}) }
		}
		if err := snapshot.Touches(ctx, d.Subscription, n, from, keep); err != nil {
			return err
		}
	}
	if r.below == nil {
		return r.rootChanges(&roots, func(o *occurrence, _ int64, sent bool) error {
			if !sent {
				return nil
			}
			return visit(o)
		})
	}
	return r.fold(&roots, visit)
}

// group keeps a change below the root, with its node's number at the end.
func (r *reader) group(t touch) (err error) {
	if r.below == nil {
		if r.below, err = state.NewGroups(); err != nil {
			return err
		}
	}
	return r.below.Add(r.rootKey(t).Encode(nil), change.Row{change.Int(int64(t.Number))}.Encode(t.row.Encode(nil)))
}

func (r *reader) rootKey(t touch) change.Row { return t.owners()[:len(r.Trigger.Root.Key)] }

func (r *reader) ungroup(values [][]byte) []touch {
	touches := make([]touch, len(values))
	for i, value := range values {
		row, _ := change.DecodeRow(value)
		touches[i] = touch{r.nodes[int(row[len(row)-1].Int())], row[:len(row)-1]}
	}
	slices.SortStableFunc(touches, compareTouches)
	return touches
}

// fold gives the changes below a root to the first event that it sends since it
// last got its key, and makes an update of those that no event takes.
func (r *reader) fold(roots *spool.Rows, visit func(*occurrence) error) error {
	if err := r.rootChanges(roots, r.claim); err != nil {
		return err
	}
	err := r.rootChanges(roots, func(o *occurrence, number int64, sent bool) error {
		if !sent {
			return nil
		}
		values, err := r.below.Claimed(o.key.Encode(nil), number)
		if o.below = r.ungroup(values); err != nil {
			return err
		}
		return visit(o)
	})
	if err != nil || !r.Spec.Sends(change.OpUpdate) && !r.Trigger.Root.Derived() {
		return err
	}
	return r.below.Unclaimed(func(values [][]byte) error {
		below := r.ungroup(values)
		return visit(&occurrence{op: change.OpUpdate, key: r.rootKey(below[0]), below: below})
	})
}

func (r *reader) claim(o *occurrence, number int64, sent bool) error {
	switch o.op {
	case change.OpDelete:
		return r.below.Release(o.key.Encode(nil))
	case change.OpRename:
		if err := r.below.Release(o.previousKey.Encode(nil)); err != nil {
			return err
		}
	}
	if !sent {
		return nil
	}
	return r.below.Claim(o.key.Encode(nil), number)
}

// rootChanges passes on each change of a root row, numbered from 1, and whether it is to be sent.
func (r *reader) rootChanges(roots *spool.Rows, visit func(o *occurrence, number int64, sent bool) error) error {
	var before touch
	var number int64
	return roots.Each(func(row change.Row) error {
		t := touch{r.nodes[0], row}
		o, passes := &occurrence{op: t.op(), key: t.key(), root: &t}, t.passes()
		if o.op == change.OpUpdate || o.op == change.OpRename {
			if !t.isNew() {
				before = t
				return nil
			}
			o.changed, passes = changedFields(before, t), passes || r.Spec.IncludePrevious && before.passes()
		}
		if o.op == change.OpRename {
			o.previousKey = before.key()
		}
		number++
		return visit(o, number, passes && r.Spec.Sends(o.op))
	})
}

func changedFields(before, after touch) (names []string) {
	for _, column := range after.Triggers {
		was, _ := before.value(column)
		if is, _ := after.value(column); is != was {
			names = append(names, after.FieldName(column))
		}
	}
	return names
}

// everything passes on an event for each record that the trigger has now.
func (d Definition) everything(ctx context.Context, snapshot *track.Snapshot, visit func(*occurrence) error) error {
	var keys spool.Rows
	defer keys.Close()
	err := snapshot.Keys(ctx, change.Stream{Shape: d.Trigger.Shape}, func(batch []change.Row) (err error) {
		for i := 0; i < len(batch) && err == nil; i++ {
			err = keys.Add(batch[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	op := change.OpInsert
	if !d.Spec.Sends(op) || d.Trigger.Root.Derived() {
		op = change.OpUpdate
	}
	return keys.Each(func(key change.Row) error { return visit(&occurrence{op: op, key: key}) })
}
