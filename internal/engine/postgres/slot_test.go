package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/capture"
	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/testserver"
)

func TestConformanceFromTheLog(t *testing.T) { enginetest.Run(t, enginetest.PostgresLog) }

func TestFieldCasesFromTheLog(t *testing.T) { enginetest.RunFieldCases(t, enginetest.PostgresLog) }

func logFixture(t *testing.T) *enginetest.Fixture {
	t.Helper()
	return enginetest.NewFixture(t, enginetest.PostgresLog, enginetest.SQLite)
}

// ownServer is [logFixture] on a server that the test may crash or set as it likes.
func ownServer(t *testing.T, settings ...string) (*enginetest.Fixture, *testserver.Server) {
	t.Helper()
	server, err := testserver.StartPostgres(append([]string{"fsync=off", "wal_level=logical", "autovacuum=off"}, settings...)...)
	testserver.Must(t, err)
	t.Cleanup(server.Stop)
	e := enginetest.PostgresLog
	e.NewDatabase = server.NewDatabase
	return enginetest.NewFixture(t, e, enginetest.SQLite), server
}

const (
	ownSlot   = " FROM pg_replication_slots WHERE database = current_database()"
	triggered = "SELECT DISTINCT tgrelid::regclass::text FROM pg_trigger WHERE NOT tgisinternal AND tgparentid = 0"
	leftovers = "SELECT slot_name::text" + ownSlot + " UNION ALL SELECT pubname FROM pg_publication WHERE pubname <> 'own'"
)

func TestGapsFromTheLog(t *testing.T) {
	causes := slices.DeleteFunc(slices.Clone(triggerGaps), func(c enginetest.GapCause) bool {
		return strings.Contains(c.Name, "trigger") || strings.Contains(c.Name, "function")
	})
	enginetest.RunCases(t, enginetest.PostgresLog, enginetest.SQLite, enginetest.GapCases(append(causes, []enginetest.GapCause{
		{Name: "a table taken out of the publication", Named: "publication", Lasting: true,
			Make: run("ALTER PUBLICATION _tidemark_capture DROP TABLE stock", unlogged)},
		{Name: "a table taken out and put back", Named: "for a time",
			Make: run("ALTER PUBLICATION _tidemark_capture DROP TABLE stock", unlogged, "ALTER PUBLICATION _tidemark_capture ADD TABLE stock")},
		{Name: "another replica identity", Named: "replica identity", Lasting: true, Make: run("ALTER TABLE stock REPLICA IDENTITY DEFAULT", unlogged)},
		{Name: "another replica identity for a time", Named: "replica identity",
			Make: run("ALTER TABLE stock REPLICA IDENTITY DEFAULT", unlogged, "ALTER TABLE stock REPLICA IDENTITY FULL")},
	}...)...))
}

func TestALostSlotIsAGapAndHeals(t *testing.T) {
	for name, statements := range map[string][]string{
		"dropped":  {unlogged, "SELECT pg_drop_replication_slot(slot_name)" + ownSlot},
		"consumed": {unlogged, "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn())" + ownSlot},
		"stuck": {"ALTER PUBLICATION _tidemark_capture RENAME TO other", unlogged,
			"ALTER PUBLICATION other RENAME TO _tidemark_capture"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := logFixture(t)
			enginetest.Stock(f)
			f.Source.Exec(statements...)
			healed(f, "replication slot was lost")
		})
	}
}

func healed(f *enginetest.Fixture, cause string) {
	f.T.Helper()
	f.Modes("stock resync", "calm resync")
	f.Warned(cause)
	f.Source.Exec("UPDATE stock SET n = 5 WHERE id = 2")
	f.Sync("stock incremental +0 ~1 -0 =0", "calm incremental +0 ~0 -0 =0")
	f.Same("SELECT * FROM stock")
}

func TestADroppedPublication(t *testing.T) {
	t.Parallel()
	f := logFixture(t)
	enginetest.Stock(f)
	f.Source.Exec("DROP PUBLICATION _tidemark_capture", unlogged)
	f.Modes("stock resync", "calm resync")
	f.Warned("publication", "tidemark enable")
	f.Source.Holds(leftovers)
	f.Enable()
	healed(f, "gap")
}

func TestSwitchingUnderLoad(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	enginetest.Stock(f)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var writers errgroup.Group
	for id := 1; id <= 2; id++ {
		writer := f.Source.Another()
		writers.Go(func() (err error) {
			for ctx.Err() == nil && err == nil {
				_, err = ask(writer, "UPDATE stock SET n = n + 1 WHERE id = %d RETURNING pg_sleep(0.002)", id)
			}
			return err
		})
	}
	for _, way := range []string{"log", "triggers", "log", "triggers"} {
		f.Configure("capture: " + way + "\ntables: [stock, calm]")
		f.Enable()
		f.Modes("stock incremental", "calm incremental")
		enginetest.Equal(t, "has triggers", len(f.Source.Rows(triggered)) > 0, way == "triggers")
	}
	stop()
	enginetest.Must(t, writers.Wait())
	f.Modes("stock incremental", "calm incremental")
	f.Same("SELECT * FROM stock")
	f.Source.Holds("SELECT count(*) FROM tidemark.log_1", f.Source.Rows("SELECT sum(n) FROM stock")...)
	f.Source.Holds("SELECT DISTINCT relreplident::text FROM pg_class WHERE relname IN ('stock', 'calm')", "d")
	f.Source.Holds(leftovers)
}

func TestASwitchHidesNoEarlierGap(t *testing.T) {
	t.Parallel()
	f := enginetest.NewFixture(t, enginetest.Postgres, enginetest.SQLite)
	enginetest.Stock(f)
	f.Source.Exec("ALTER TABLE stock DISABLE TRIGGER _tidemark_1", unlogged, "ALTER TABLE stock ENABLE ALWAYS TRIGGER _tidemark_1")
	f.Configure("capture: log\ntables: [stock, calm]")
	f.Enable()
	f.Modes("stock resync", "calm incremental")
}

func TestTheApplicationComesFirst(t *testing.T) {
	t.Parallel()
	f := logFixture(t)
	f.Source.Exec("CREATE TABLE plain (id int PRIMARY KEY)", "CREATE TABLE keyless (id int NOT NULL)",
		"CREATE TABLE indexed (id int NOT NULL UNIQUE)", "ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_id_key",
		"CREATE TABLE audited (id int PRIMARY KEY)", "CREATE TABLE computed (id int PRIMARY KEY, n int GENERATED ALWAYS AS (id) STORED)",
		"CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id)",
		"CREATE TABLE listed (id int PRIMARY KEY, n int)", "CREATE PUBLICATION own FOR TABLE listed (id), indexed")
	const identities = "SELECT relname, relreplident::text FROM pg_class WHERE relnamespace = 'public'::regnamespace"
	before := f.Source.Rows(identities)
	f.Start("tables: {plain: , keyless: {key: id}, indexed: , audited: {history: true}, computed: , parted: , listed: }")
	f.Source.Holds(triggered, "audited", "computed", "parted", "listed")
	f.Finds(`"audited" keeps its triggers`, "the user and the time", "generated columns", "new partition", "lists its columns",
		"publication own sends its whole old rows")

	f.Source.Exec("ALTER TABLE plain DROP CONSTRAINT plain_pkey", "CREATE TABLE rest PARTITION OF parted DEFAULT")
	for _, table := range []string{"plain", "keyless", "indexed", "audited", "computed", "parted", "listed"} {
		f.Source.Exec("INSERT INTO "+table+" VALUES (1), (2)", "UPDATE "+table+" SET id = 3 WHERE id = 2", "DELETE FROM "+table+" WHERE id = 1")
	}
	f.Source.Exec("ALTER TABLE plain ADD PRIMARY KEY (id)")
	f.Sync()
	f.Verified()

	f.Source.Exec("DROP TABLE rest")
	_, err := f.Project().Disable(t.Context(), capture.DisableOptions{All: true})
	enginetest.Must(t, err)
	f.Source.Holds(leftovers)
	f.Source.Holds(identities, before...)
}

func TestDisablingTheLastTableDropsTheSlot(t *testing.T) {
	t.Parallel()
	f := logFixture(t)
	enginetest.Stock(f)
	f.Disable("stock")
	f.Source.Holds("SELECT count(*)"+ownSlot, "1")
	f.Disable()
	f.Source.Holds(leftovers)
}

func TestAFailedEnableLeavesNoSlot(t *testing.T) {
	t.Parallel()
	f := logFixture(t)
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE SCHEMA tidemark")
	f.Configure("tables: [t]")
	_, err := f.Project().Enable(t.Context())
	enginetest.Mentions(t, err, "already exists")
	f.Source.Holds(leftovers)
}

func TestValuesFromTheLog(t *testing.T) {
	t.Parallel()
	f := logFixture(t)
	const large = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 500) g)"
	f.Source.Exec("CREATE TYPE mood AS ENUM ('ok', 'sad')", "CREATE DOMAIN code AS int",
		"CREATE TABLE t (s text, m mood, c code, b bytea, at timestamptz, body text, n numeric)",
		"INSERT INTO t VALUES ("+large+", 'ok', 1, '', now(), "+large+", 1.0)", `INSERT INTO t VALUES (E'\\N\t\n', 'ok', 1, '\x005c', now(), NULL, 1)`)
	f.Start("tables: {t: {key: [s, m, c, b, at], columns: true}}")
	f.Source.Holds(triggered)
	since := f.Version()
	f.Source.Exec("UPDATE t SET n = 1.00 WHERE body IS NOT NULL", "UPDATE t SET body = '' WHERE body IS NULL")
	changed := enginetest.JSONLines[struct{ Columns []string }](t, f.Command("changes", "t", "--since", fmt.Sprint(since), "--json"))
	enginetest.Equal(t, "columns", fmt.Sprint(changed), "[{[n]} {[body]}]")
	f.Source.Exec("UPDATE t SET m = 'sad'")
	f.Sync("t incremental +2 ~0 -2 =0")
	f.Verified()
}

func TestFunctionsSayWhyTheyCannotReadTheLog(t *testing.T) {
	t.Parallel()
	f := logFixture(t)
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE audited (id int PRIMARY KEY)")
	f.Start("tables: {t: , audited: {history: true}}")
	since := f.Version()
	f.Source.Exec("INSERT INTO t VALUES (1)", "INSERT INTO audited VALUES (1)")
	for _, call := range []string{"current_version()", "min_valid_version('t')", "changes('t', 1, 1)", "changes('audited', 1)"} {
		_, err := ask(f.Source, "SELECT tidemark.%s", call)
		enginetest.Mentions(t, err, "capture: log")
	}
	enginetest.Equal(t, "changes of a table with triggers", sameChanges(f, "audited", since, new(f.Version())), 1)
}

func TestScriptsAndTheLeastRights(t *testing.T) {
	t.Parallel()
	f := logFixture(t)
	owner, role := f.Source, testserver.Name()
	owner.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE ROLE "+role+" LOGIN")
	address, err := url.Parse(owner.Address)
	enginetest.Must(t, err)
	address.User = url.User(role)
	f.Source = enginetest.Connect(t, enginetest.Postgres, address.String())
	for i, way := range []string{"log", "triggers"} {
		f.Configure("capture: " + way + "\ntables: [t]")
		script, err := f.Project().EnableScript(t.Context(), "")
		enginetest.Must(t, err)
		if way == "log" {
			f.Warned("ALTER ROLE " + role + " REPLICATION")
			owner.Exec("ALTER ROLE " + role + " REPLICATION")
		}
		owner.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", 10+i))
		restore(t, script, owner.Address)
		f.Modes("t " + []string{"full", "incremental"}[i])
		owner.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", i))
		f.Sync("t incremental +1 ~0 -0 =0")
		f.Same("SELECT * FROM t")
	}
	owner.Holds("SELECT count(*)"+ownSlot, "0")
}

func TestCommitsOutOfStepWithTheLog(t *testing.T) {
	t.Parallel()
	f, server := ownServer(t, "wal_writer_delay=10s", "wal_writer_flush_after=1GB", "synchronous_standby_names=absent", "synchronous_commit=local")
	enginetest.Stock(f)

	t.Log("visible before it can be decoded")
	f.Source.Exec("SET synchronous_commit = off", "UPDATE stock SET n = 1 WHERE id = 1")
	f.Sync("stock incremental +0 ~1 -0 =0", "calm incremental +0 ~0 -0 =0")

	t.Log("decoded before it is visible")
	slow := f.Source.Another()
	slow.Exec("SET synchronous_commit = on")
	var waiting errgroup.Group
	waiting.Go(func() error {
		_, err := ask(slow, "UPDATE stock SET n = 2 WHERE id = 2")
		return err
	})
	const stuck = "wait_event = 'SyncRep'"
	awaitSession(f.Source, stuck)
	f.Sync("stock incremental +0 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
	f.Source.Holds("SELECT count(*) FROM tidemark.log_1", "2")
	f.Source.Exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE " + stuck)
	enginetest.Must(t, waiting.Wait())
	f.Sync("stock incremental +0 ~1 -0 =0", "calm incremental +0 ~0 -0 =0")

	t.Log("decoded again after a crash")
	f.Source.Exec("INSERT INTO stock SELECT g, 0 FROM generate_series(4, 5003) g")
	f.Sync("stock incremental +5000 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
	enginetest.Must(t, server.Crash())
	f.Source = f.Source.Another()
	f.Sync("stock incremental +0 ~0 -0 =0", "calm incremental +0 ~0 -0 =0")
	f.Source.Holds("SELECT count(*) FROM tidemark.log_1", "5002")
}

func TestWhatTheSlotHoldsBack(t *testing.T) {
	t.Parallel()
	f, server := ownServer(t, "max_slot_wal_keep_size=96MB")
	enginetest.Stock(f)
	elsewhere := enginetest.Connect(t, enginetest.Postgres, server.URL)
	write := func(segments int) {
		for range segments {
			elsewhere.Exec("SELECT pg_logical_emit_message(true, '', '')", "SELECT pg_switch_wal()")
		}
		elsewhere.Exec("CHECKPOINT")
	}
	risk := func() error {
		status, err := f.Project().Status(t.Context())
		enginetest.Must(t, err)
		return errors.New(health.LagOf(status, "", "").Risk)
	}

	t.Log("an idle database")
	write(2)
	write(2)
	f.Sync()
	f.Source.Holds("SELECT pg_current_wal_lsn() - restart_lsn < 1e6"+ownSlot, "1")
	enginetest.Equal(t, "risk", risk().Error(), "")

	t.Log("a transaction that stays open")
	open := f.Source.Another()
	open.Begin()
	open.Exec(unlogged)
	write(4)
	enginetest.Mentions(t, risk(), "holds back", "of the 101 MB")
	enginetest.Mentions(t, errors.New(string(f.Command("status", "--json"))), `"kind":"slot"`, `"limit_bytes":100663296`)

	t.Log("past the limit")
	write(5)
	open.Commit()
	f.Source.Holds("SELECT wal_status"+ownSlot, "lost")
	healed(f, "replication slot was lost")
}

func TestTheLogNeedsItsLevel(t *testing.T) {
	t.Parallel()
	f, _ := ownServer(t, "wal_level=replica")
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	f.Configure("tables: [t]")
	f.Finds("error: ", "wal_level = logical")
}

func TestCheckNamesSettingsThatNeedARestart(t *testing.T) {
	t.Parallel()
	f, _ := ownServer(t, "max_replication_slots=0", "old_snapshot_threshold=1h")
	f.Source.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	f.Configure("tables: [t]")
	f.Finds("error: ", "raise max_replication_slots", "old_snapshot_threshold is 1h")
}
