package feed

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/change"
)

func FuzzKeyPredicate(f *testing.F) {
	f.Add("it's, (a)=b", int64(-7))
	f.Add("", int64(0))
	columns := []change.Column{{Name: "No", Type: typeOf("Edm.String", false)}, {Name: "Line", Type: typeOf("Edm.Int64", false)}}
	f.Fuzz(func(t *testing.T, text string, n int64) {
		if !utf8.ValidString(text) {
			return
		}
		for width := 1; width <= 2; width++ {
			key := change.Row{change.Text(text), change.Int(n)}[:width]
			id := "https://host/Company('x')/Lines(" + keyPredicate(columns[:width], key) + ")"
			if got, err := parseID(id, columns[:width]); err != nil || !slices.Equal(got, key) {
				t.Errorf("%s: got %v, %v", id, got, err)
			}
		}
	})
}
