package enginetest

import "testing"

var entityCases = []Case{
	{"only changed records are sent", onlyChangedRecords},
}

// Shop creates customers, orders, lines and products, with a few rows.
func Shop(db *DB) {
	db.T.Helper()
	db.Exec(
		"CREATE TABLE customers (id int PRIMARY KEY, name varchar(20), phone varchar(20))",
		"CREATE TABLE products (id int PRIMARY KEY, name varchar(20))",
		"CREATE TABLE orders (id int PRIMARY KEY, customer int, zone varchar(5), note varchar(20))",
		"CREATE TABLE items (id int PRIMARY KEY, ord int, product int, quantity int)",
		"INSERT INTO customers VALUES (1, 'Quay', NULL), (2, 'Pier', NULL)",
		"INSERT INTO products VALUES (1, 'rope'), (2, 'oar')",
		"INSERT INTO orders VALUES (1, 1, 'n', NULL), (2, 1, 'n', NULL), (3, 2, 'n', NULL), (4, 2, 's', NULL), (5, NULL, 'n', NULL)",
		"INSERT INTO items VALUES (10, 1, 1, 2), (11, 1, 2, 1), (20, 2, 1, 5), (30, 3, 2, 3), (40, 4, 1, 1)")
}

// ShopOrders is an entity over all of [Shop]'s tables.
const ShopOrders = `
entities:
  orders:
    table: orders
    fields: [zone]
    where: zone = 'n'
    lookups:
      buyer: {table: customers, on: {id: customer}, fields: [{buyer: name}]}
    children:
      items:
        table: items
        on: {ord: id}
        fields: [{twice: {sql: quantity * 2}}]
        lookups:
          product: {table: products, on: {id: product}, fields: [{product: name}]}
`

func onlyChangedRecords(t *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Configure(ShopOrders)
	f.Enable()
	f.Sync("orders full +4 ~0 -0 =0", "orders_items full +4 ~0 -0 =0")
	f.Sync("orders incremental +0 ~0 -0 =0", "orders_items incremental +0 ~0 -0 =0")

	f.Source.Exec("UPDATE customers SET name = 'Dock' WHERE id = 2", "UPDATE items SET ord = 5 WHERE id = 11")
	Equal(t, "pending", f.Pending(), []string{"upsert id=1 (items)", "upsert id=3 (customers)", "delete id=4 (customers)", "upsert id=5 (items)"})
	f.Verified()
	f.Sync("orders incremental +0 ~1 -0 =2", "orders_items incremental +1 ~0 -1 =2")

	f.Source.Exec("UPDATE orders SET id = 6 WHERE id = 2", "UPDATE orders SET zone = NULL WHERE id = 1",
		"UPDATE orders SET zone = 'n' WHERE id = 4", "DELETE FROM items WHERE id = 30")
	f.Sync("orders incremental +2 ~0 -2 =1", "orders_items incremental +1 ~0 -3 =0")
	f.Target.Holds("SELECT * FROM orders", "3|n|Dock", "4|n|Dock", "5|n|NULL", "6|n|Quay")
	f.Target.Holds("SELECT * FROM orders_items", "4|40|2|rope", "5|11|2|oar")
	f.Verified()
	Equal(t, "resync", f.Resync(), []string{"orders resync +0 ~0 -0 =4", "orders_items resync +0 ~0 -0 =2"})
}
