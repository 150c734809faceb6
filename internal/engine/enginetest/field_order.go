package enginetest

import "testing"

var orderCases = []Case{
	{"a primary key is updated twice, and used again", keyUpdated},
	{"unique values are swapped", uniqueSwap},
	{"a swap never cascades to the target's own rows", uniqueSwapWithChildren},
	{"a swap never cascades to a table that is new under a watch", uniqueSwapWithNewChildren},
	{"children and grandchildren move to other parents", childMoves},
	{"the root table is joined twice", rootJoinedTwice},
	{"rows leave a filter, or are deleted under it", rowLeavesFilter},
	{"rows of the target point at each other", foreignKeyCycle},
	{"foreign keys of the source cascade", cascades},
}

func keyUpdated(_ *testing.T, f *Fixture) {
	f.Source.Exec("CREATE TABLE sku (code varchar(5) PRIMARY KEY, n int)", "INSERT INTO sku VALUES ('a', 1)")
	f.Start("tables: [sku]")
	f.Source.Exec("UPDATE sku SET code = 'b'", "UPDATE sku SET code = 'c'", "INSERT INTO sku VALUES ('a', 2)")
	f.Sync("sku incremental +1 ~1 -0 =0")
	f.Target.Holds("SELECT * FROM sku", "a|2", "c|1")
}

func desks(f *Fixture) (swap func()) {
	const create = "CREATE TABLE desk (id int PRIMARY KEY, pos int UNIQUE)"
	f.Source.Exec(create, "INSERT INTO desk VALUES (1, 10), (2, 20)")
	f.Target.Exec(create)
	f.Pace = SmallSteps
	f.Pace.PageSize = 1
	f.Start("tables: [desk]")
	return func() {
		f.Source.Exec("UPDATE desk SET pos = -pos", "UPDATE desk SET pos = 30 + pos")
	}
}

func uniqueSwap(_ *testing.T, f *Fixture) {
	swap := desks(f)
	swap()
	f.Sync("desk incremental +0 ~2 -0 =0")
	f.Target.Holds("SELECT * FROM desk", "1|20", "2|10")
	swap()
	f.Resync()
	f.Target.Holds("SELECT * FROM desk", "1|10", "2|20")
}

func lamps(f *Fixture) {
	f.Target.Exec("CREATE TABLE lamp (id int PRIMARY KEY, desk int, FOREIGN KEY (desk) REFERENCES desk (id) ON DELETE CASCADE)",
		"INSERT INTO lamp VALUES (7, 1), (8, 2)")
}

func uniqueSwapWithChildren(_ *testing.T, f *Fixture) {
	swap := desks(f)
	lamps(f)
	if swap(); f.Target.Database.Traits().ForeignKeys {
		_ = f.SyncFails("cascade", "lamp")
		f.Target.Holds("SELECT * FROM desk", "1|10", "2|20")
	} else {
		f.Sync()
		f.Same("SELECT * FROM desk")
	}
	f.Target.Holds("SELECT * FROM lamp", "7|1", "8|2")
}

func uniqueSwapWithNewChildren(t *testing.T, f *Fixture) {
	swap := desks(f)
	f.Source.Exec("CREATE TABLE tick (id int PRIMARY KEY)", "INSERT INTO tick VALUES (1)")
	f.Configure("tables: [desk, tick]")
	f.Follow(t.Context(), func() {
		f.Source.Exec("INSERT INTO tick VALUES (2)")
	}, func() {
		lamps(f)
		f.Source.Begin()
		swap()
		f.Source.Exec("INSERT INTO tick VALUES (3)")
		f.Source.Commit()
	})
	f.Target.Holds("SELECT * FROM lamp", "7|1", "8|2")
}

func childMoves(t *testing.T, f *Fixture) {
	f.Source.Exec("CREATE TABLE cart (id int PRIMARY KEY)", "CREATE TABLE item (id int PRIMARY KEY, cart int)", "CREATE TABLE tag (id int PRIMARY KEY, item int)",
		"INSERT INTO cart VALUES (1), (2), (3), (4)", "INSERT INTO item VALUES (10, 1), (30, 3), (40, 4)", "INSERT INTO tag VALUES (100, 10), (300, 30)")
	f.Start(`entities:
  cart:
    table: cart
    children:
      item: {on: {cart: id}, fields: [], children: {tag: {on: {item: id}, fields: []}}}`)
	f.Source.Exec("UPDATE item SET cart = 2 WHERE id = 10", "DELETE FROM item WHERE id = 30")
	Equal(t, "pending", f.Pending(), []string{"upsert id=1 (item)", "upsert id=2 (item)", "upsert id=3 (item)"})
	f.Sync()
	f.Target.Holds("SELECT * FROM cart_item", "2|10", "4|40")
	f.Target.Holds("SELECT * FROM cart_tag", "2|10|100")

	// The grandchild's old parent moves too, so its own old link leads elsewhere.
	f.Source.Exec("UPDATE tag SET item = 40 WHERE id = 100", "UPDATE item SET cart = 1 WHERE id = 10")
	f.Sync()
	f.Target.Holds("SELECT * FROM cart_item", "1|10", "4|40")
	f.Target.Holds("SELECT * FROM cart_tag", "4|40|100")
}

func rootJoinedTwice(_ *testing.T, f *Fixture) {
	f.Source.Exec("CREATE TABLE crew (id int PRIMARY KEY, boss int, name varchar(9))", "INSERT INTO crew VALUES (1, NULL, 'a'), (2, 1, 'b'), (3, 2, 'c')")
	f.Start(`entities:
  crew:
    table: crew
    fields: [name]
    lookups: {chief: {table: crew, on: {id: boss}, fields: [{chief: name}]}}
    children: {hands: {table: crew, on: {boss: id}, fields: [name]}}`)
	f.Source.Exec("UPDATE crew SET name = 'z' WHERE id = 1", "UPDATE crew SET boss = 1 WHERE id = 3")
	f.Sync()
	f.Target.Holds("SELECT * FROM crew", "1|z|NULL", "2|b|z", "3|c|z")
	f.Target.Holds("SELECT * FROM crew_hands", "1|2|b", "1|3|c")
}

func rowLeavesFilter(t *testing.T, f *Fixture) {
	f.Source.Exec("CREATE TABLE lead1 (id int PRIMARY KEY, zone varchar(1), note varchar(9))",
		"INSERT INTO lead1 (id, zone) VALUES (1, 'n'), (2, 'n'), (3, 's'), (4, 'n')")
	f.Start("entities: {north: {table: lead1, omit: [note], where: zone = 'n'}}")
	f.Source.Exec("UPDATE lead1 SET zone = 's' WHERE id = 1", "DELETE FROM lead1 WHERE id = 2",
		"UPDATE lead1 SET zone = 'n' WHERE id = 3", "UPDATE lead1 SET zone = NULL WHERE id = 4")
	f.Sync("north incremental +1 ~0 -3 =0")
	f.Target.Holds("SELECT * FROM north", "3|n")
	f.Source.Exec("UPDATE lead1 SET note = 'x'")
	Equal(t, "pending after an update to an omitted column", f.Pending(), nil)
}

func foreignKeyCycle(_ *testing.T, f *Fixture) {
	const create = "CREATE TABLE node (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES node (id))"
	f.Source.Exec(create)
	f.Target.Exec(create)
	f.Pace = SmallSteps
	f.Pace.PageSize = 1
	f.Start("tables: [node]")
	f.Source.Exec("INSERT INTO node VALUES (9, NULL)", "INSERT INTO node VALUES (1, 9)", "UPDATE node SET up = 1 WHERE id = 9")
	f.Sync()
	f.Target.Holds("SELECT * FROM node", "1|9", "9|1")
	f.Source.Exec("UPDATE node SET up = NULL", "DELETE FROM node")
	f.Sync("node incremental +0 ~0 -2 =0")
}

func cascades(_ *testing.T, f *Fixture) {
	if f.Source.Engine.Name == SQLite.Name {
		f.Source.Exec("PRAGMA foreign_keys = ON")
	}
	f.Source.Exec("CREATE TABLE hd (id int PRIMARY KEY)",
		"CREATE TABLE ln (id int PRIMARY KEY, hd int, FOREIGN KEY (hd) REFERENCES hd (id) ON DELETE CASCADE ON UPDATE CASCADE)",
		"CREATE TABLE lot (id int PRIMARY KEY, ln int, FOREIGN KEY (ln) REFERENCES ln (id) ON DELETE SET NULL)",
		"INSERT INTO hd VALUES (1), (2)", "INSERT INTO ln VALUES (10, 1), (20, 2)", "INSERT INTO lot VALUES (100, 10), (200, 20)")
	f.Start("tables: [ln, lot]")
	f.Source.Exec("DELETE FROM hd WHERE id = 1", "UPDATE hd SET id = 3 WHERE id = 2")
	f.Sync()
	f.Target.Holds("SELECT * FROM ln", "20|3")
	f.Target.Holds("SELECT * FROM lot", "100|NULL", "200|20")
}
