package postgres_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/source"
)

const orderCount = 20_000

// ordersFixture has ten companies, in which each customer has one order, and each order one line.
func ordersFixture(t *testing.T, keyType string) *enginetest.Fixture {
	f := newFixture(t)
	f.Source.Exec(fmt.Sprintf(`CREATE TABLE customers AS
SELECT (g %% 10)::%[1]s AS company, (g / 10)::%[1]s AS id, 0 AS n FROM generate_series(1, %d) g`, keyType, orderCount),
		"CREATE TABLE orders AS SELECT company, id, id AS customer, n FROM customers",
		"CREATE TABLE lines AS SELECT company, id, id AS header, n FROM orders",
		"ALTER TABLE customers ADD PRIMARY KEY (company, id)",
		"ALTER TABLE orders ADD PRIMARY KEY (company, id)",
		"ALTER TABLE lines ADD PRIMARY KEY (company, id)",
		"CREATE INDEX ON lines (company, header)",
		"ANALYZE")
	return f
}

const ordersEntity = `entities:
  orders:
    table: orders
    lookups:
      buyer: {table: customers, on: {company: company, id: customer}, fields: [{buyer: n}]}
    children:
      lines: {on: {company: company, header: id}}
`

// ordersRead counts the rows of orders that work reads. A session reports its counts as it ends.
func ordersRead(t *testing.T, db *enginetest.DB, work func()) int64 {
	t.Helper()
	const (
		others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
		total  = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'orders'"
	)
	count := func() int64 {
		for counter(t, db, others) > 0 {
			time.Sleep(10 * time.Millisecond)
		}
		db.Exec("SELECT pg_stat_force_next_flush()")
		return counter(t, db, total)
	}
	before := count()
	work()
	return count() - before
}

func TestALongLogDoesNotMakeAChangeReadAWholeTable(t *testing.T) {
	t.Parallel()
	for _, keyType := range []string{"int", "text"} {
		t.Run(keyType, func(t *testing.T) {
			t.Parallel()
			receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			defer receiver.Close()
			f := ordersFixture(t, keyType)
			f.Source.Exec("CREATE INDEX ON orders (company, customer)")
			f.Configure(ordersEntity + "events: {changed: {entity: orders, to: '" + receiver.URL + "'}}")
			f.Enable()
			f.Source.Exec("UPDATE customers SET n = 1", "UPDATE orders SET n = 1", "UPDATE lines SET n = 1", "VACUUM ANALYZE")
			f.Sync()
			since := f.Version()

			f.Source.Exec("UPDATE customers SET n = 2 WHERE company = '3' AND id = '1'",
				"UPDATE orders SET n = 2 WHERE company = '3' AND id = '2'",
				"UPDATE lines SET n = 2 WHERE company = '3' AND id = '3'")
			bySync := ordersRead(t, f.Source, func() { f.Sync("orders incremental +0 ~2 -0 =1", "orders_lines incremental +0 ~1 -0 =2") })
			byChanges := ordersRead(t, f.Source, func() {
				changes, err := f.Changes("orders", source.NetQuery{Since: &since, Rows: true})
				enginetest.Must(t, err)
				enginetest.Equal(t, "changes", len(changes), 1)
			})
			if min(bySync, byChanges) < 1 || max(bySync, byChanges) > 100 {
				t.Errorf("a sync read %d orders, and `changes` %d", bySync, byChanges)
			}
		})
	}
}

func TestALinkWithHalfAnIndexIsReadOnceForManyChanges(t *testing.T) {
	t.Parallel()
	for _, keyType := range []string{"int", "text"} {
		t.Run(keyType, func(t *testing.T) {
			t.Parallel()
			f := ordersFixture(t, keyType)
			f.Start(ordersEntity)
			f.Finds(`table "orders" has no index on "company", "customer"`)

			f.Source.Exec("UPDATE customers SET n = 1 WHERE company = '3' AND id::int < 200")
			read := ordersRead(t, f.Source, func() { f.Sync("orders incremental +0 ~200 -0 =0", "orders_lines incremental +0 ~0 -0 =200") })
			if read < 200 || read > 4*orderCount {
				t.Errorf("a sync read %d of %d orders", read, orderCount)
			}
		})
	}
}
