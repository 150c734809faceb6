package enginetest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/job"
	"github.com/tidemark/tidemark/internal/target/table"
)

var migrationCases = []Case{
	{"an emptied table is filled again for every company", emptiedTable},
	{"a table that is swapped for an old copy is resynced", swappedTable},
	{"tables that are renamed away are rebuilt", renamedTables},
	{"a watch outlives tables that are emptied or dropped", lossesUnderWatch},
	{"a continuous export reads the whole catalog now and then, and when its own tables change", catalogUnderWatch},
	{"columns come and go under views and foreign keys", migratedColumns},
	{"a renamed key waits for the target's column", renamedKey},
	{"a source table is rebuilt, renamed and dropped", rebuiltSource},
}

// rename returns the statement that renames a table, or with a column, that.
func (db *DB) rename(table, column, to string) string {
	switch isSQLServer := db.Engine.isSQLServer(); {
	case isSQLServer && column != "":
		return "EXEC sp_rename '" + table + "." + column + "', '" + to + "', 'COLUMN'"
	case isSQLServer:
		return "EXEC sp_rename '" + table + "', '" + to + "', 'OBJECT'"
	case column != "":
		return "ALTER TABLE " + table + " RENAME COLUMN " + column + " TO " + to
	default:
		return "ALTER TABLE " + table + " RENAME TO " + to
	}
}

func (db *DB) truncate(table string) {
	if db.Engine.Name == SQLite.Name {
		db.Exec("DELETE FROM " + table)
	} else {
		db.Exec("TRUNCATE TABLE " + table)
	}
}

func emptiedTable(_ *testing.T, f *Fixture) {
	f.Source.Exec("CREATE TABLE docs (id int PRIMARY KEY, firm varchar(5))", "INSERT INTO docs VALUES (1, 'a'), (2, 'b')")
	const body = "entities: {docs: {table: docs, company: firm}}"
	f.Start(body, "companies: [a, b]")
	f.Target.truncate("docs")
	f.Configure(body, "companies: a")
	f.Sync("docs a resync +1 ~0 -0 =0")
	f.Warned(`table "docs" of the target was emptied`)
	f.Configure(body, "companies: [a, b]")
	f.Sync("docs a incremental +0 ~0 -0 =0", "docs b resync +1 ~0 -0 =0")

	// A table that tidemark itself empties is no loss.
	f.Source.Exec("DELETE FROM docs WHERE id = 1")
	f.Sync()
	f.Source.Exec("DELETE FROM docs WHERE id = 2")
	f.Configure(body, "companies: b")
	f.Sync("docs b incremental +0 ~0 -1 =0")
	f.Sync("docs b incremental +0 ~0 -0 =0")
}

func swappedTable(t *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Start("tables: [customers, products]")
	// MySQL tells tables apart by the second in which they were made.
	if f.Target.Engine.Name == MariaDB.Name {
		for made := f.Target.Rows("SELECT now()"); slices.Equal(f.Target.Rows("SELECT now()"), made); {
			Must(t, engine.Sleep(t.Context(), 50*time.Millisecond))
		}
		Must(t, engine.Sleep(t.Context(), 50*time.Millisecond))
	}
	f.Target.Exec("CREATE TABLE spare (id int PRIMARY KEY, name "+f.Target.typeOf("products", "name")+")",
		"INSERT INTO spare SELECT * FROM products")
	f.Source.Exec("UPDATE products SET name = 'mast' WHERE id = 1")
	f.Sync()
	f.Target.Exec("DROP TABLE products", f.Target.rename("spare", "", "products"))
	f.Sync("customers incremental +0 ~0 -0 =0", "products resync +0 ~1 -0 =1")
	f.Warned(`table "products" of the target`)
	f.Sync("customers incremental +0 ~0 -0 =0", "products incremental +0 ~0 -0 =0")
}

func (db *DB) typeOf(table, column string) string {
	catalog, err := db.Database.Catalog(context.Background(), db.Conn, nil)
	Must(db.T, err)
	found, err := catalog.Find(table)
	Must(db.T, err)
	return found.Select([]string{column})[0].Type.Native
}

func renamedTables(t *testing.T, f *Fixture) {
	f.Target.Engine.SkipOnBabelfish(t, "keeps the name of a renamed table's index from the table that takes its place")
	f.Source.Exec("CREATE TABLE doc (id int PRIMARY KEY)", "CREATE TABLE tag (doc int, word varchar(9))",
		"INSERT INTO doc VALUES (1)", "INSERT INTO tag VALUES (1, 'a')")
	f.Start("entities: {doc: {table: doc, children: {tag: {on: {doc: id}}}}}")
	f.Target.Exec(f.Target.rename("doc", "", "doc_old"), f.Target.rename("doc_tag", "", "doc_tag_old"))
	f.Sync("doc resync +1 ~0 -0 =0", "doc_tag resync +1 ~0 -0 =0")
	f.Warned(`doc" is missing from the target`)
}

// Follow runs a watch that takes a step after each run that wrote rows, and ends after the last.
func (f *Fixture) Follow(ctx context.Context, steps ...func()) {
	f.T.Helper()
	ctx, stop := context.WithTimeout(ctx, 5*time.Minute)
	defer stop()
	done := false
	Must(f.T, f.Project().Watch(ctx, job.Request{Enable: true, Report: func(lines []job.Synced) error {
		switch {
		case !slices.ContainsFunc(lines, func(s job.Synced) bool { return s.Wrote() }):
		case len(steps) == 0:
			done = true
			stop()
		default:
			steps[0]()
			steps = steps[1:]
		}
		return nil
	}}))
	if !done {
		f.T.Fatalf("the watch wrote nothing with %d steps to go; it logged:\n%s", len(steps), f.Warnings())
	}
}

func lossesUnderWatch(t *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Configure("tables: [products]")
	const all = "SELECT * FROM products"
	f.Follow(t.Context(), func() {
		f.Target.truncate("products")
		f.Source.Exec("INSERT INTO products VALUES (3, 'mast')")
	}, func() {
		f.Same(all)
		f.Target.Exec("DROP TABLE products", `DROP TABLE "_tidemark_checkpoints"`)
		f.Source.Exec("INSERT INTO products VALUES (4, 'sail')")
	})
	f.Same(all)
}

// countedCatalog counts the readings of a whole catalog.
type countedCatalog struct {
	engine.Dialect
	whole int
}

func (c *countedCatalog) Catalog(ctx context.Context, conn engine.Conn, only []change.TableName) (change.Catalog, error) {
	if only == nil {
		c.whole++
	}
	return c.Dialect.Catalog(ctx, conn, only)
}

func catalogUnderWatch(t *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Start("tables: [products]")
	db := *f.Target.Database
	counted := &countedCatalog{Dialect: db.Dialect}
	db.Dialect = counted
	target := table.New(&db, table.Options{Export: "other", Into: map[string]change.TableName{"products": {Name: "products"}}})
	defer target.Close()
	id := change.Column{Name: "id", Type: change.Type{Kind: change.KindInteger, Size: 32}, NotNull: true}
	shape := &change.Shape{Entity: "products", Parts: []change.Part{{Columns: []change.Column{id}, Key: []int{0}}}}
	readsAll := func() bool {
		before := counted.whole
		_, err := target.Inspect(t.Context(), []change.Stream{{Shape: shape}})
		Must(t, err)
		return counted.whole > before
	}
	Must(t, target.Lock(t.Context()))
	Equal(t, "reads all at first", readsAll(), true)
	for _, alter := range []string{"ALTER TABLE products ADD mine int", "CREATE UNIQUE INDEX by_id ON products (id, mine)"} {
		// One of the two may be the reading that is due every few seconds.
		first, second := readsAll(), readsAll()
		Equal(t, "keeps reading all", first && second, false)
		f.Target.Exec(alter)
		Equal(t, "reads all after "+alter, readsAll(), true)
	}
}

func migratedColumns(_ *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Start("tables: [customers, products]")
	f.Target.Exec("CREATE VIEW names AS SELECT id, name FROM customers", "CREATE INDEX by_name ON customers (name)",
		"ALTER TABLE customers ADD mine int", "UPDATE customers SET mine = 7",
		"CREATE TABLE visit (id int PRIMARY KEY, who int, FOREIGN KEY (who) REFERENCES customers (id))", "INSERT INTO visit VALUES (1, 2)")
	f.Sync()
	const quiet = "products incremental +0 ~0 -0 =0"

	f.Source.Exec("ALTER TABLE customers ADD city varchar(9)", "UPDATE customers SET city = 'Oslo' WHERE id = 1")
	f.Enable()
	f.Sync("customers resync +0 ~1 -0 =1", quiet)
	f.Warned(`column "city" was added`)

	f.Source.Exec(f.Source.rename("customers", "name", "title"))
	f.Enable()
	f.Sync("customers resync +0 ~2 -0 =0", quiet)
	f.Warned(`column "title" was added`, `column "name" is gone`, "DROP COLUMN")
	f.Target.Holds("SELECT title, city, mine FROM customers", "Quay|Oslo|7", "Pier|NULL|7")

	f.Source.Exec("DELETE FROM customers WHERE id = 2", "DELETE FROM products WHERE id = 2")
	if f.Target.Database.Traits().ForeignKeys {
		_ = f.SyncFails(`table "customers"`, `visit"`, "`deletes: mark`")
		f.Same("SELECT * FROM products")
		f.Target.Exec("DELETE FROM visit")
	}
	f.Sync()
	f.Target.Holds("SELECT * FROM names", "1|Quay")
	f.Verified()
}

func renamedKey(_ *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Start("tables: [customers, products]")
	f.Source.Exec(f.Source.rename("customers", "id", "number"), "UPDATE products SET name = 'mast' WHERE id = 1")
	f.Enable()
	_ = f.SyncFails(`column "id" is gone from the entity, and table "customers"`, "rename it")
	f.Same("SELECT * FROM products")
	f.Target.Exec(f.Target.rename("customers", "id", "number"))
	f.Sync("customers resync +0 ~0 -0 =2", "products incremental +0 ~0 -0 =0")
	f.Same("SELECT * FROM customers")
}

func rebuiltSource(t *testing.T, f *Fixture) {
	f.Target.Engine.SkipOnBabelfish(t, "cannot widen a text column, as it refuses COLLATE in ALTER COLUMN")
	Shop(f.Source)
	f.Start("tables: [customers, products]")
	f.Source.Exec("CREATE TABLE next (id int PRIMARY KEY, name varchar(40))", "INSERT INTO next SELECT * FROM products",
		"INSERT INTO next VALUES (3, 'a name of more than twenty letters')", "DROP TABLE products", "UPDATE customers SET phone = '1'")
	_ = f.SyncFails("products")
	f.Same("SELECT * FROM customers")

	f.Source.Exec(f.Source.rename("next", "", "products"))
	f.Sync("customers incremental +0 ~0 -0 =0", "products resync +1 ~0 -0 =2")
	f.Warned("products", "`tidemark enable`")
	f.Enable()
	f.Sync()
	f.Source.Exec("DELETE FROM products WHERE id = 1")
	f.Sync("customers incremental +0 ~0 -0 =0", "products incremental +0 ~0 -1 =0")
	f.Same("SELECT * FROM products")
}
