// Package postgres is the PostgreSQL engine.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const (
	engineName     = "postgres"
	connectTimeout = 10 * time.Second
)

// postgres implements every part of the engine for one database.
type postgres struct {
	config *pgconn.Config
}

// New returns the database at a postgres:// URL.
func New(address string) (*engine.Database, error) {
	// The driver's own message repeats the URL, and cannot always find the
	// password in one that is malformed. An @ past the host is a password's.
	config, err := pgconn.ParseConfig(address)
	if parsed, urlErr := url.Parse(address); urlErr == nil && (strings.Contains(parsed.EscapedPath()+parsed.Fragment, "@") ||
		parsed.User == nil && parsed.Path == "" && strings.Contains(parsed.RawQuery, "@")) {
		err = errors.New("stray @")
	}
	if err != nil {
		return nil, change.Invalidf("not a valid PostgreSQL URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"percent-encode any of @ : / ? # %% in the password, and check its options and the files that they name")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "tidemark"
	}
	p := postgres{config}
	db := &engine.Database{Address: p.address(), User: config.User, Dialect: p, Capture: p, Loader: p}
	db.Connect = func(ctx context.Context) (engine.Conn, error) { return p.connect(ctx, db.LockWait) }
	return db, nil
}

func (p postgres) address() string {
	host := net.JoinHostPort(p.config.Host, strconv.Itoa(int(p.config.Port)))
	return fmt.Sprintf("postgres://%s@%s/%s", p.config.User, host, p.config.Database)
}

func (p postgres) connect(ctx context.Context, lockWait time.Duration) (engine.Conn, error) {
	pg, err := pgconn.ConnectConfig(ctx, p.config)
	if err == nil {
		plans := keptPlans{uses: map[string]int{}, names: map[string]string{}}
		return &conn{postgres: p, pg: pg, lockWait: lockWait, plans: plans}, nil
	}
	if _, refused := errors.AsType[*pgconn.PgError](err); refused || ctx.Err() != nil {
		return nil, classify(ctx, err)
	}
	// The driver reports each attempt, with and without TLS, on a line of its own.
	attempts := strings.Split(err.Error(), "\n")
	return nil, fmt.Errorf("%s; %w", strings.TrimSpace(attempts[len(attempts)-1]), change.ErrUnreachable)
}
