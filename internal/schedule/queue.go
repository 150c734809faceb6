package schedule

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/tidemark/tidemark/internal/engine"
	"github.com/tidemark/tidemark/internal/state"
)

const (
	// Each job has one turn at a time, so this only has to exceed the number of jobs.
	maxTurns = 1000
	// The run history is the record, so the queue forgets its jobs soon.
	keepTickets = 10 * time.Minute
	// A schema of its own keeps the queue apart from any other use of River.
	postgresSchema      = "tidemark_queue"
	postgresConnections = 4
	migrateTries        = 7
)

// quiet takes River's own complaints, which repeat what the scheduler says once.
var quiet = slog.New(slog.DiscardHandler)

type queue = *river.Client[*sql.Tx]

// turn is a job on the queue: an invitation to claim a slot.
type turn struct {
	Task     state.Task `json:"task"`
	Name     string     `json:"name"`
	Number   int64      `json:"number"`
	Failures int64      `json:"failures"`
	// From is a worker whose lease ran out, and Void is its job on the queue.
	From string `json:"from,omitempty"`
	Void int64  `json:"void,omitempty"`
}

func (turn) Kind() string { return "tidemark_turn" }

// queueName keeps configurations that share a state database apart.
func (s *Scheduler) queueName() string { return "tidemark_" + engine.Hash(s.ledger.Owner) }

// insertOptions make a turn unique only for a while, since a worker may die between taking and claiming it.
func (s *Scheduler) insertOptions() *river.InsertOpts {
	return &river.InsertOpts{Queue: s.queueName(), MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByArgs: true, ByQueue: true, ByPeriod: offerEvery}}
}

// void removes a dead worker's job, which River would keep for ever and refuses to delete. It is only litter.
func (s *Scheduler) void(ctx context.Context, ticket int64) {
	table := "river_job"
	if s.ledger.IsPostgres() {
		table = postgresSchema + "." + table
	}
	_, _ = s.ledger.DB.ExecContext(ctx, s.ledger.SQL("DELETE FROM "+table+" WHERE id = ?"), ticket)
}

// migrate tries more than once, since workers that start together take the same steps.
func migrate(ctx context.Context, db *sql.DB, driver riverdriver.Driver[*sql.Tx], schema string) error {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: schema, Logger: quiet})
	if err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() (*rivermigrate.MigrateResult, error) {
		var refusal error
		if schema != "" {
			// This needs the right to create even where an owner has made the schema, so it may fail harmlessly.
			_, refusal = db.ExecContext(ctx, "CREATE SCHEMA IF NOT EXISTS "+schema)
		}
		result, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		if err != nil {
			return nil, errors.Join(refusal, err)
		}
		return result, nil
	}, backoff.WithMaxTries(migrateTries))
	return err
}

func openQueue(ctx context.Context, s *Scheduler) (queue, error) {
	var driver riverdriver.Driver[*sql.Tx] = riversqlite.New(s.ledger.DB)
	schema, connections := "", 1
	if s.ledger.IsPostgres() {
		driver, schema, connections = riverdatabasesql.New(s.ledger.DB), postgresSchema, postgresConnections
	}
	s.ledger.DB.SetMaxOpenConns(connections)
	s.ledger.DB.SetMaxIdleConns(connections)
	if err := migrate(ctx, s.ledger.DB, driver, schema); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.work))
	return river.NewClient(driver, &river.Config{
		Schema: schema, Logger: quiet, Workers: workers,
		Queues: map[string]river.QueueConfig{s.queueName(): {MaxWorkers: maxTurns}},
		// Polling works through a pooler. A first load, like a continuous job, has no time limit.
		PollOnly: true, FetchPollInterval: tick, JobTimeout: -1,
		CompletedJobRetentionPeriod: keepTickets, DiscardedJobRetentionPeriod: keepTickets,
		ReindexerSchedule: river.NeverSchedule(),
	})
}
