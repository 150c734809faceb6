package postgres

import (
	"context"
	_ "embed"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

//go:embed health.sql
var healthSQL string

// signature is what the catalog keeps of changes that fire no trigger.
type signature struct {
	// Home changes on a dump and restore, which gives transaction ids a new meaning.
	Home string `json:"home"`
	// File changes when the table is rewritten.
	File       int64          `json:"file"`
	Triggers   string         `json:"triggers"`
	Partitions string         `json:"partitions"`
	Columns    []signedColumn `json:"columns"`
	// Members holds a partitioned table and its partitions, by oid.
	Members map[string]member `json:"members"`
}

type member struct {
	// Version changes when it is attached, truncated or rewritten, or its triggers are altered.
	Version string `json:"version"`
	// Logged is set if every row that it has had passed the trigger: it was created as a partition, or is empty.
	Logged bool `json:"logged"`
}

// onlyGrew reports whether a partitioned table is as it was, but for new partitions that brought no rows.
func onlyGrew(was, is signature) bool {
	for oid, old := range was.Members {
		if is.Members[oid].Version != old.Version {
			return false
		}
	}
	for oid, now := range is.Members {
		if _, isOld := was.Members[oid]; !isOld && !now.Logged {
			return false
		}
	}
	return was.Members != nil
}

type signedColumn struct {
	Name   string `json:"name"`
	Number int    `json:"number"`
	Type   int64  `json:"type"`
	// Edited is the transaction that last altered the column in any way.
	Edited string `json:"edited"`
	// Labels are an enum's, oldest first. Renaming one changes values.
	Labels []string `json:"labels"`
	// Attributes are a composite type's. Adding or dropping one changes values.
	Attributes string `json:"attributes"`
}

const restored = "the table was rebuilt, or the database was restored from a dump or upgraded"

func (postgres) Inspect(ctx context.Context, reader engine.Conn, logs []engine.Log) ([]engine.Health, error) {
	args := append(nameArrays(change.Map(logs, func(log engine.Log) change.TableName { return log.Table })),
		array(change.Map(logs, func(log engine.Log) change.Value { return change.Int(int64(log.ID)) })))
	var rows []change.Row
	err := reader.(*conn).readCatalog(ctx, engine.Step{SQL: healthSQL, Args: args, Visit: engine.Collect(&rows)})
	healths := make([]engine.Health, len(rows))
	for i, row := range rows {
		table, body, triggers, enabled, log := row[0], row[1].Text(), row[2].Int(), row[3].Int() == 1, row[4]
		installed := stampOf(logs[i])
		healths[i] = engine.Health{LogGone: log.IsNull(), Signature: row[5].Text()}
		switch {
		case table.IsNull():
			healths[i].Broken = "the table was dropped or renamed"
		case table.String() != installed.oid:
			healths[i].Broken = restored + ", so its triggers are missing or no longer fit"
		case isPublished(logs[i]):
			if row[6].Int() != 1 {
				healths[i].Broken = "its replica identity is no longer FULL, or tidemark's publication no longer sends all its changes"
			}
		case triggers != 2:
			healths[i].Broken = "a trigger was dropped"
		case !enabled:
			healths[i].Broken = "a trigger was disabled, or is no longer ENABLE ALWAYS"
		case bodyDigest(body) != installed.digest:
			healths[i].Broken = "its trigger's function was altered"
		}
	}
	return healths, err
}

func (postgres) Drift(before, after string) ([]engine.Drift, error) {
	was, is, err := engine.DecodeSignatures[signature](before, after)
	switch {
	case err != nil:
		return nil, err
	case was.Home != is.Home:
		return []engine.Drift{{Cause: restored, Lasting: true}}, nil
	case onlyGrew(was, is):
	case was.Partitions != is.Partitions:
		return []engine.Drift{{Cause: "a partition was attached with rows, detached, dropped, truncated or rewritten, " +
			"or other tables inherit from it than before"}}, nil
	case was.Triggers != is.Triggers:
		return []engine.Drift{{Cause: "a trigger was disabled or replaced for a time, or the publication was"}}, nil
	}
	var drifts []engine.Drift
	for _, column := range was.Columns {
		at := slices.IndexFunc(is.Columns, func(c signedColumn) bool { return c.Name == column.Name })
		if at < 0 {
			drifts = append(drifts, engine.ColumnDropped(column.Name))
			continue
		}
		now := is.Columns[at]
		// VACUUM FULL rewrites without editing a column; ALTER … USING does both.
		converted := was.File != is.File && now.Edited != column.Edited
		relabelled := len(now.Labels) < len(column.Labels) || !slices.Equal(now.Labels[:len(column.Labels)], column.Labels)
		if now.Number != column.Number || now.Type != column.Type || converted || relabelled || now.Attributes != column.Attributes {
			drifts = append(drifts, engine.ColumnChanged(column.Name))
		}
	}
	return drifts, nil
}
