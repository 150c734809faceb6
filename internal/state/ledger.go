package state

import (
	"context"
	"database/sql"
)

// LedgerSchema holds the tables of a [Ledger]. Times are microseconds since 1970.
var LedgerSchema = Schema{Name: "runs", Steps: []string{`
CREATE TABLE tidemark_runs (
  id         {serial},
  owner      TEXT   NOT NULL,
  task       TEXT   NOT NULL,
  name       TEXT   NOT NULL,
  started_us BIGINT NOT NULL,
  took_us    BIGINT NOT NULL,
  worker     TEXT   NOT NULL,
  inserted   BIGINT NOT NULL,
  updated    BIGINT NOT NULL,
  deleted    BIGINT NOT NULL,
  unchanged  BIGINT NOT NULL,
  gaps       BIGINT NOT NULL,
  error      TEXT   NOT NULL
);

CREATE INDEX tidemark_runs_of_job ON tidemark_runs (owner, task, name, id);

CREATE TABLE tidemark_slots (
  owner     TEXT   NOT NULL,
  task      TEXT   NOT NULL,
  name      TEXT   NOT NULL,
  known_us  BIGINT NOT NULL,
  turn      BIGINT NOT NULL DEFAULT 0,
  worker    TEXT   NOT NULL DEFAULT '',
  ticket    BIGINT NOT NULL DEFAULT 0,
  lease_us  BIGINT NOT NULL DEFAULT 0,
  began_us  BIGINT NOT NULL DEFAULT 0,
  ended_us  BIGINT NOT NULL DEFAULT 0,
  failures  BIGINT NOT NULL DEFAULT 0,
  requested BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (owner, task, name)
)`}}

// Ledger keeps one configuration's runs, and whose turn each job is. It is safe for concurrent use.
type Ledger struct {
	*Store
	Owner string
}

// alter reports whether a statement changed any row.
func (l Ledger) alter(ctx context.Context, statement string, args ...any) (bool, error) {
	result, err := l.DB.ExecContext(ctx, l.SQL(statement), args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func scanAll[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	rows, err := s.DB.QueryContext(ctx, s.SQL(statement), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}
