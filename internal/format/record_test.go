package format_test

import (
	"context"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/format"
)

func named(names ...string) (columns []change.Column) {
	for _, name := range names {
		columns = append(columns, change.Column{Name: name})
	}
	return columns
}

func TestRowsNestUnderTheirParents(t *testing.T) {
	shape := &change.Shape{Parts: []change.Part{
		{Columns: named("No.", "a b"), Key: []int{0}},
		{Child: "lines", Columns: named("_root_No.", "n"), Key: []int{0, 1}, Inherited: 1},
		{Child: "tags", Parent: 1, Columns: named("_root_No.", "_lines_n", "tag"), Inherited: 2},
	}}
	layout, n := format.NewLayout(shape), change.Int
	var asJSON, asXML []byte
	a := format.NewAssembler(shape, func(_ context.Context, records []*format.Record, _ []change.Row) (err error) {
		for _, r := range records {
			if asJSON, err = layout.AppendJSON(asJSON, r); err == nil {
				asXML, err = layout.AppendXML(asXML, r)
			}
		}
		return err
	})
	for part, rows := range [][]change.Row{
		{{n(1), change.Text("<&\r")}, {n(2), {}}},
		{{n(1), n(7)}, {n(1), n(8)}},
		{{n(1), n(8), change.Text("\x00")}},
	} {
		if err := a.Write(t.Context(), part, rows); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.EndPage(t.Context()); err != nil {
		t.Fatal(err)
	}
	if want := `{"No.":1,"a b":"<&\r","lines":[{"n":7,"tags":[]},{"n":8,"tags":[{"tag":"\u0000"}]}]}{"No.":2,"a b":null,"lines":[]}`; string(asJSON) != want {
		t.Errorf("got  %s\nwant %s", asJSON, want)
	}
	if want := `<No.>1</No.><a_x0020_b>&lt;&amp;&#xD;</a_x0020_b><lines><n>7</n></lines><lines><n>8</n><tags><tag encoding="base64">AA==</tag></tags></lines>` +
		`<No.>2</No.><a_x0020_b xsi:nil="true"/>`; string(asXML) != want {
		t.Errorf("got  %s\nwant %s", asXML, want)
	}
}

func TestAnyNameIsAnXMLName(t *testing.T) {
	for r := rune(0); r < 0x10100; r++ {
		name := format.XMLName(strings.Repeat(string(r), 2))
		var element struct{ XMLName xml.Name }
		if err := xml.Unmarshal([]byte("<"+name+"/>"), &element); err != nil || element.XMLName.Local != name {
			t.Fatalf("%U as %s: %v", r, name, err)
		}
	}
	if format.XMLName("a b") == format.XMLName("a_x0020_b") {
		t.Error("two names have one spelling")
	}
}
