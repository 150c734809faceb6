package change_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/change"
)

func TestConvert(t *testing.T) {
	of := func(kind change.Kind, size, scale int) change.Type {
		return change.Type{Kind: kind, Size: size, Scale: scale}
	}
	decimal, loose, refused := of(change.KindDecimal, 0, 0), change.Type{Kind: change.KindAny, Loose: true}, change.Value{}
	for _, c := range []struct {
		value    change.Value
		from, to change.Type
		want     change.Value
	}{
		{change.Text("12.00"), decimal, of(change.KindInteger, 32, 0), change.Int(12)},
		{change.Text("12.01"), decimal, of(change.KindInteger, 32, 0), refused},
		{change.Text("012"), loose, of(change.KindInteger, 32, 0), refused},
		{change.Int(-32768), loose, of(change.KindInteger, 16, 0), change.Int(-32768)},
		{change.Int(32768), loose, of(change.KindInteger, 16, 0), refused},
		{change.Text("999.9900"), decimal, of(change.KindDecimal, 5, 2), change.Text("999.9900")},
		{change.Text("1000"), decimal, of(change.KindDecimal, 5, 2), refused},
		{change.Text("0.001"), decimal, of(change.KindDecimal, 5, 2), refused},
		{change.Text("1250"), decimal, of(change.KindDecimal, 2, -2), refused},
		{change.Float(1e-7), loose, decimal, change.Text("0.0000001")},
		{change.Text("0.10"), decimal, of(change.KindFloat, 64, 0), change.Float(0.1)},
		{change.Int(1<<53 + 1), loose, of(change.KindFloat, 64, 0), refused},
		{change.Float(0.1), loose, of(change.KindFloat, 32, 0), change.Float(0.1)},
		{change.Float(16777217), loose, of(change.KindFloat, 32, 0), refused},
		{change.Int(1), of(change.KindBool, 0, 0), of(change.KindText, 0, 0), change.Text("true")},
		{change.Text("éé"), loose, of(change.KindText, 2, 0), change.Text("éé")},
		{change.Text("\xc3("), loose, of(change.KindText, 0, 0), refused},
		{change.Text("2024-05-01T12:00Z"), loose, of(change.KindTimestamp, 0, 0), change.Text("2024-05-01 12:00:00")},
		{change.Text("2024-05-01 12:00:00+05:45"), loose, of(change.KindInstant, 0, 6), change.Text("2024-05-01 06:15:00+00:00")},
		{change.Text("2024-05-01 12:00:00"), of(change.KindTimestamp, 0, 0), of(change.KindInstant, 0, 6), refused},
		{change.Text("2024-05-01 00:00:00.000"), loose, of(change.KindDate, 0, 0), change.Text("2024-05-01")},
		{change.Text("12:00:00.0001"), loose, of(change.KindTime, 0, 3), refused},
	} {
		got, err := change.Convert(c.value, c.from, c.to)
		if (err != nil) != (c.want == refused) || err == nil && got != c.want {
			t.Errorf("%s to %+v: got %s, %v; want %s", c.value, c.to, got, err, c.want)
		}
	}
}

func TestRowEncodingIsFixed(t *testing.T) {
	row := change.Row{{}, change.Int(-1), change.Float(math.Inf(1)), change.Text("a"), change.Bytes("")}
	const stored = "\x00" + "\x01\xff\xff\xff\xff\xff\xff\xff\xff" + "\x02\x7f\xf0\x00\x00\x00\x00\x00\x00" +
		"\x03\x00\x00\x00\x00\x00\x00\x00\x01a" + "\x04\x00\x00\x00\x00\x00\x00\x00\x00"
	if decoded, whole := change.DecodeRow([]byte(stored)); string(row.Encode(nil)) != stored || !whole || !slices.Equal(decoded, row) {
		t.Errorf("encoded as %q, decoded as %v", row.Encode(nil), decoded)
	}
}

func FuzzDecodeRow(f *testing.F) {
	f.Add(change.Row{change.Int(1), change.Text("a")}.Encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if row, whole := change.DecodeRow(data); whole && !slices.Equal(row.Encode(nil), data) {
			t.Errorf("%q decoded as %v", data, row)
		}
	})
}

func TestIsIndexed(t *testing.T) {
	link := []string{"company", "customer"}
	for name, c := range map[string]struct {
		index change.Index
		want  bool
	}{
		"in another order":      {change.Index{Columns: []string{"customer", "company"}}, true},
		"with more after":       {change.Index{Columns: []string{"company", "customer", "day"}}, true},
		"unique in one of them": {change.Index{Columns: []string{"customer"}, Unique: true}, true},
		"only one of them":      {change.Index{Columns: []string{"company"}}, false},
		"with another between":  {change.Index{Columns: []string{"company", "id", "customer"}, Unique: true}, false},
	} {
		if got := (change.Table{Indexes: []change.Index{c.index}}).IsIndexed(link); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestMatch(t *testing.T) {
	names := []string{"id", "ID", "Käufer"}
	for typed, want := range map[string]int{"ID": 1, "\tka\u0308ufer": 2, "Id": -1, "Kaufer": -1} {
		if got, err := change.Match("column", typed, names); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v", typed, got, err)
		}
	}
}

func TestMentions(t *testing.T) {
	for _, c := range []struct {
		sql, name string
		want      bool
	}{
		{"t.PRICE*2", "price", true}, {"unit_price + prices", "price", false}, {"prices + price", "price", true},
		{`"a""b" > 0`, `a"b`, true}, {"[No.] = 1", "No.", true},
	} {
		if got := change.Mentions(c.sql, c.name); got != c.want {
			t.Errorf("%q in %q: got %t", c.name, c.sql, got)
		}
	}
}

func TestReplaceSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"at postgres://u:p@ss@host/db now":    "at postgres://u:*@host/db now",
		"postgres://host/db?password=pw&a=b":  "postgres://host/db?password=*&a=b",
		`Server=s;Pwd="a;b";Database=d`:       "Server=s;Pwd=*;Database=d",
		"postgres://user@host:5432/db failed": "postgres://user@host:5432/db failed",
	} {
		if got := change.ReplaceSecrets(text, "*"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
