//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

const ordersEntity = `entities:
  orders:
    table: orders
    lookups:
      buyer: {table: customers, on: {id: customer}, fields: [{buyer: name}]}
    children:
      lines:
        on: {order_id: id}
        lookups:
          product: {table: products, on: {id: product}, fields: [{product_name: name}]}`

// shop has as many orders as the main table has rows, with linesEach lines each.
func (l *lab) shop(customers, linesEach int) *enginetest.DB {
	db := l.database(l.source)
	db.Exec(
		fmt.Sprintf("CREATE TABLE customers AS SELECT g AS id, 'customer ' || g AS name, '' AS phone FROM generate_series(1, %d) g", customers),
		"CREATE TABLE products AS SELECT g AS id, 'product ' || g AS name FROM generate_series(1, 10000) g",
		fmt.Sprintf("CREATE TABLE orders AS SELECT g AS id, g %% %d + 1 AS customer, now() AS placed, 0 AS n FROM generate_series(1, %d) g", customers, l.rows),
		fmt.Sprintf(`CREATE TABLE lines AS SELECT id AS order_id, line, (id * 7 + line) %% 10000 + 1 AS product, 1 AS quantity, 9.99 AS price
FROM orders, generate_series(1, %d) line ORDER BY 1, 2`, linesEach),
		"ALTER TABLE customers ADD PRIMARY KEY (id)", "ALTER TABLE products ADD PRIMARY KEY (id)",
		"ALTER TABLE orders ADD PRIMARY KEY (id)", "ALTER TABLE lines ADD PRIMARY KEY (order_id, line)",
		"CREATE INDEX ON orders (customer)", "CREATE INDEX ON lines (product)", "VACUUM (FREEZE, ANALYZE)")
	return db
}

func entity(l *lab) {
	m := l.mirror(l.shop(l.rows/10, 4), l.database(l.target), ordersEntity)
	m.time("sync")
	round := 0
	l.race("Orders with four lines and two lookups, 0.1% changed", func() time.Duration {
		// A third each through orders, lines and customers.
		round++
		m.from.Exec(fmt.Sprintf("UPDATE orders SET n = n + 1 WHERE id %% 3000 = %d", round),
			fmt.Sprintf("UPDATE lines SET quantity = quantity + 1 WHERE order_id %% 3000 = 1000 + %d AND line = 2", round),
			fmt.Sprintf("UPDATE customers SET name = name || '!' WHERE id %% 3000 = 2000 + %d", round))
		l.settle()
		return m.time("sync")
	}, contender{"reloading it", func() time.Duration {
		reload := l.mirror(m.from, l.database(l.target), ordersEntity)
		l.settle()
		took := reload.time("sync")
		for _, table := range []string{"orders", "orders_lines"} {
			digest := "SELECT count(*), sum(hash_record_extended(t, 0)) FROM " + table + " t"
			m.to.Holds(digest, reload.to.Rows(digest)...)
		}
		return took
	}})
	m.showPeak("That entity")
}
