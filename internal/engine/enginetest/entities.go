package enginetest

import "testing"

var entityCases = []Case{
	{"only changed records are sent", onlyChangedRecords},
	{"an unused column sends nothing", unusedColumn},
	{"links are inferred from foreign keys", inferredLinks},
	{"a required lookup decides the record", requiredLookup},
	{"grandchildren carry every key above them", grandchildren},
	{"a lookup that matches twice is named", repeatedLookup},
	{"a business key that repeats is named", repeatedKey},
	{"keyless tables are compared in full", keylessTable},
	{"keyless children follow their parent", keylessChild},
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

func unusedColumn(t *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Start(ShopOrders)
	f.Source.Exec("UPDATE customers SET phone = '1'", "UPDATE orders SET note = 'x'", "UPDATE customers SET name = name")
	Equal(t, "pending", f.Pending(), nil)
	f.Sync("orders incremental +0 ~0 -0 =0", "orders_items incremental +0 ~0 -0 =0")
	// The checkpoint has moved past those log rows, so losing them is no gap.
	f.PruneAll()
	f.Sync("orders incremental +0 ~0 -0 =0", "orders_items incremental +0 ~0 -0 =0")
}

func inferredLinks(_ *testing.T, f *Fixture) {
	f.Source.Exec(
		"CREATE TABLE staff (id int PRIMARY KEY, name varchar(9), boss int, FOREIGN KEY (boss) REFERENCES staff (id))",
		"INSERT INTO staff VALUES (1, 'chief', NULL)", "INSERT INTO staff VALUES (2, 'mate', 1)", "INSERT INTO staff VALUES (3, 'hand', 2)")
	f.Start(`
entities:
  crew:
    table: STAFF
    omit: [Boss]
    lookups: {boss: {table: staff, fields: [{boss_name: name}]}}
    children: {reports: {table: staff, fields: [name]}}`)
	f.Source.Exec("UPDATE staff SET name = 'bosun' WHERE id = 2")
	f.Sync("crew incremental +0 ~2 -0 =1", "crew_reports incremental +0 ~1 -0 =1")
	f.Target.Holds("SELECT * FROM crew", "1|chief|NULL", "2|bosun|chief", "3|hand|bosun")
	f.Target.Holds(`SELECT "_root_id", id, name FROM crew_reports`, "1|2|bosun", "2|3|hand")
}

func requiredLookup(_ *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Start(`
entities:
  known:
    table: orders
    fields: []
    lookups:
      buyer: {table: customers, on: {id: customer}, where: phone IS NULL, required: true}
    children:
      items: {table: items, on: {ord: id}, fields: []}`)
	f.Target.Holds("SELECT * FROM known", "1", "2", "3", "4")
	f.Source.Exec("UPDATE customers SET phone = '1' WHERE id = 1", "UPDATE orders SET customer = 2 WHERE id = 5")
	f.Sync("known incremental +1 ~0 -2 =0", "known_items incremental +0 ~0 -3 =0")
	f.Target.Holds("SELECT * FROM known_items", "3|30", "4|40")
}

func grandchildren(_ *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Start(`
entities:
  buyers:
    table: customers
    fields: [{code: id}]
    children:
      orders:
        on: {customer: id}
        fields: []
        children:
          items: {on: {ord: id}, fields: [quantity]}`)
	f.Source.Exec("UPDATE items SET ord = 3 WHERE id = 10", "DELETE FROM orders WHERE id = 2")
	f.Sync()
	f.Target.Holds(`SELECT "_root_code", "_orders_id", id, quantity FROM buyers_items`, "1|1|11|1", "2|3|10|2", "2|3|30|3", "2|4|40|1")
}

func repeatedLookup(_ *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Source.Exec("DELETE FROM items WHERE id = 11")
	f.Start(`
tables: [products]
entities:
  single:
    table: orders
    fields: []
    lookups: {item: {table: items, on: {ord: id}, fields: [quantity]}}`)
	f.Source.Exec("INSERT INTO items VALUES (21, 2, 1, 9)", "UPDATE products SET name = 'line' WHERE id = 1")
	_ = f.SyncFails(`lookup "item"`, `"items"`, "id=2")
	f.Same("SELECT * FROM products")

	f.Source.Exec("DELETE FROM items WHERE id = 20")
	f.Sync()
	f.Target.Holds("SELECT quantity FROM single WHERE id = 2", "9")
}

func repeatedKey(_ *testing.T, f *Fixture) {
	f.Source.Exec("CREATE TABLE codes (code varchar(5), n int)", "INSERT INTO codes VALUES ('a', 1), ('b', 2)")
	f.Start("tables: {codes: {key: code}}")
	f.Source.Exec("UPDATE codes SET code = 'c' WHERE n = 1")
	f.Sync("codes incremental +1 ~0 -1 =0")
	f.Source.Exec("INSERT INTO codes VALUES ('b', 3)")
	_ = f.SyncFails("more than one row", `code="b"`)
	f.Target.Holds("SELECT * FROM codes", "b|2", "c|1")
}

func keylessTable(_ *testing.T, f *Fixture) {
	f.Source.Exec("CREATE TABLE notes (n int, body varchar(9))", "INSERT INTO notes VALUES (1, 'a'), (1, 'a'), (2, NULL), (3, 'c')")
	f.Start("tables: [notes]")
	f.Warned("compared in full", "no usable key")
	f.Sync("notes resync +0 ~0 -0 =4")
	f.Source.Exec("INSERT INTO notes VALUES (1, 'a')", "UPDATE notes SET body = 'C' WHERE n = 3", "DELETE FROM notes WHERE n = 2")
	f.Sync("notes resync +2 ~0 -2 =2")
	f.Same("SELECT * FROM notes")
	f.Verified()
}

func keylessChild(_ *testing.T, f *Fixture) {
	Shop(f.Source)
	f.Source.Exec("CREATE TABLE tags (ord int, tag varchar(9))", "INSERT INTO tags VALUES (1, 'a'), (1, 'a'), (1, 'b'), (2, 'a'), (3, 'a')")
	f.Start("entities: {tagged: {table: orders, fields: [], children: {tags: {on: {ord: id}, fields: [tag]}}}}")
	f.Source.Exec("UPDATE tags SET ord = 2 WHERE tag = 'b'", "DELETE FROM orders WHERE id = 3")
	f.Sync("tagged incremental +0 ~0 -1 =2", "tagged_tags incremental +1 ~0 -2 =3")
	f.Target.Holds("SELECT * FROM tagged_tags", "1|a", "1|a", "2|a", "2|b")
	f.Verified()
}
