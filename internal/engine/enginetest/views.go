package enginetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/bc"
	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/viewfilter"
)

// viewFilters holds the engine's SQL and the test in Go to the same rows.
func viewFilters(t *testing.T, f *Fixture) {
	f.Source.Exec(`CREATE TABLE goods (id int PRIMARY KEY, "Search Name" varchar(20), price decimal(8,2), due date)`,
		`INSERT INTO goods VALUES (1, 'rope', 1.5, '2024-01-01'), (2, 'r_pe 50%', 10, '2024-01-31'), (3, NULL, NULL, NULL), (4, 'o''[r', 2, '2999-01-01')`)
	views := [][2]string{
		{"WHERE(Field1=1(..2|4))", "1 2 4"},
		{"WHERE(search_name=FILTER(@R?PE*),price=FILTER(>2))", "2"},
		{"WHERE(search_name=FILTER(r_*|*%))", "2"},
		{"WHERE(search_name=FILTER('o''[*'))", "4"},
		{"WHERE(search_name=FILTER(<>r*))", "3 4"},
		{"WHERE(search_name=CONST())", "3"},
		{"WHERE(price=FILTER(<>1.50&<>10))", "3 4"},
		{"WHERE(due=FILTER(2024-01-31..{today(+1Y)}))", "2"},
	}
	body := "entities:"
	for i, view := range views {
		body += fmt.Sprintf("\n  v%d: {table: goods, fields: [], view: %q}", i, view[0])
	}
	f.Start(body)
	catalog, err := f.Source.Database.Catalog(t.Context(), f.Source.Conn, nil)
	Must(t, err)
	table, err := catalog.Find("goods")
	Must(t, err)
	for i, view := range views {
		f.Target.Holds(fmt.Sprintf("SELECT id FROM v%d", i), strings.Fields(view[1])...)
		condition, err := viewfilter.Parse(view[0], bc.FieldsOf(table, 0).Find, time.Now())
		Must(t, err)
		var matched []string
		for _, row := range f.Source.Values("SELECT * FROM goods ORDER BY id") {
			if viewfilter.Matcher(condition)(func(column string) change.Value { return row[change.Matches(column, change.Names(table.Columns))[0]] }) {
				matched = append(matched, row[0].String())
			}
		}
		Equal(t, view[0], matched, strings.Fields(view[1]))
	}
	f.Source.Exec("UPDATE goods SET price = 10 WHERE id = 4")
	f.Sync()
	f.Target.Holds("SELECT id FROM v6", "3")
}
