package format_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/format"
)

var textEncodings = []format.Encoding{format.JSONLines{}, format.CSV{}, format.CSV{Spreadsheet: true}, format.XML{}}

func readBack(e format.Encoding, l *format.Layout, data []byte) (rows []change.Row, err error) {
	err = e.Decode(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), l, func(_ change.Op, r *format.Record) error {
		rows = append(rows, r.Row)
		return nil
	})
	return rows, err
}

// FuzzFiles checks what verify relies on: two texts never read back as one, and
// a damaged file gives an error or rows of the right width.
func FuzzFiles(f *testing.F) {
	f.Add("", " ", []byte("_op,_version,id,text\nupsert,1,1,\"a"))
	f.Add("=1", "'=1", []byte(`{"_op":"upsert","_version":1,"id":1,"text":{}}`))
	f.Add("a\r\n", "a\n", []byte(`<a><b _op="delete"><id>1</id></b></a>`))
	columns := []change.Column{{Name: "id", Type: change.Type{Kind: change.KindInteger}}, {Name: "text", Type: change.Type{Kind: change.KindText}}}
	layout := format.NewLayout(&change.Shape{Entity: "e", Parts: []change.Part{{Columns: columns, Key: []int{0}}}})
	f.Fuzz(func(t *testing.T, a, b string, damaged []byte) {
		for _, e := range textEncodings {
			rows, _ := readBack(e, layout, damaged)
			for _, row := range rows {
				if len(row) != len(columns) {
					t.Errorf("%s: %q gave the row %v", e.Extension(), damaged, row)
				}
			}
			var file bytes.Buffer
			encoder := e.NewEncoder(&file, layout, 1)
			add := func(v change.Value) bool {
				return encoder.Encode(change.OpUpsert, &format.Record{Row: change.Row{change.Int(1), v}}) == nil
			}
			if !add(change.Text(a)) || !add(change.Text(b)) || !add(change.Value{}) || encoder.Close() != nil {
				continue
			}
			rows, err := readBack(e, layout, file.Bytes())
			if err != nil || len(rows) != 3 || (rows[0][1] == rows[1][1]) != (a == b) || rows[0][1].IsNull() || !rows[2][1].IsNull() {
				t.Errorf("%s: %q and %q read back as %q: %v", e.Extension(), a, b, rows, err)
			}
		}
	})
}
