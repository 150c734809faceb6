package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Lock is a transaction's: behind a pooler, a session's would outlive a killed run.
func (p postgres) Lock(ctx context.Context, name string) (func(), error) {
	key := fnv.New64a()
	key.Write([]byte("tidemark " + name))
	connect := func(ctx context.Context) (engine.Conn, error) { return p.connect(ctx, engine.LockWait) }
	return engine.LockByTransaction(ctx, connect, func(conn engine.Conn) (bool, error) { return tryLock(ctx, conn, int64(key.Sum64()>>1)) })
}

// CreateSchema looks first: IF NOT EXISTS needs the right to create even when it exists.
func (p postgres) CreateSchema(ctx context.Context, conn engine.Conn, name string) ([]string, error) {
	found, err := engine.First(ctx, conn, "SELECT 1 FROM pg_namespace WHERE nspname = $1", change.Text(name))
	if err != nil || found != nil {
		return nil, err
	}
	return []string{"CREATE SCHEMA " + p.Quote(name)}, nil
}

func (p postgres) AddColumn(table change.TableName, column change.Column) string {
	return fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", engine.QuoteTable(p, table), p.Quote(column.Name), column.Type.Native)
}

func (p postgres) Widen(table change.Table, column string, to change.Type) []string {
	return []string{fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %[2]s::%[3]s",
		engine.QuoteTable(p, table.Name), p.Quote(column), to.Native)}
}

func (p postgres) DropKey(table change.TableName, key change.Index) string {
	return fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s", engine.QuoteTable(p, table), p.Quote(key.Name))
}

const selectMissingRights = `SELECT format('role %I lacks %s on table %s', current_user, needed, c.oid::regclass)
FROM unnest($1::name[], $2::name[]) t (schema, name)
JOIN pg_namespace n ON n.nspname = t.schema JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.name,
unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) needed
WHERE NOT has_table_privilege(c.oid, needed)
UNION
SELECT format('role %I may not create tables in schema %I', current_user, t.schema)
FROM unnest($1::name[], $2::name[]) t (schema, name) LEFT JOIN pg_namespace n ON n.nspname = t.schema
WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.relnamespace = n.oid AND c.relname = t.name)
  AND NOT coalesce(has_schema_privilege(n.oid, 'CREATE'), has_database_privilege(current_database(), 'CREATE'))
UNION
SELECT format('role %I may not create temporary tables', current_user) WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')
ORDER BY 1`

func (postgres) MissingRights(ctx context.Context, conn engine.Conn, tables []change.TableName) ([]string, error) {
	return engine.Texts(ctx, conn, selectMissingRights, nameArrays(tables)...)
}

func (p postgres) TargetGrants(role string, tables []change.TableName) []string {
	grants := p.grant(role, "SELECT, INSERT, UPDATE, DELETE", tables)
	if p.config.Database != "" {
		grants = append(grants, fmt.Sprintf("GRANT TEMPORARY ON DATABASE %s TO %s", p.Quote(p.config.Database), p.Quote(role)))
	}
	return grants
}

func (postgres) Stage(ctx context.Context, conn engine.Conn, name, list, from string, _ []change.Column) (string, error) {
	_, err := conn.Exec(ctx, fmt.Sprintf("CREATE TEMP TABLE %s AS SELECT %s FROM %s WITH NO DATA", name, list, from))
	return "pg_temp." + name, err
}

func (postgres) Unstage(ctx context.Context, conn engine.Conn, stage string) error {
	_, err := conn.Exec(ctx, "DROP TABLE "+stage)
	return err
}

// copyPlace finds the line and column in the context of a COPY's error, in any language.
var copyPlace = regexp.MustCompile(`COPY .*?, \pL+ (\d+)(?:, \pL+ (.*?) ?: )?`)

func (p postgres) Copy(ctx context.Context, c engine.Conn, table string, columns []change.Column, rows []change.Row) error {
	var data []byte
	for i, row := range rows {
		data = appendCopyRow(data, row)
		if i == 0 {
			data = append(make([]byte, 0, min(len(data)*len(rows)*5/4, 4<<20)), data...)
		}
	}
	_, err := c.(*conn).pg.CopyFrom(ctx, bytes.NewReader(data),
		fmt.Sprintf("COPY %s (%s) FROM STDIN", table, engine.List(engine.Qualify(p, "", change.Names(columns)))))
	err = c.(*conn).fail(ctx, "COPY "+table, err)
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && !errors.Is(err, change.ErrTransient) {
		if place := copyPlace.FindStringSubmatch(server.Where); place != nil {
			if line, _ := strconv.Atoi(place[1]); line >= 1 && line <= len(rows) {
				column := cmp.Or(place[2], foreignText(server, columns, rows[line-1]))
				return &engine.RowError{Row: line - 1, Column: column, Err: err}
			}
		}
	}
	return err
}

// foreignText returns the column that holds a character which the database's
// encoding lacks, if that is the error. The server gives only the character's bytes.
func foreignText(refusal *pgconn.PgError, columns []change.Column, row change.Row) string {
	isBad := badTextTest(refusal)
	for i, v := range row {
		if refusal.Code == untranslatable && v.Class() == change.ClassText && isBad([]byte(v.Text())) {
			return columns[i].Name
		}
	}
	return ""
}

// Ready gathers statistics, which nothing else does for a temporary table. Staged keys come in order,
// so their lookups share pages. Priced as random reads, they would lose to a merge join that reads
// the target's index from its start for each page of keys. Merge joins stay on for keys that cannot be hashed.
func (p postgres) Ready(ctx context.Context, c engine.Conn, stage string, key []string) error {
	// A large sample takes longer than the joins. The smallest will do for a staged key of one column, which
	// never repeats. Elsewhere it counts too few parents, and deleting children then reads a table for each row.
	sample := 10
	if len(key) == 1 && strings.HasPrefix(stage, "pg_temp.") {
		sample = 1
	}
	return c.(*conn).script(ctx, fmt.Sprintf("SET LOCAL default_statistics_target = %d; ANALYZE %s (%s); SET LOCAL random_page_cost = 0.1",
		sample, stage, engine.List(engine.Qualify(p, "", key))))
}

func (p postgres) Delete(table change.Table, stage, where string) string {
	if stage != "" {
		stage = " USING " + stage + " s"
	}
	return fmt.Sprintf("DELETE FROM %s t%s WHERE %s", engine.From(p, table), stage, where)
}

func (p postgres) Update(table change.Table, stage, where string, set []engine.Assignment) string {
	if stage != "" {
		stage = " FROM " + stage + " s"
	}
	return fmt.Sprintf("UPDATE %s t SET %s%s WHERE %s", engine.From(p, table), engine.Assignments(p, set), stage, where)
}

func (p postgres) Insert(table change.Table, columns []string, query string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s",
		engine.QuoteTable(p, table.Name), engine.List(engine.Qualify(p, "", columns)), query)
}

func (postgres) Digest(expressions []string, _ []change.Column) string {
	return fmt.Sprintf("sha256(convert_to(ROW(%s)::text, getdatabaseencoding()))", engine.List(expressions))
}
