package bc

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/viewfilter"
)

// Field is a column under its Business Central number and name. Number is 0 if that is not known.
type Field struct {
	Number int
	Name   string
	Column change.Column
}

// Fields is a table's fields, in the order of its columns.
type Fields struct {
	List []Field
	// ByPosition is set when the numbers are only the columns' positions.
	ByPosition bool
	standard   []field
}

// FieldsOf numbers the columns of a table. number is the table's, or 0 to go by its name.
//
// Standard and system fields are recognised by name. A table that has nothing of
// Business Central about it has its columns numbered by position.
func FieldsOf(table change.Table, number int) Fields {
	standard, known := ByNumber(number)
	if !known {
		standard, _ = ByName(table.Name.Name)
	}
	fields := Fields{standard: slices.Concat(standard.fields, systemFields)}
	genuine := false
	for _, column := range table.Columns {
		f := Field{Name: column.Name, Column: column}
		name := viewfilter.Fold(column.Name)
		if name == "id" && column.Type.Kind == change.KindUUID {
			name = "systemid"
		}
		if at := slices.IndexFunc(fields.standard, func(s field) bool { return s.isNamed(name) }); at >= 0 {
			f.Number, f.Name = fields.standard[at].number, fields.standard[at].name
		}
		genuine = genuine || f.Number == FieldSystemID || f.Number == 1
		fields.List = append(fields.List, f)
	}
	fields.ByPosition = !genuine
	for i := range fields.List {
		if f := &fields.List[i]; !genuine && f.Number < FieldSystemID {
			f.Number, f.Name, fields.standard = i+1, f.Column.Name, systemFields
		}
	}
	return fields
}

func (f field) isNamed(folded string) bool {
	return folded == viewfilter.Fold(f.name) || f.property != "" && folded == viewfilter.Fold(f.property)
}

// Find implements [viewfilter.Fields].
func (f Fields) Find(ref viewfilter.Ref) (change.Column, error) {
	var columns []change.Column
	for _, candidate := range f.List {
		if ref.Number != 0 && candidate.Number == ref.Number {
			return candidate.Column, nil
		}
		columns = append(columns, candidate.Column)
	}
	column, err := viewfilter.ByName(columns)(ref)
	if err == nil {
		return column, nil
	}
	for _, candidate := range f.List {
		if viewfilter.Fold(candidate.Name) == viewfilter.Fold(ref.Name) {
			return candidate.Column, nil
		}
	}
	for _, s := range f.standard {
		if s.number == ref.Number || s.isNamed(viewfilter.Fold(ref.Name)) {
			return column, fmt.Errorf("the source does not expose field %d, %q", s.number, s.name)
		}
	}
	if ref.Number != 0 {
		err = fmt.Errorf("no field is known by the number %d here; write its name", ref.Number)
	}
	return column, err
}
