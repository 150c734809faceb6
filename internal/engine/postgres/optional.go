package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/engine"
)

func splitOptional(columns []engine.LogColumn) (essential, optional []engine.LogColumn) {
	return slices.DeleteFunc(slices.Clone(columns), func(c engine.LogColumn) bool { return c.Optional }),
		slices.DeleteFunc(slices.Clone(columns), func(c engine.LogColumn) bool { return !c.Optional })
}

const partialBranch = `  ELSIF TG_OP <> 'TRUNCATE' AND NOT %s THEN
    DECLARE
%s    BEGIN
%s      %s;
      %s;
    END;
`

// partial writes the branch for when an optional column no longer fits. It logs the
// write with NULL for that column, and an alarm that says so.
func (t trigger) partial() string {
	_, optional := splitOptional(t.log.Valued())
	if len(optional) == 0 {
		return ""
	}
	plain, packed := t.layout.split(t.log.Valued())
	plain, _ = splitOptional(plain)
	packed, _ = splitOptional(packed)
	op := fmt.Sprintf("CASE TG_OP WHEN 'INSERT' THEN %d WHEN 'UPDATE' THEN %d ELSE %d END", engine.LogInsert, engine.LogUpdate, engine.LogDelete)
	fields := slices.Concat([]engine.Assignment{{Column: "op", To: op}}, audit, t.plainValues(oldSide, plain), t.plainValues(newSide, plain))

	var variables, reads strings.Builder
	declare := func(field, definition string) {
		fmt.Fprintf(&variables, "      kept_%s %s;\n", field, definition)
		fields = append(fields, engine.Assignment{Column: field, To: "kept_" + field})
	}
	if t.layout.packed {
		declare(oldValues, "text[] := "+t.packedValues(oldSide, packed))
		declare(newValues, "text[] := "+t.packedValues(newSide, packed))
	}
	for _, column := range optional {
		if !t.layout.packed {
			declare(column.Old(), column.Stored)
			declare(column.New(), column.Stored)
		}
		fmt.Fprintf(&reads, "      IF %s THEN\n        %s; %s;\n      END IF;\n",
			t.guard([]engine.LogColumn{column}), t.keep(oldSide, column), t.keep(newSide, column))
	}
	return fmt.Sprintf(partialBranch, t.guard(optional), &variables, &reads, t.alarm(engine.LogPartial), t.insert(fields))
}

// keep assigns an optional column's value to its variable.
func (t trigger) keep(s side, c engine.LogColumn) string {
	if t.layout.packed {
		return fmt.Sprintf("kept_%s[%d] := %s", s.array, c.Slot+1, t.text(s, c))
	}
	return fmt.Sprintf("kept_%s := %s.%s", s.field(c), s.record, t.Quote(c.Name))
}
