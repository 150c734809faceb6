package table

import (
	"cmp"

	"github.com/tidemark/tidemark/internal/change"
)

// layout is where an entity goes.
type layout struct {
	// parts holds the table of each part, and then with `versions:`, each one's table of versions.
	parts []*binding
	// fresh is set from the creation of the tables until their first transaction.
	fresh bool
	// err is why the target cannot hold the entity.
	err error
}

// bindStreams finds or names the table of every part, and the column of every field.
func (t *Target) bindStreams(streams []change.Stream) error {
	t.layouts = map[string]*layout{}
	taken := map[string]string{}
	for _, stream := range streams {
		if t.layouts[stream.Entity] != nil {
			continue
		}
		l := &layout{}
		t.layouts[stream.Entity] = l
		for _, b := range t.newBindings(stream.Shape) {
			b.bind(t.index.find(b.name))
			l.parts = append(l.parts, b)
			l.err = cmp.Or(l.err, b.check(), b.checkPartition())
			key := t.nameKey(b.name.Schema + "\x00" + b.name.Name)
			if other, clash := taken[key]; clash && other == stream.Entity {
				return change.Invalidf("entity %q needs the table %q twice; rename its child", other, b.name)
			} else if clash {
				return change.Invalidf("entities %q and %q would share the table %q; give one another with `into:`",
					other, stream.Entity, b.name)
			}
			taken[key] = stream.Entity
		}
	}
	return nil
}

func (t *Target) newBindings(shape *change.Shape) []*binding {
	var current, versions []*binding
	for i, part := range shape.Parts {
		b := binding{Target: t, shape: shape, position: i, part: part, name: t.tableName(shape.Entity, part.Child, "")}
		current = append(current, new(b))
		if t.options.Versions {
			b.name = t.tableName(shape.Entity, part.Child, versionsSuffix)
			b.versioned = true
			versions = append(versions, new(b))
		}
	}
	return append(current, versions...)
}

// current leaves out the tables of versions.
func (l *layout) current() []*binding { return l.parts[:len(l.parts[0].shape.Parts)] }
