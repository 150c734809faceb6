package table

import (
	"context"
	"reflect"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
)

// readCatalog describes every table of the target.
func (t *Target) readCatalog(ctx context.Context) error {
	catalog, err := t.db.Catalog(ctx, t.conn, nil)
	if err == nil {
		t.catalog = catalog
		t.index = indexTables(catalog.Tables)
	}
	return err
}

// refreshCatalog reads only the streams' own tables, unless one of them has changed.
// A continuous export's pace then does not depend on how many others the target has.
func (t *Target) refreshCatalog(ctx context.Context, streams []change.Stream) error {
	if slices.ContainsFunc(streams, func(s change.Stream) bool { return t.layouts[s.Entity] == nil }) {
		return t.readCatalog(ctx)
	}
	names := []change.TableName{t.checkpointTable()}
	for _, l := range t.layouts {
		names = append(names, namesOf(l.parts)...)
	}
	own, err := t.db.Catalog(ctx, t.conn, names)
	if err != nil {
		return err
	}
	isAltered := func(now change.Table) bool {
		was, _ := t.index.find(now.Name)
		return !reflect.DeepEqual(was, now)
	}
	if len(own.Tables) < len(names) || own.DefaultSchema != t.catalog.DefaultSchema || slices.ContainsFunc(own.Tables, isAltered) {
		return t.readCatalog(ctx)
	}
	return nil
}

// readForeignKeys sees, once in a transaction, those that other tables have gained since the whole catalog was read.
func (x *tx) readForeignKeys(ctx context.Context) error {
	if x.knowsForeignKeys || !x.db.Traits().ForeignKeys {
		return nil
	}
	x.knowsForeignKeys = true
	return x.readCatalog(ctx)
}
