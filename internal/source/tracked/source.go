// Package tracked reads a database whose changes package capture logs. It meets
// the contract of package source, in the same way on every engine.
package tracked

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/capture"
	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/query"
	"github.com/tidemark/tidemark/internal/source"
)

// Source is a tracked database. Its connections, Note and MayHaveChanges are its tracker's.
type Source struct {
	*capture.Tracker
	// PageSize, if set, is the most records that one statement reads.
	PageSize int
}

// Properties declares a log, and the engine's limit on keys.
func (s Source) Properties() source.Properties {
	return source.Properties{Address: s.DB.Address, Log: true, MaxKeyValues: s.DB.Traits().MaxKeyValues}
}

// Catalog describes every table and view.
func (s Source) Catalog(ctx context.Context) (source.Catalog, error) {
	conn, err := s.Conn(ctx)
	if err != nil {
		return source.Catalog{}, err
	}
	catalog, err := s.DB.Catalog(ctx, conn, nil)
	return source.Catalog{Catalog: catalog}, err
}

// Resolve has the database describe the user's SQL, and compare the two sides of each link.
func (s Source) Resolve(ctx context.Context, file *config.File, catalog change.Catalog) ([]*entity.Entity, error) {
	conn, err := s.Conn(ctx)
	if err != nil {
		return nil, err
	}
	entities, err := entity.Resolve(file, catalog, func(n *entity.Node, expressions []string, where string) ([]change.Column, error) {
		return s.DB.Describe(ctx, conn, query.Probe(s.DB, n, expressions, where))
	})
	return entity.Sift(entities, err, func(e *entity.Entity) error {
		for n := range e.Nodes() {
			if n.Parent == nil {
				continue
			}
			if _, err := s.DB.Describe(ctx, conn, query.ProbeLink(s.DB, n)); err != nil {
				return n.At.Errorf("the `on:` of %s: %w", n, err)
			}
		}
		return nil
	})
}

// Company leaves the matter to the column's collation.
func (Source) Company(_ context.Context, _ *entity.Entity, typed string) (string, error) {
	return typed, nil
}

// Open cuts a version if there are new changes.
func (s Source) Open(ctx context.Context, entities ...*entity.Entity) (source.Snapshot, error) {
	byShape := map[*change.Shape]*entity.Entity{}
	tables := map[change.TableName]change.Table{}
	var names []change.TableName
	for _, e := range entities {
		byShape[e.Shape] = e
		for n := range e.Nodes() {
			if _, seen := tables[n.Table.Name]; !seen && !n.Derived() && n.Table.Untrackable == "" {
				tables[n.Table.Name] = n.Table
				names = append(names, n.Table.Name)
			}
		}
	}
	log, err := s.Tracker.Open(ctx, names...)
	if err != nil {
		return nil, err
	}
	if err := confirmUnaltered(ctx, log, names, tables); err != nil {
		log.Close()
		return nil, err
	}
	return &snapshot{Snapshot: log, entities: byShape, pageSize: s.PageSize}, nil
}

// confirmUnaltered fails transiently unless tables are still as they were resolved.
func confirmUnaltered(ctx context.Context, log *capture.Snapshot, names []change.TableName, resolved map[change.TableName]change.Table) error {
	if names == nil {
		return nil
	}
	catalog, err := log.DB.Catalog(ctx, log.Conn, names)
	if err != nil {
		return err
	}
	alike := func(a, b change.Column) bool {
		return a.Name == b.Name && a.Type == b.Type && a.Collation == b.Collation
	}
	for _, name := range names {
		was := resolved[name]
		now, _ := catalog.Table(name)
		same := slices.EqualFunc(was.Columns, now.Columns, alike) && slices.Equal(was.Key(), now.Key())
		if !same || !slices.Equal(was.Heirs, now.Heirs) || now.Untrackable != "" {
			return change.Transient(fmt.Errorf("table %q was altered", name))
		}
	}
	return nil
}

// snapshot is a [source.Log].
type snapshot struct {
	*capture.Snapshot
	entities map[*change.Shape]*entity.Entity
	pageSize int
}

var _ source.Log = (*snapshot)(nil)

func (s *snapshot) Checkpoint(stream change.Stream) change.Checkpoint {
	return change.Checkpoint{
		Source:      s.Identity(),
		Version:     s.Version(),
		Token:       s.Latest().Token,
		Fingerprint: s.entities[stream.Shape].Fingerprint(),
		Phase:       change.PhaseReady,
	}
}

func (s *snapshot) builder(stream change.Stream) query.Builder {
	return query.Builder{Dialect: s.DB, Entity: s.entities[stream.Shape], Company: stream.Only}
}

// joinable returns a SELECT of a window's rows that can be joined to a table without reading all of that.
func (s *snapshot) joinable(ctx context.Context, selectRows func(engine.Window) string, w engine.Window) (string, error) {
	if !s.DB.Traits().CountWindows {
		return selectRows(w), nil
	}
	count, err := engine.Scalar(ctx, s.Conn, "SELECT count(*) FROM ("+selectRows(w)+") w")
	w.AtMost = max(count.Int(), 1)
	return selectRows(w), err
}

func (s *snapshot) query(ctx context.Context, statement query.Statement, visit func(change.Row) error) error {
	return s.Conn.Query(ctx, statement.SQL, statement.Args, visit)
}

func (s *snapshot) first(ctx context.Context, statement query.Statement) (change.Row, error) {
	return engine.First(ctx, s.Conn, statement.SQL, statement.Args...)
}
