package capture_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/capture"
	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/source/sourcetest"
)

func describe(steps []capture.Step, err error) []string {
	if err != nil {
		return []string{err.Error()}
	}
	return change.Map(steps, func(s capture.Step) string { return fmt.Sprint(s.Table, " ", s.Action, " ", s.NeededBy) })
}

func cut(t *testing.T, admin capture.Admin) change.Version {
	t.Helper()
	version, err := admin.Cut(t.Context())
	sourcetest.Must(t, err)
	return version
}

// resume returns why a reader of some of the orders' values cannot go on from a version, or nil.
func resume(t *testing.T, admin capture.Admin, from change.Version, values ...string) error {
	t.Helper()
	snapshot, err := admin.Open(t.Context())
	sourcetest.Must(t, err)
	defer snapshot.Close()
	orders, _ := admin.Catalog.Table(change.TableName{Name: "orders"})
	use := capture.Use{Table: orders, Label: "orders", Values: values}
	_, err = snapshot.Resume(t.Context(), []capture.Use{use}, change.Checkpoint{Version: from})
	return err
}

func wantGap(t *testing.T, err error, cause string) {
	t.Helper()
	if gap, isGap := errors.AsType[*change.Gap](err); !isGap || !strings.Contains(gap.Cause, cause) {
		t.Errorf("got %v, want a gap because %s", err, cause)
	}
}

func TestTrackingIsTheUnionOfAllNeeds(t *testing.T) {
	ctx, shop := t.Context(), sourcetest.NewShop(t)
	a, b := shop.Configure("a", "tables: [customers, orders]"), shop.Configure("b", "entities: {sales: {table: orders}}")
	sourcetest.Want(t, describe(a.Enable(ctx)), "customers enabled [customers]", "orders enabled [orders]")
	sourcetest.Want(t, describe(a.Enable(ctx)), "customers unchanged [customers]", "orders unchanged [orders]")
	sourcetest.Want(t, describe(b.Enable(ctx)), "orders updated [orders sales]")
	sourcetest.Want(t, describe(a.Disable(ctx, capture.DisableOptions{})), "customers removed []", "orders updated [sales]")
	sourcetest.Want(t, describe(a.Disable(ctx, capture.DisableOptions{All: true})), "orders removed []")

	left, err := engine.Texts(ctx, shop.Conn, "SELECT name FROM sqlite_schema WHERE name GLOB '_tidemark*'")
	sourcetest.Must(t, err)
	sourcetest.Want(t, left)
}

func TestDisablingATableEndsItsHistoryButDisablingAnExportDoesNot(t *testing.T) {
	admin := sourcetest.NewShop(t).Track("a", "tables: {orders: {history: true}, customers: {history: true}}")
	export := capture.DisableOptions{Names: []string{"copy"}, OnlyOf: map[string][]string{"copy": {"orders"}}}
	sourcetest.Want(t, describe(admin.Disable(t.Context(), export)), "orders updated [history of orders]")
	table := capture.DisableOptions{Names: []string{"Customers"}}
	sourcetest.Want(t, describe(admin.Disable(t.Context(), table)), "customers removed []")
}

func TestAScriptChangesNothing(t *testing.T) {
	admin := sourcetest.NewShop(t).Configure("a", "tables: [orders]")
	script, err := admin.EnableScript(t.Context(), "")
	sourcetest.Must(t, err)
	if !strings.Contains(script, "CREATE TRIGGER") {
		t.Errorf("the script installs no trigger:\n%s", script)
	}
	if err := admin.RequireEnabled(t.Context()); !errors.Is(err, source.ErrNotEnabled) {
		t.Errorf("got %v, want ErrNotEnabled", err)
	}
}

func TestCheckIsReadyOnlyWhenEveryNeedIsMet(t *testing.T) {
	shop := sourcetest.NewShop(t)
	check := func(configuration string, wantReady bool, finding string) {
		t.Helper()
		findings, ready, err := shop.Configure("a", configuration).Check(t.Context())
		sourcetest.Must(t, err)
		if ready != wantReady || !strings.Contains(fmt.Sprint(findings), finding) {
			t.Errorf("%s: ready is %t, with %v", configuration, ready, findings)
		}
	}
	check("tables: [orders]", false, "tracking is not enabled yet")
	shop.Track("a", "tables: [orders]")
	check("tables: [orders]", true, "")
	check("tables: [orders, lines]", false, `table "lines": it is not tracked`)
}

func TestOnlyAChangeToATrackedTableMakesAVersion(t *testing.T) {
	shop := sourcetest.NewShop(t)
	admin := shop.Track("a", "tables: [orders]")
	first := cut(t, admin)
	shop.Exec("UPDATE customers SET phone = '1'")
	if version := cut(t, admin); version != first {
		t.Errorf("after a write to another table: got version %d, want %d", version, first)
	}
	shop.Exec("UPDATE orders SET note = 'a'", "UPDATE orders SET note = 'b'")
	if version := cut(t, admin); version != first+1 {
		t.Errorf("after two writes: got version %d, want %d", version, first+1)
	}
}

func TestASteadyStreamCostsOneIdleSnapshotWhenItEnds(t *testing.T) {
	shop := sourcetest.NewShop(t)
	admin := shop.Track("a", "tables: [orders]")
	var answers []string
	ask := func() {
		changed, err := admin.MayHaveChanges(t.Context())
		sourcetest.Must(t, err)
		answers = append(answers, fmt.Sprint(changed))
	}
	write := func(times int) (last change.Version) {
		for range times {
			shop.Exec("UPDATE orders SET note = coalesce(note, '') || 'a'")
			ask()
			last = cut(t, admin)
		}
		sourcetest.Want(t, slices.Compact(answers), "true")
		answers = nil
		return last
	}
	cut(t, admin)
	write(1)
	ask()
	sourcetest.Want(t, answers, "false")

	answers = nil
	last := write(5)
	ask()
	if version := cut(t, admin); version != last {
		t.Errorf("the idle snapshot made version %d", version)
	}
	ask()
	sourcetest.Want(t, answers, "true", "false")

	// A job that fails before its snapshot must not be woken again and again.
	answers = nil
	write(5)
	ask()
	ask()
	sourcetest.Want(t, answers, "true", "false")
}

func TestALogThatGainsAColumnLeavesItsReadersNoGap(t *testing.T) {
	shop := sourcetest.NewShop(t)
	admin := shop.Track("a", "tables: [orders]")
	before := cut(t, admin)
	shop.Track("b", "entities: {buyers: {table: customers, children: {orders: }}}")
	sourcetest.Must(t, resume(t, admin, before, "id"))
	wantGap(t, resume(t, admin, before, "customer"), `column "customer" was not yet being logged`)
	sourcetest.Must(t, resume(t, admin, cut(t, admin), "customer"))
}

func TestPruningKeepsTheLongestRetentionAndLeavesAGap(t *testing.T) {
	shop := sourcetest.NewShop(t)
	shop.Track("patient", "retention: 1d\ntables: [orders]")
	admin := shop.Track("hasty", "retention: 0s\ntables: [orders]")
	before := cut(t, admin)
	shop.Exec("UPDATE orders SET note = 'a'")
	prune := func(age *time.Duration) []string {
		pruned, err := admin.Prune(t.Context(), age)
		sourcetest.Must(t, err)
		return change.Map(pruned, func(p capture.Pruned) string { return fmt.Sprint(p.Table, " ", p.Rows) })
	}
	sourcetest.Want(t, prune(nil))
	sourcetest.Must(t, resume(t, admin, before, "id"))
	sourcetest.Want(t, prune(new(time.Duration(0))), "orders 4")
	wantGap(t, resume(t, admin, before, "id"), "were pruned")
	sourcetest.Must(t, resume(t, admin, cut(t, admin), "id"))
}

func TestStatusCountsWhatAReaderHasNotRead(t *testing.T) {
	shop := sourcetest.NewShop(t)
	admin := shop.Track("a", "tables: [orders]\nexports: {copy: {to: 'sqlite:copy.db'}}")
	position := source.Position{Owner: "a", Name: "copy", Entity: "orders", Version: cut(t, admin)}
	removed := source.Position{Owner: "a", Name: "removed", Entity: "orders", Version: position.Version}
	sourcetest.Must(t, admin.Note(t.Context(), []source.Position{position, removed}))
	shop.Exec("UPDATE orders SET note = 'a' WHERE id < 3")
	status, err := admin.Status(t.Context(), false)
	sourcetest.Must(t, err)
	lags := change.Map(status.Readers, func(r capture.ReaderStatus) string { return fmt.Sprint(r.Name, " ", r.LagChanges) })
	sourcetest.Want(t, lags, "copy 2")
}
