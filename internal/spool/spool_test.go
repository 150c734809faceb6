package spool

import (
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/change"
)

func TestRowsKeepTheirOrderAtAnySize(t *testing.T) {
	for _, count := range []int64{0, 1, small / 4, inMemory / 4} {
		var rows Rows
		var want, got []int64
		for n := range count {
			want = append(want, n)
			if err := rows.Add(change.Row{change.Int(n)}); err != nil {
				t.Fatal(err)
			}
		}
		err := rows.Each(func(row change.Row) error {
			got = append(got, row[0].Int())
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("of %d rows, got %d or another order: %v", count, len(got), err)
		}
		rows.Close()
	}
}
