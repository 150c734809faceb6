package event_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

const (
	orders  = enginetest.ShopOrders
	plain   = "tables: [orders]"
	changed = "changed: {entity: orders, to: HOOK, attempts: 2}"
)

func TestEachRootChangeIsAnEvent(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(orders, changed)
		f.Source.Exec("INSERT INTO orders VALUES (6, 2, 'n', NULL)", "UPDATE orders SET note = 'unused'", "UPDATE orders SET zone = zone",
			"UPDATE orders SET customer = 1 WHERE id = 6", "UPDATE orders SET id = 7 WHERE id = 6",
			"UPDATE orders SET zone = 'n' WHERE id = 4", "DELETE FROM orders WHERE id = 4",
			"INSERT INTO orders VALUES (8, 1, 's', NULL)", "DELETE FROM orders WHERE id = 8", "UPDATE orders SET zone = NULL WHERE id = 1")
		enginetest.Equal(f.t, "pending", f.Pending(), []string{
			"insert id=6 (orders)", "update id=6 (orders)", "rename id=7 (orders)", "update id=4 (orders)", "delete id=4 (orders)"})
		events := f.sends("insert {id:6}", "update {id:6} [customer]", "rename {id:7} from {id:6} [id]", "update {id:4} [zone]", "delete {id:4}")
		f.record(events[0], "{id:6,zone:n}")
		f.record(events[2], "{id:7,zone:n,buyer:Quay,items:[]}")
		f.record(events[4], "{id:4,zone:n}")
		e := events[2]
		at, err := time.Parse(time.RFC3339, e.Time)
		if err != nil || time.Since(at).Abs() > time.Hour || e.SpecVersion != "1.0" || e.Type != "tidemark.changed.rename" || e.ID == events[1].ID {
			f.t.Fatalf("not the CloudEvent expected: %+v", e)
		}
		f.sends()
	})
}

func TestEventsOnOneTableAreIndependent(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(orders+"  light: {table: orders, fields: [note], view: \"WHERE(zone=FILTER(n))\"}",
			"left: {entity: orders, on: [update], include_previous: true, to: HOOK}",
			"noted: {entity: light, payload: orders, on: [update, delete], to: HOOK}")
		f.Source.Exec("UPDATE orders SET zone = 's' WHERE id = 3", "UPDATE orders SET note = 'x' WHERE id IN (2, 4)",
			"UPDATE orders SET id = 9 WHERE id = 5", "DELETE FROM orders WHERE id = 9")
		f.run(0, "sync", "noted")
		f.record(f.took("update {id:2} [note]", "delete {id:9}")[0], "{id:2,zone:n,buyer:Quay,items:[{id:20,twice:10,product:rope}]}")
		f.record(f.sends("update {id:3} [zone]")[0], "{id:3,zone:s,buyer:Pier,items:[{id:30,twice:6,product:oar}]}")
	})
}

func TestChangesBelowTheRoot(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(orders, changed)
		f.Source.Exec("UPDATE items SET ord = 2 WHERE id = 10", "DELETE FROM items WHERE id = 30", "UPDATE items SET quantity = 9 WHERE id IN (11, 40)",
			"UPDATE items SET quantity = 8 WHERE id = 11", "UPDATE customers SET phone = '1'",
			"INSERT INTO orders VALUES (6, NULL, 'n', NULL)", "INSERT INTO items VALUES (60, 6, 1, 1)")
		f.sends("insert {id:6} items{id:60}insert", "update {id:1} items{id:10}update items{id:11}update",
			"update {id:2} items{id:10}update", "update {id:3} items{id:30}delete")

		f.Source.Exec("UPDATE products SET name = 'pole' WHERE id = 2")
		f.record(f.sends("update {id:1} products{id:2}update")[0], "{id:1,zone:n,buyer:Quay,items:[{id:11,twice:16,product:pole}]}")

		// The lines belong to the record that has the key now.
		f.Source.Exec("UPDATE orders SET customer = 2 WHERE id = 5", "DELETE FROM orders WHERE id = 5",
			"INSERT INTO orders VALUES (5, 1, 'n', NULL)", "INSERT INTO items VALUES (50, 5, 1, 1)")
		f.sends("update {id:5} [customer]", "delete {id:5}", "insert {id:5} items{id:50}insert")
	})
}

func TestFiltersBelowTheRoot(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(`
entities:
  orders:
    table: orders
    lookups: {buyer: {table: customers, on: {id: customer}, where: name = 'Quay', required: true}}
    children: {items: {on: {ord: id}, where: product = 1}}`, changed)
		f.Source.Exec("UPDATE items SET quantity = 7 WHERE id IN (11, 40)", "UPDATE items SET product = 2 WHERE id = 20",
			"UPDATE orders SET note = 'x' WHERE id IN (1, 3, 5)", "DELETE FROM orders WHERE id IN (3, 5)")
		f.sends("update {id:1} [note]", "update {id:2} items{id:20}update")
		f.Source.Exec("DELETE FROM orders WHERE id = 1", "DELETE FROM customers WHERE id = 1")
		f.sends("delete {id:1}", "update {id:2} customers{id:1}delete")
	})
}

func TestChangedLines(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(`
entities:
  buyers:
    table: customers
    fields: []
    children:
      orders:
        on: {customer: id}
        fields: [zone]
        children:
          items: {on: {ord: id}, fields: [quantity]}`, "changed: {entity: buyers, lines: changed, to: HOOK}")
		f.says(0, "check", "lines: changed", "messages: each")
		f.Source.Exec("UPDATE items SET quantity = 3 WHERE id = 10", "INSERT INTO items VALUES (12, 1, 1, 1)", "UPDATE items SET quantity = 2 WHERE id = 12",
			"UPDATE items SET id = 31 WHERE id = 30", "DELETE FROM orders WHERE id = 4")
		events := f.sends("update {id:2} items{id:31}rename orders{id:4}delete", "update {id:1} items{id:10}update items{id:12}insert items{id:12}update")
		f.record(events[0], "{id:2,orders:[{_op:update,id:3,zone:n,items:[{_op:insert,id:31,quantity:3},{_op:delete,id:30,quantity:3}]},{_op:delete,id:4,zone:s}]}")
		f.record(events[1], "{id:1,orders:[{_op:update,id:1,zone:n,items:[{_op:update,id:10,quantity:3},{_op:insert,id:12,quantity:2}]}]}")
	})
}

func TestQueryRoot(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(`
entities:
  totals:
    query: select ord, count(*) as n from items group by ord
    key: [ord]
    watch: {items: {on: ord, fields: []}}`, "changed: {entity: totals, to: HOOK}")
		f.Source.Exec("UPDATE items SET ord = 1 WHERE id = 20")
		f.record(f.sends("delete {ord:2} items{id:20}update", "update {ord:1} items{id:20}update")[1], "{ord:1,n:3}")
	})
}

func TestEventsStartWhenEnabled(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(plain)
		f.Source.Exec("DELETE FROM orders WHERE id = 1")
		f.configure(plain, changed)
		f.says(2, "sync", "tidemark enable")
		f.Enable()
		f.Source.Exec("DELETE FROM orders WHERE id = 2")
		f.run(0, "sync", "--enable")
		f.took("delete {id:2}")

		f.run(0, "disable", "changed")
		f.Source.Exec("DELETE FROM orders WHERE id = 3")
		f.says(2, "sync", "tidemark enable")
		f.Enable()
		f.Source.Exec("DELETE FROM orders WHERE id = 4")
		f.sends("delete {id:4}")

		f.run(0, "disable", "--all")
		f.Enable()
		f.Source.Exec("DELETE FROM orders WHERE id = 5")
		f.sends("delete {id:5}")
	})
}

func TestEventsStartWhenTheScriptIsRunByHand(t *testing.T) {
	for name, before := range map[string]func(*fixture){"untracked": func(*fixture) {}, "tracked": func(f *fixture) { f.start(plain) }} {
		t.Run(name, func(t *testing.T) {
			eachSource(t, func(f *fixture) {
				before(f)
				f.Source.Exec("DELETE FROM orders WHERE id = 1")
				f.configure(orders, changed)
				f.runScript()
				f.Source.Exec("DELETE FROM orders WHERE id = 2", "DELETE FROM items WHERE id = 30")
				if status := f.run(0, "status"); strings.Contains(status, "gap") {
					f.t.Fatalf("status before the first run:\n%s", status)
				}
				f.Source.Exec("DELETE FROM orders WHERE id = 5")
				f.run(0, "sync", "--enable")
				f.took("delete {id:2}", "delete {id:5}", "update {id:3} items{id:30}delete")
			})
		})
	}
}

func TestGapStopsUntilSkipOrResend(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.start(orders, changed)
		gap := func(id string) {
			f.Source.Exec("DELETE FROM orders WHERE id = " + id)
			f.PruneAll()
			f.says(3, "sync --full", "pruned", "events skip changed", "events resend changed")
			f.run(3, "pending")
			f.took()
		}
		gap("1")
		f.run(0, "events", "skip", "changed")
		f.sends()
		gap("2")
		f.run(0, "events", "resend", "changed")
		f.record(f.sends("insert {id:3}", "insert {id:5}")[1], "{id:5,zone:n,buyer:null,items:[]}")

		enginetest.Must(f.t, os.RemoveAll(filepath.Join(filepath.Dir(f.Path), ".tidemark")))
		f.says(3, "sync", "the state database has no record")
	})
}

func TestAMovedConfigurationLosesNothing(t *testing.T) {
	f := newFixture(t, enginetest.SQLite)
	f.start(plain, changed)
	f.sends()
	f.Source.Exec("DELETE FROM orders WHERE id = 1")
	moved := filepath.Join(t.TempDir(), "moved")
	enginetest.Must(t, os.Rename(filepath.Dir(f.Path), moved))
	f.Path = filepath.Join(moved, filepath.Base(f.Path))
	f.Enable()
	f.sends("delete {id:1}")
}

func TestAnAddedColumnIsNoGap(t *testing.T) {
	f := newFixture(t, enginetest.SQLite)
	f.start("entities: {orders: {table: orders, fields: [zone]}}", changed)
	f.Source.Exec("UPDATE orders SET zone = 'w' WHERE id = 1")
	f.start("entities: {orders: {table: orders, fields: [zone, note]}}", changed)
	f.Source.Exec("UPDATE orders SET note = 'x' WHERE id = 1")
	f.sends("update {id:1} [zone]", "update {id:1} [note]")
}

func TestSlowTransactionIsNotMissed(t *testing.T) {
	for _, source := range sources[1:] {
		f := newFixture(t, source)
		f.start(plain, changed)
		slow := f.Source.Another()
		slow.Begin()
		slow.Exec("DELETE FROM orders WHERE id = 1")
		f.Source.Exec("DELETE FROM orders WHERE id = 2")
		f.sends("delete {id:2}")
		slow.Commit()
		f.sends("delete {id:1}")
	}
}

func TestReplaceSendsTheDelete(t *testing.T) {
	f := newFixture(t, enginetest.SQLite)
	f.Source.Exec("CREATE TABLE tag (id INTEGER PRIMARY KEY, code TEXT UNIQUE)", "INSERT INTO tag VALUES (1, 'a')")
	f.start("tables: [tag]", "changed: {entity: tag, to: HOOK}")
	f.Source.Exec("INSERT OR REPLACE INTO tag VALUES (2, 'a')", "INSERT OR IGNORE INTO tag VALUES (3, 'a')")
	f.record(f.sends("delete {id:1}", "insert {id:2}")[0], "{id:1,code:a}")

	f.Source.Exec("INSERT INTO tag VALUES (4, CAST(x'c328' AS TEXT))")
	f.says(1, "sync", `"tag"`, "id=4", `"code"`, "UTF-8")
}

func TestOddNamesAndXML(t *testing.T) {
	eachSource(t, func(f *fixture) {
		f.Source.Engine.SkipOnBabelfish(f.t, "lower-cases the names of columns")
		f.Source.Exec(`CREATE TABLE "Käufer $Log" ("No." int PRIMARY KEY, "50%?" varchar(9), op varchar(9), version int)`)
		f.start(`entities: {log: {table: "Käufer $Log", where: version = 3}}`, "changed: {entity: log, format: xml, messages: batch, to: HOOK}")
		f.Source.Exec(`INSERT INTO "Käufer $Log" VALUES (1, '<&>', NULL, 3), (2, '', 'z', 3), (3, '', '', 4)`, `UPDATE "Käufer $Log" SET op = 'y' WHERE "No." = 2`)
		f.run(0, "sync")
		var got []string
		for _, r := range f.drain() {
			var batch struct {
				Events []struct {
					Type string `xml:"NAVRecordChangeType,attr"`
					No   string `xml:"key>No."`
					Text string `xml:"record>_x0035_0_x0025__x003F_"`
				} `xml:"event"`
			}
			enginetest.Must(f.t, xml.Unmarshal(r.body, &batch))
			got = append(got, r.header.Get("NAVRecordChangeType"))
			for _, e := range batch.Events {
				got = append(got, strings.Join([]string{e.Type, e.No, e.Text}, "|"))
			}
		}
		enginetest.Equal(f.t, "messages", got, []string{"Insert", "Insert|1|<&>", "Insert|2|", "Modify", "Modify|2|"})
	})
}

func TestMistakesAreNamed(t *testing.T) {
	f := newFixture(t, enginetest.SQLite)
	f.Source.Exec("CREATE TABLE notes (body text)")
	for settings, want := range map[string]string{
		"entity: ordrs, to: HOOK":                              `"orders"`,
		"entity: notes, to: HOOK":                              "no usable key",
		"entity: orders, payload: notes, to: HOOK":             "same root table",
		"entity: orders, on: [upsert], to: HOOK":               "insert, update, delete, rename",
		"entity: orders, to: 'ftp://127.0.0.1/secret-path'":    "not the address of a sink",
		"entity: orders, to: 'nats://127.0.0.1/a.*'":           "wildcard",
		"entity: orders, to: 'kafka://127.0.0.1'":              "kafka://HOST/TOPIC",
		"entity: orders, to: HOOK, secret: secret-path":        "whsec_",
		"entity: orders, to: HOOK, secret: '${UNSET:-}'":       "whsec_",
		"entity: orders, to: 'file:out', secret: whsec_AAAA":   "webhooks only",
		"entity: orders, to: HOOK, attempts: 0":                "from 1 to 1000",
		`entity: orders, to: HOOK, headers: {A: "b\r\nC: d"}`:  "line break",
		"entity: orders, to: HOOK, headers: {Webhook-Id: one}": "sets the header",
	} {
		f.configure("tables: [orders, notes]", "changed: {"+settings+"}")
		f.says(2, "enable", "tidemark.yaml:", want)
	}
}
