package tidemark_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"

	"github.com/tidemark/tidemark"
)

func ExampleClient_Changes() {
	ctx, shop := context.Background(), newShop()
	defer shop.remove()
	client, err := tidemark.Open(shop.config)
	check(err)
	check(client.Enable(ctx))
	since, err := client.CurrentVersion(ctx)
	check(err)

	shop.exec("UPDATE customers SET phone = '555' WHERE id = 1; DELETE FROM customers WHERE id = 2")

	// Remember until, and pass it as Since the next time.
	until, err := client.CurrentVersion(ctx)
	check(err)
	for change, err := range client.Changes(ctx, "customers", tidemark.ChangesOptions{Since: since, Until: until, Rows: true}) {
		check(err)
		fmt.Println(change.Op, change.Key["id"], change.Columns, change.Row)
	}
	// Output:
	// update 1 [phone] map[id:1 name:Harbour Chandlery phone:555]
	// delete 2 [] map[]
}

func ExampleClient_Sync() {
	ctx, shop := context.Background(), newShop()
	defer shop.remove()
	client, err := tidemark.Open(shop.config)
	check(err)
	check(client.Enable(ctx))

	for range 2 {
		results, err := client.Sync(ctx, tidemark.SyncOptions{})
		check(err)
		for _, r := range results {
			fmt.Printf("%s, %s: %d inserted, %d updated\n", r.Table, r.Mode, r.Inserted, r.Updated)
		}
		shop.exec("UPDATE customers SET phone = '555' WHERE id = 1")
	}
	// Output:
	// customers, full: 2 inserted, 0 updated
	// customers, incremental: 0 inserted, 1 updated
}

func ExampleGapError() {
	ctx, shop := context.Background(), newShop()
	defer shop.remove()
	client, err := tidemark.Open(shop.config)
	check(err)
	check(client.Enable(ctx))
	since, err := client.CurrentVersion(ctx)
	check(err)

	// A migration rebuilds the table, and its triggers go with the old one.
	shop.exec("DROP TABLE customers; CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT)")

	for _, err := range client.Changes(ctx, "customers", tidemark.ChangesOptions{Since: since}) {
		if gap, ok := errors.AsType[*tidemark.GapError](err); ok {
			fmt.Println("read all of", gap.Table, "again")
		}
	}
	// Output: read all of customers again
}

// shop is an application's database, and a configuration for it.
type shop struct{ dir, config string }

func newShop() shop {
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	s := shop{dir, filepath.Join(dir, "tidemark.yaml")}
	check(os.WriteFile(s.config, []byte(`
source: sqlite:shop.db
tables:
  customers: {columns: true}
exports:
  reports: {to: "sqlite:reports.db"}
`), 0o600))
	s.exec(`CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, phone TEXT);
		INSERT INTO customers VALUES (1, 'Harbour Chandlery', NULL), (2, 'North Quay Marina', NULL)`)
	return s
}

func (s shop) exec(sql string) {
	db, err := sqlite3.Open(filepath.Join(s.dir, "shop.db"))
	check(err)
	check(errors.Join(db.Exec(sql), db.Close()))
}

func (s shop) remove() { check(os.RemoveAll(s.dir)) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
