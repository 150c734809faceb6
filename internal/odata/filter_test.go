package odata

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/change"
)

// everyKind returns a set with a column named after each kind, and a child.
func everyKind(key ...int) *Set {
	root := change.Part{Key: key}
	for _, kind := range []change.Kind{
		change.KindInteger, change.KindText, change.KindAny, change.KindBool, change.KindDecimal, change.KindFloat, change.KindBinary,
		change.KindDate, change.KindTime, change.KindTimestamp, change.KindInstant, change.KindUUID, change.KindJSON,
	} {
		root.Columns = append(root.Columns, change.Column{Name: string(kind), Type: change.Type{Kind: kind}})
	}
	child := change.Part{Child: "lines", Inherited: len(key), Columns: append(root.KeyColumns(), root.Columns[1])}
	return NewModel([]*change.Shape{{Entity: "t", Parts: []change.Part{root, child}}}).Sets[0]
}

func requireRefusal(t *testing.T, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Message == "" {
		t.Fatalf("%v is no refusal", err)
	}
}

// countValues fails on a predicate that no SQL could be written for.
func countValues(t *testing.T, set *Set, p change.Predicate) int {
	combines := slices.Contains([]change.Test{change.TestAnd, change.TestOr, change.TestNot}, p.Test)
	if p.Test == "" || combines != (len(p.Operands) > 0) || (combines || p.Test == change.TestNull) != (p.Values == nil) ||
		change.Row(p.Values).HasNull() || p.Column < 0 || p.Column >= len(set.Shape.Parts[0].Columns) {
		t.Fatalf("malformed: %+v", p)
	}
	count := len(p.Values)
	for _, operand := range p.Operands {
		count += countValues(t, set, operand)
	}
	return count
}

func FuzzParseFilter(f *testing.F) {
	for _, seed := range []string{
		"integer eq 1 or not (text ne 'a''b' and boolean)", "1e3 lt decimal", "any in (1,'a',null,binary'AA==',2.5)", "float ge -INF",
		"contains(text,'%') eq false", "timestamp gt 2024-05-01T12:00:00+02:00", "uuid eq a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
		"time le 12:00 and date ne 2024-05-01", "", "(", "text eq '", "contains(", "integer in (", "lines/any()", "1 eq", "\xff",
	} {
		f.Add(seed)
	}
	set := everyKind(0)
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := set.ParseFilter(text)
		if err != nil {
			requireRefusal(t, err)
		} else if countValues(t, set, *filter) > MaxFilterValues {
			t.Fatal("the filter has too many values")
		}
	})
}

func FuzzParseRequest(f *testing.F) {
	f.Add("t(integer=1,text='a')/lines", "$select=text")
	f.Add("t", "$expand=lines($select=*;$expand=*),*&$top=1&$count=true")
	f.Add("t/$count", "$filter=a%")
	f.Add("t", "$deltatoken=a.b.c")
	set := everyKind(0, 1)
	f.Fuzz(func(t *testing.T, path, query string) {
		r, err := ParseRequest("http://localhost/", path, query, http.Header{})
		if err != nil {
			requireRefusal(t, err)
			return
		}
		_, projectErr := set.Project(r)
		_, keyErr := set.ParseKey(r.Key)
		_, linkErr := r.State("secret")
		if requireRefusal(t, linkErr); projectErr != nil {
			requireRefusal(t, projectErr)
		}
		if keyErr != nil {
			requireRefusal(t, keyErr)
		}
	})
}

func TestAnIDReadsBackAsItsKey(t *testing.T) {
	set := everyKind(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	key := change.Row{
		change.Int(-1 << 63), change.Text("a'),b=%27 \"/é"), change.Text("7"), change.Int(1), change.Text("-0.5"), change.Float(1e-9),
		change.Bytes("\xfb\xff\x00\x01"), change.Text("2024-05-01"), change.Text("12:00:07"), change.Text("2024-05-01 12:00:00"),
		change.Text("2024-05-01 12:00:00+00:00"), change.Text("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
	}
	id, err := set.id(key)
	if err != nil {
		t.Fatal(err)
	}
	address, err := url.Parse(id)
	if err != nil {
		t.Fatal(err)
	}
	r, err := ParseRequest("", address.Path, address.RawQuery, nil)
	if err != nil {
		t.Fatal(err)
	}
	filter, err := set.ParseKey(r.Key)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range key {
		if got := filter.Operands[i].Values[0]; got != want {
			t.Errorf("%s: got %s, want %s", id, got, want)
		}
	}
}

func TestIdentifiers(t *testing.T) {
	long := strings.Repeat("é", maxName)
	names := []string{"Order Details", "sales.orders", "2024", "", "true", "名前", "a b", "a_b", "a.b", long + "1", long + "2"}
	want := []string{"Order_Details", "sales_orders", "_2024", "_", "_true", "名前", "a_b_c8687a", "a_b"}
	got := identifiers(names)
	if !slices.Equal(got[:len(want)], want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for i, name := range got {
		if identifier(name) != name || slices.Index(got, name) != i {
			t.Errorf("%q is invalid or taken", name)
		}
	}
	slices.Reverse(names)
	reversed := identifiers(names)
	if slices.Reverse(reversed); !slices.Equal(reversed, got) {
		t.Errorf("names depend on their order: %q", reversed)
	}
}
