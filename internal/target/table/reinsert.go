package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Some rows cannot be updated in place: one whose unique value another row is
// about to take, and one whose identity column changes. They are copied out
// whole, deleted, and inserted again with their new values.

// conflicts returns the conditions under which the row t, beside a staged row s, is in the way.
func (s *staged) conflicts() (conditions []string) {
	for _, index := range s.otherUniqueIndexes() {
		columns := s.table.Select(index.Columns)
		sameValues := engine.EqualAs(s.of("t", columns), s.of("s", columns), columns)
		conditions = append(conditions, engine.All(sameValues, s.differ(s.key())))
	}
	fixed := slices.DeleteFunc(s.written(), func(c change.Column) bool { return !c.Fixed || s.isKey(c) })
	if len(fixed) > 0 {
		conditions = append(conditions, engine.All(s.sameKey(), s.differ(fixed)))
	}
	return conditions
}

func (s *staged) moveConflictsOut(ctx context.Context) error {
	for _, conflict := range s.conflicts() {
		found, err := engine.First(ctx, s.conn, fmt.Sprintf("SELECT %s FROM %s s, %s t WHERE %s ORDER BY 1 %s",
			s.list("t", s.key()), s.stage, s.relation(), conflict, s.db.Page(0, 1)))
		if err != nil {
			return s.wrap(err)
		}
		if found == nil {
			continue
		}
		if err := s.in.tx.readForeignKeys(ctx); err != nil {
			return err
		}
		if child, cascades := s.referrer(true); cascades {
			return s.wrap(fmt.Errorf("the row (%s) must be deleted and inserted again to free a unique value, "+
				"which would cascade to table %q; drop the unique constraint or make it deferrable",
				change.DescribeKey(s.key(), found), child))
		}
		if err := s.moveOut(ctx, conflict); err != nil {
			return err
		}
	}
	return nil
}

func (s *staged) moveOut(ctx context.Context, conflict string) (err error) {
	// The user's own columns go along.
	columns := slices.DeleteFunc(slices.Clone(s.table.Columns), func(c change.Column) bool {
		return c.Generated && !s.isKey(c)
	})
	if s.movedOut == "" {
		s.movedOut, err = s.in.tx.stage(ctx, s.binding, s.list("t", columns), s.key())
	}
	if err != nil {
		return err
	}
	// Only rows that are staged come back. A row that is not must be on its
	// way out, or else the insert that needs its value fails as it should.
	isInTheWay := fmt.Sprintf("EXISTS (SELECT 1 FROM %s s WHERE %s)", s.stage, conflict)
	err = engine.ExecAll(ctx, s.conn, []string{
		fmt.Sprintf("INSERT INTO %s (%s) %s", s.movedOut, s.quoteAll(change.Names(columns)),
			s.selectWhere(s.list("t", columns), s.isStaged(), isInTheWay)),
		s.db.Delete(s.table, s.movedOut, s.sameKey()),
	})
	if err != nil {
		return s.wrap(err)
	}
	return s.remove(ctx)
}

func (s *staged) reinsert(ctx context.Context) error {
	if s.movedOut == "" {
		return nil
	}
	managed := change.Names(s.managed())
	usersOwn := slices.DeleteFunc(slices.Clone(s.table.Columns), func(c change.Column) bool {
		return c.Generated || slices.Contains(managed, c.Name)
	})
	more := s.copyFrom("t", usersOwn)
	if s.marker.Name != "" {
		more = append(more, engine.Assignment{Column: s.marker.Name, To: "NULL"})
	}
	return s.insertFrom(ctx, &s.tally.Updated, more, func(*engine.Args) string {
		return fmt.Sprintf("%s t, %s s WHERE %s", s.movedOut, s.stage, s.in.match("s", s.key(), "t", s.key()))
	})
}
