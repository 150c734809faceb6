package postgres

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const selectSlotAdvice = `SELECT format('role %I may not use a replication slot; fix: ALTER ROLE %1$I REPLICATION', rolname)
FROM pg_roles r
WHERE rolname = current_user AND NOT rolsuper AND NOT rolreplication
  AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(r.oid, oid, 'USAGE'))
UNION ALL
SELECT 'max_slot_wal_keep_size is not set, so the replication slot can fill the disk while tidemark is not running; '
  'set it to what the disk can spare'
WHERE current_setting('max_slot_wal_keep_size') = '-1'
UNION ALL
SELECT format('table "%s" has REPLICA IDENTITY FULL under capture: log, so publication %I sends its whole old rows too', tablename, pubname)
FROM pg_publication_tables
WHERE pubname <> '` + publication + `' AND (schemaname, tablename) IN (SELECT * FROM unnest($1::name[], $2::name[]))`

// AdviseSlot implements [engine.SlotKeeper].
func (postgres) AdviseSlot(ctx context.Context, conn engine.Conn, logs []engine.Log) (warnings []string, err error) {
	var published []change.TableName
	for _, log := range logs {
		if isPublished(log) {
			published = append(published, log.Table)
		} else if log.FromWAL {
			reason, err := obstacle(ctx, conn, log, stampOf(log).layout)
			if err != nil {
				return nil, err
			}
			warnings = append(warnings, fmt.Sprintf("table %q keeps its triggers under `capture: log`: %s", log.Table.Name, reason))
		}
	}
	if published == nil {
		return warnings, nil
	}
	advice, err := engine.Texts(ctx, conn, selectSlotAdvice, nameArrays(published)...)
	return append(warnings, advice...), err
}

const selectHeld = `SELECT slot_name, coalesce(pg_current_wal_lsn() - restart_lsn, 0)::bigint,
  pg_size_bytes(current_setting('max_slot_wal_keep_size')), pg_size_bytes(current_setting('max_wal_size'))
FROM ` + allSlots + ` WHERE slot_name = ` + slotName

// Slot implements [engine.SlotKeeper].
func (postgres) Slot(ctx context.Context, conn engine.Conn) (*engine.Slot, error) {
	row, err := engine.First(ctx, conn, selectHeld)
	if row == nil {
		return nil, err
	}
	slot := &engine.Slot{Name: row[0].Text(), Held: row[1].Int(), Safe: 2 * row[3].Int()}
	if limit := row[2].Int(); limit >= 0 {
		slot.Limit = &limit
		slot.Safe = limit / 2
	}
	return slot, nil
}
