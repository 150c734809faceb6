package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/engine"
)

func splitSpares(columns []engine.LogColumn) (essential, spares []engine.LogColumn) {
	return slices.DeleteFunc(slices.Clone(columns), func(c engine.LogColumn) bool { return c.Spare }),
		slices.DeleteFunc(slices.Clone(columns), func(c engine.LogColumn) bool { return !c.Spare })
}

// partial writes the branch for when a spare column no longer fits. It logs the
// write with NULL for that column, and an alarm that says so.
func (t trigger) partial(essential, spares []engine.LogColumn) string {
	if len(spares) == 0 {
		return ""
	}
	op := fmt.Sprintf("CASE TG_OP WHEN 'INSERT' THEN %d WHEN 'UPDATE' THEN %d ELSE %d END", engine.LogInsert, engine.LogUpdate, engine.LogDelete)
	fields := slices.Concat([]engine.Assignment{{Column: "op", To: op}}, audit,
		t.values("OLD", essential, engine.LogColumn.Old), t.values("NEW", essential, engine.LogColumn.New))
	var variables, reads strings.Builder
	for _, c := range spares {
		before, after := "kept_"+c.Old(), "kept_"+c.New()
		fmt.Fprintf(&variables, "      %s %s; %s %[2]s;\n", before, c.Stored, after)
		fmt.Fprintf(&reads, "      IF %s THEN\n        %s := OLD.%s; %s := NEW.%[3]s;\n      END IF;\n", t.guard([]engine.LogColumn{c}), before, t.Quote(c.Name), after)
		fields = append(fields, engine.Assignment{Column: c.Old(), To: before}, engine.Assignment{Column: c.New(), To: after})
	}
	return fmt.Sprintf(`  ELSIF TG_OP <> 'TRUNCATE' AND NOT %s THEN
    DECLARE
%s    BEGIN
%s      %s;
      INSERT INTO %s (%s)
      VALUES (%s);
    END;
`, t.guard(spares), &variables, &reads, t.alarm(engine.LogPartial), logName(t.log),
		engine.List(engine.Map(fields, func(f engine.Assignment) string { return f.Column })),
		engine.List(engine.Map(fields, func(f engine.Assignment) string { return f.To })))
}
