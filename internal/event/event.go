// Package event turns logged changes into messages, and delivers them at least
// once and in order per record.
//
// A run first stages: in one snapshot of the source, it stores each message in
// the event's outbox and moves the event's position. It then delivers from the
// outbox. So what is merged or batched is decided once, and no retry or rerun
// can change a message or its id.
package event

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
)

// Definition is an event's settings, resolved against the source.
type Definition struct {
	Spec config.Event
	*entity.Subscription
}

// KeyColumns returns the columns of a record's key.
func (d Definition) KeyColumns() []change.Column { return d.Payload.Shape.Parts[0].KeyColumns() }

// occurrence is one event, before its record is read.
type occurrence struct {
	op               change.Op
	key, previousKey change.Row
	// changed names the root's fields that an update changed.
	changed []string
	// root is the root's own logged row, if it changed, and below holds the
	// changes to other nodes, in order.
	root  *touch
	below []touch
}

// last returns the change that gives the event its version, time and user, or nil for a resend.
func (o *occurrence) last() *touch {
	if o.root == nil && len(o.below) > 0 {
		return &o.below[len(o.below)-1]
	}
	return o.root
}

// triggers returns each row and operation behind the event once.
func (o *occurrence) triggers() []touch {
	var triggers []touch
	if o.root != nil {
		triggers = append(triggers, *o.root)
	}
	seen := map[string]bool{}
	for i, t := range o.below {
		if i+1 < len(o.below) && t.sameChange(o.below[i+1]) && o.below[i+1].isNew() && !t.isNew() {
			continue
		}
		if id := string(t.key().Encode([]byte(t.Label + "\x00" + string(t.op())))); !seen[id] {
			seen[id], triggers = true, append(triggers, t)
		}
	}
	return triggers
}

// node is a tracked node, and where its touches hold what.
type node struct {
	*entity.Node
	// values names the logged columns, and keyAt holds the key's positions in a touch.
	values     []string
	keyAt      []int
	keyColumns []change.Column
}

func newNode(sub *entity.Subscription, n *entity.Node) *node {
	tracked := &node{Node: n, values: sub.Values(n), keyColumns: n.Table.Select(n.Key)}
	for i, column := range n.Key {
		tracked.keyAt = append(tracked.keyAt, query.TouchValues+slices.Index(tracked.values, column))
		tracked.keyColumns[i].Name = n.FieldName(column)
	}
	return tracked
}

// touch is a row as it was before a change, or as it was after.
type touch struct {
	*node
	row change.Row
}

func (t touch) isNew() bool     { return t.row[query.TouchNew].Int() == 1 }
func (t touch) passes() bool    { return t.row[query.TouchPasses].Int() == 1 }
func (t touch) key() change.Row { return t.row.Pick(t.keyAt) }

func (t touch) value(column string) (change.Value, bool) {
	i := slices.Index(t.values, column)
	if i < 0 {
		return change.Value{}, false
	}
	return t.row[query.TouchValues+i], true
}

// owners returns the keys of the root and the children above the row, one after another.
func (t touch) owners() change.Row { return t.row[query.TouchValues+len(t.values):] }

func (t touch) op() change.Op {
	if t.row[query.TouchRenamed].Int() == 1 {
		return change.OpRename
	}
	return [...]change.Op{change.OpInsert, change.OpUpdate, change.OpDelete}[t.row[query.TouchOp].Int()-1]
}

func (t touch) sameChange(other touch) bool {
	return t.node == other.node && t.row[query.TouchSeq] == other.row[query.TouchSeq]
}

func compareTouches(a, b touch) int {
	by := func(position int) int { return cmp.Compare(a.row[position].Int(), b.row[position].Int()) }
	return cmp.Or(by(query.TouchVersion), by(query.TouchSeq), cmp.Compare(a.Number, b.Number), by(query.TouchNew))
}
