package postgres

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

var (
	//go:embed functions_cut.sql
	cutFunctionsSQL string
	//go:embed functions_changes.sql
	changesFunctionsSQL string
	//go:embed functions_slot.sql
	slotFunctionsSQL string
)

// functions holds the statements that create the source's SQL functions. Users call
// those made with OR REPLACE, on which their views may depend. The rest are helpers.
var functions = func() []string {
	var p postgres
	script := strings.NewReplacer(
		"{health}", strings.TrimSpace(healthSQL),
		"{unseen}", unseen("before", "after"),
		"{changes}", "TABLE (version bigint, creation_version bigint, op text, key jsonb, columns text[])",
		"{definer}", "SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off\n"+textSettings,
		"{restored}", p.Literal(restored),
		"{slot}", slotName,
		"{slots}", allSlots,
		"{publication}", publication,
		"{cutLock}", fmt.Sprint(int64(cutLock)),
		"{partial}", fmt.Sprint(engine.LogPartial),
		"{truncate}", fmt.Sprint(engine.LogTruncate),
		"{unreadable}", fmt.Sprint(engine.LogUnreadable),
	).Replace(cutFunctionsSQL + changesFunctionsSQL + slotFunctionsSQL)
	statements := strings.SplitAfter(strings.TrimSuffix(strings.TrimSpace(script), ";"), "\n$$;")
	return change.Map(statements, func(s string) string { return strings.TrimSuffix(strings.TrimSpace(s), ";") })
}()

// functionNames lists the functions whose statements start with create.
func functionNames(create string) string {
	pattern := regexp.MustCompile(`(?m)^` + create + ` (tidemark\.\w+)`)
	matches := pattern.FindAllStringSubmatch(strings.Join(functions, "\n"), -1)
	return engine.List(change.Map(matches, func(match []string) string { return match[1] }))
}

const selectFunctionsDigest = `SELECT obj_description(f.oid, 'pg_proc')
FROM pg_proc f JOIN pg_namespace n ON n.oid = f.pronamespace
WHERE n.nspname = 'tidemark' AND f.proname = 'current_version'`

// Extend implements [engine.Extender].
func (p postgres) Extend(ctx context.Context, conn engine.Conn) ([]string, error) {
	digest := "tidemark " + bodyDigest(strings.Join(functions, "\n"))
	installed, err := engine.Scalar(ctx, conn, selectFunctionsDigest)
	if err != nil || installed.Text() == digest {
		return nil, err
	}
	drop := []string{"DROP FUNCTION IF EXISTS " + functionNames("CREATE FUNCTION")}
	return slices.Concat(drop, functions, []string{
		"REVOKE ALL ON FUNCTION " + functionNames("CREATE FUNCTION") + " FROM PUBLIC",
		"GRANT EXECUTE ON FUNCTION " + functionNames("CREATE OR REPLACE FUNCTION") + " TO PUBLIC",
		"COMMENT ON FUNCTION tidemark.current_version IS " + p.Literal(digest),
	}), nil
}

func dropFunctions() string {
	return "DROP FUNCTION IF EXISTS " + functionNames("CREATE(?: OR REPLACE)? FUNCTION")
}
