package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// A published table has no triggers: its log is filled from a replication slot. A plan
// switches a table under its exclusive lock, so each transaction is logged in exactly one way.

const (
	publication = change.Prefix + "capture"
	// slotName is an expression. All the databases of a server share the names of slots.
	slotName = "(SELECT 'tidemark_' || datid FROM pg_stat_get_activity(pg_backend_pid()))::name"
	// allSlots is the function behind the view pg_replication_slots. Like slotName, it takes no lock on
	// pg_database: a VACUUM FULL would wait for that, and every new connection to the server behind it.
	allSlots = "pg_get_replication_slots()"
	// publishedDigest starts the digest of a published table's stamp.
	publishedDigest = "wal-"

	createSlot = "SELECT pg_create_logical_replication_slot(" + slotName + ", 'pgoutput')"
	dropSlot   = "SELECT pg_drop_replication_slot(slot_name) FROM " + allSlots + " WHERE slot_name = " + slotName
)

func isPublished(log engine.Log) bool { return strings.HasPrefix(stampOf(log).digest, publishedDigest) }

const selectObstacle = `SELECT CASE
  WHEN c.relkind = 'p' OR c.relispartition THEN 'a new partition could not be given a replica identity in time'
  WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
    THEN 'the write-ahead log is sent without generated columns'
  WHEN EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid = c.oid AND to_jsonb(r)->>'prattrs' IS NOT NULL)
    THEN 'another publication lists its columns, so REPLICA IDENTITY FULL would make its updates fail'
  WHEN getdatabaseencoding() <> 'UTF8' THEN 'one value that is not UTF-8 would stop the slot' END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relname = $2`

// obstacle says why the write-ahead log cannot fill a log, or is empty.
func obstacle(ctx context.Context, conn engine.Conn, log engine.Log, layout layout) (string, error) {
	switch {
	case log.Audit != 0:
		return "its history or events need the user and the time of each change", nil
	case layout.packed:
		return "its log is too wide", nil
	}
	reason, err := engine.Scalar(ctx, conn, selectObstacle, change.Text(log.Table.Schema), change.Text(log.Table.Name))
	return reason.Text(), err
}

// publish returns the statements and the stamp of a log that the slot fills.
func (t trigger) publish(previous *engine.Log) ([]string, string) {
	installed := stamp{oid: fmt.Sprint(t.oid), digest: publishedDigest + engine.Hash(t.layout.fields(t.log)...)}.String()
	publish := fmt.Sprintf("SELECT tidemark.publish(%d, %s)", t.log.ID, t.Literal(engine.QuoteTable(t, t.log.Table)))
	switch {
	case previous == nil:
		return []string{t.createLog(), publish}, installed
	case isPublished(*previous):
		return t.addFields(*previous), installed
	default:
		return t.switching(*previous, dropTriggers(t.log), publish), installed
	}
}

func unpublish(log engine.Log) string { return fmt.Sprintf("SELECT tidemark.unpublish(%d)", log.ID) }

// switching frames the statements that change how a log is filled, so that no cut sees a gap.
func (t trigger) switching(previous engine.Log, statements ...string) []string {
	handOver := func(done bool) string { return fmt.Sprintf("SELECT tidemark.hand_over(%d, %t)", t.log.ID, done) }
	lock := "LOCK TABLE " + engine.From(t, t.table) + " IN ACCESS EXCLUSIVE MODE"
	return slices.Concat([]string{lock, handOver(false)}, t.addFields(previous), statements, []string{handOver(true)})
}

// slotGrants returns what a role needs to fill the published logs, apart from REPLICATION.
func (p postgres) slotGrants(role string, logs []engine.Log) []string {
	published := slices.DeleteFunc(slices.Clone(logs), func(log engine.Log) bool { return !isPublished(log) })
	if len(published) == 0 {
		return nil
	}
	return []string{
		"GRANT UPDATE, DELETE ON tidemark.slot, tidemark.published TO " + p.Quote(role),
		fmt.Sprintf("GRANT INSERT ON tidemark.alarms, %s TO %s", engine.List(change.Map(published, logName)), p.Quote(role)),
	}
}
