package file

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/format"
)

// sheet is what one folder holds of a stream: all of it, or in CSV one part.
type sheet struct {
	folder, extension string
	// part is the position, in the stream's shape, of the sheet's root.
	part   int
	shape  *change.Shape
	layout *format.Layout
}

// sheets divides a stream among folders, the root's first. Columns without a
// declared type take theirs from kinds.
func (t *Target) sheets(stream change.Stream, kinds [][]change.Kind) []sheet {
	shapes := []*change.Shape{withKinds(stream.Shape, kinds)}
	if _, flat := t.options.Encoding.(format.CSV); flat {
		shapes = nil
		for _, part := range stream.Parts {
			shapes = append(shapes, &change.Shape{Parts: []change.Part{{Columns: part.Columns, Key: part.Key}}})
		}
	}
	sheets := make([]sheet, len(shapes))
	for part, shape := range shapes {
		folder := folderName(t.table(stream, part))
		if stream.Only != "" {
			folder += "/" + folderName(stream.Only)
		}
		sheets[part] = sheet{folder, t.options.Encoding.Extension(), part, shape, format.NewLayout(shape)}
	}
	return sheets
}

// table is what reports call a part.
func (t *Target) table(stream change.Stream, part int) string {
	name := t.options.Into[stream.Entity].String()
	if part > 0 {
		name += "_" + stream.Parts[part].Child
	}
	return name
}

// name returns the path of one of the sheet's files. Names sort as their numbers do.
func (s sheet) name(number int64) string {
	return fmt.Sprintf("%s/%010d.%s", s.folder, number, s.extension)
}

var fileName = regexp.MustCompile(`^\d{10}\.(jsonl|csv|xml|parquet)$`)

// numberOf returns 0 for a file that is not an export's.
func numberOf(name string) int64 {
	if !fileName.MatchString(name) {
		return 0
	}
	number, _ := strconv.ParseInt(name[:10], 10, 64)
	return number
}

// unportable matches what some file system refuses, alters or reserves, and the manifest's name.
var unportable = regexp.MustCompile(`(?i)[\x00-\x1f"%*/:<>?\\|]|^\.|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|^manifest\.json$`)

// folderName makes any name that of one folder, by percent-encoding.
func folderName(name string) string {
	return unportable.ReplaceAllStringFunc(name, func(match string) string {
		return fmt.Sprintf("%%%02X%s", match[0], strings.ReplaceAll(match[1:], ".", "%2E"))
	})
}

func kindsOf(shape *change.Shape) [][]change.Kind {
	kinds := make([][]change.Kind, len(shape.Parts))
	for i, part := range shape.Parts {
		for _, column := range part.Columns {
			kinds[i] = append(kinds[i], column.Type.Kind)
		}
	}
	return kinds
}

// withKinds allows for kinds from before the entity was changed, which `verify` may meet.
func withKinds(shape *change.Shape, kinds [][]change.Kind) *change.Shape {
	typed := *shape
	typed.Parts = slices.Clone(shape.Parts)
	for i := range min(len(kinds), len(typed.Parts)) {
		columns := slices.Clone(typed.Parts[i].Columns)
		for j := range min(len(kinds[i]), len(columns)) {
			if columns[j].Type.Kind == change.KindAny {
				columns[j].Type.Kind = kinds[i][j]
			}
		}
		typed.Parts[i].Columns = columns
	}
	return &typed
}
