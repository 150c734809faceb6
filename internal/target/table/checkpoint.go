package table

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// checkpointFormat is the version of a checkpoint's row.
const checkpointFormat = 1

// checkpointColumns are those of _tidemark_checkpoints. The first is its key.
var checkpointColumns = func() []change.Column {
	text, number := change.Type{Kind: change.KindText}, change.Type{Kind: change.KindInteger, Size: 64}
	return []change.Column{
		{Name: "id", Type: change.Type{Kind: change.KindText, Size: 32}},
		{Name: "format", Type: number}, {Name: "revision", Type: number},
		{Name: "export", Type: text}, {Name: "entity", Type: text}, {Name: "company", Type: text},
		{Name: "target_table", Type: text}, {Name: "source", Type: text}, {Name: "version", Type: number},
		{Name: "token", Type: text}, {Name: "fingerprint", Type: text}, {Name: "state", Type: text},
		{Name: "position", Type: text}, {Name: "layout", Type: text}, {Name: "updated_at", Type: text},
	}
}()

// checkpoint is a row of _tidemark_checkpoints.
type checkpoint struct {
	change.Checkpoint
	// revision rises with every write, for compare-and-swap.
	revision int64
	table    string
	entity   string
	company  string
	layout   layoutRecord
	time     time.Time
}

// vouches reports whether a checkpoint, which may be nil, stands for any row.
func (c *checkpoint) vouches() bool {
	return c != nil && (c.Phase == change.PhaseReady || c.Position != nil)
}

func (t *Target) checkpointTable() change.TableName {
	if !t.db.Traits().Schemas {
		return change.TableName{Name: change.Prefix + "checkpoints"}
	}
	return t.qualify(change.TableName{Name: change.Prefix + "checkpoints"})
}

// checkpointID includes the table, so a checkpoint never vouches for another's rows.
func (t *Target) checkpointID(stream change.Stream) string {
	return engine.Hash(t.options.Export, stream.Entity, stream.Only, t.rootTable(stream))
}

func (t *Target) rootTable(stream change.Stream) string {
	return t.layouts[stream.Entity].parts[0].shortName()
}

// checkpointSQL fills in a statement's markers, and the table for %s.
func (t *Target) checkpointSQL(statement string) string {
	return fmt.Sprintf(engine.Numbered(t.db, statement), engine.QuoteTable(t.db, t.checkpointTable()))
}

func (t *Target) loadCheckpoints(ctx context.Context) error {
	t.checkpoints = map[string]*checkpoint{}
	_, t.hasCheckpoints = t.catalog.Table(t.checkpointTable())
	if !t.hasCheckpoints {
		return nil
	}
	own := []change.Value{change.Text(t.options.Export)}
	return engine.Pipeline(ctx, t.conn,
		// The format is read alone, as a later one may have other columns.
		engine.Step{SQL: t.checkpointSQL("SELECT max(c.format) FROM %s c WHERE c.export = ?"), Args: own, Visit: checkFormat},
		engine.Step{SQL: t.checkpointSQL(selectCheckpoints), Args: own, Visit: t.addCheckpoint})
}

func checkFormat(row change.Row) error {
	return change.CheckFormat("the target's checkpoints", row[0].Int(), checkpointFormat)
}

const selectCheckpoints = `SELECT c.id, c.revision, c.target_table, c.source, c.version, c.token, c.fingerprint,
  c.state, c.position, c.layout, c.updated_at, c.entity, c.company
FROM %s c WHERE c.export = ?`

var phases = []change.Phase{change.PhaseLoading, change.PhaseResyncing, change.PhaseReady}

func (t *Target) addCheckpoint(row change.Row) error {
	encoded, hexErr := hex.DecodeString(row[8].Text())
	position, isWhole := change.DecodeRow(encoded)
	c := &checkpoint{revision: row[1].Int(), table: row[2].Text(), Checkpoint: change.Checkpoint{
		Source: row[3].Text(), Version: change.Version(row[4].Int()), Token: row[5].Text(),
		Fingerprint: row[6].Text(), Phase: change.Phase(row[7].Text()), Position: position,
	}}
	c.entity = row[11].Text()
	c.company = row[12].Text()
	// A time that cannot be read only leaves the clock unchecked.
	c.time, _ = time.Parse(time.RFC3339, row[10].Text())
	jsonErr := json.Unmarshal([]byte(row[9].Text()), &c.layout)
	if hexErr != nil || jsonErr != nil || !isWhole || !slices.Contains(phases, c.Phase) {
		return fmt.Errorf("the checkpoint of table %q is damaged; delete its row from %s, and run `tidemark sync --full`",
			c.table, t.checkpointTable())
	}
	t.checkpoints[row[0].Text()] = c
	return nil
}

// saveCheckpoint writes an intake's checkpoint if its row is still as it was
// inspected. That fences a second runner even if the lock has been lost.
func (t *Target) saveCheckpoint(ctx context.Context, in *intake) (*checkpoint, error) {
	id := t.checkpointID(in.stream)
	next := &checkpoint{Checkpoint: in.to, revision: 1, table: t.rootTable(in.stream), layout: in.layout.record()}
	next.entity = in.stream.Entity
	next.company = in.stream.Only
	next.time = in.time
	next.layout.KeysDropped = in.keysDropped
	if saved := in.saved(); saved != nil {
		next.revision = saved.revision + 1
	}
	var err error
	next.layout.Tables, err = in.tablesNow(ctx)
	if err != nil {
		return nil, err
	}
	layout, err := json.Marshal(next.layout)
	if err != nil {
		return nil, err
	}
	statement, args := t.compareAndSwap(next.revision-1, change.Row{
		change.Text(id), change.Int(checkpointFormat), change.Int(next.revision),
		change.Text(t.options.Export), change.Text(in.stream.Entity), change.Text(in.stream.Only),
		change.Text(next.table), change.Text(next.Source), change.Int(int64(next.Version)),
		change.Text(next.Token), change.Text(next.Fingerprint), change.Text(string(next.Phase)),
		change.Text(hex.EncodeToString(next.Position.Encode(nil))), change.Text(string(layout)),
		change.Text(next.time.Format(time.RFC3339Nano)),
	})
	written, err := t.conn.Exec(ctx, statement, args...)
	if err == nil && written != 1 {
		err = fmt.Errorf("%w: it moved the checkpoint of %s", change.ErrBusy, in.stream)
	}
	return next, err
}

// compareAndSwap returns the statement that writes a row over one at a revision, or for revision 0, over none.
func (t *Target) compareAndSwap(revision int64, row change.Row) (string, []change.Value) {
	table := engine.QuoteTable(t.db, t.checkpointTable())
	args := &engine.Args{Dialect: t.db}
	if revision == 0 {
		statement := fmt.Sprintf("INSERT INTO %s (%s) SELECT %s WHERE NOT EXISTS (SELECT 1 FROM %[1]s WHERE id = %[4]s)",
			table, t.quoteAll(change.Names(checkpointColumns)), engine.List(change.Map(row, args.Add)), args.Add(row[0]))
		return statement, args.Values
	}
	var set []engine.Assignment
	for i, column := range checkpointColumns[1:] {
		set = append(set, engine.Assignment{Column: column.Name, To: args.Add(row[i+1])})
	}
	statement := fmt.Sprintf("UPDATE %s SET %s WHERE id = %s AND revision = %s",
		table, engine.Assignments(t.db, set), args.Add(row[0]), args.Add(change.Int(revision)))
	return statement, args.Values
}

const resetCheckpoints = `UPDATE %s SET state = ?, position = '', revision = revision + 1
WHERE target_table = ? AND ? IN ('', id)`

// reset makes a table's checkpoints start over, in a transaction of its own: the one with an id, or else all.
func (t *Target) reset(ctx context.Context, table, id string) error {
	err := engine.InTransaction(ctx, t.conn, func() error {
		phase := change.Text(string(change.PhaseResyncing))
		_, err := t.conn.Exec(ctx, t.checkpointSQL(resetCheckpoints), phase, change.Text(table), change.Text(id))
		return err
	})
	if err != nil {
		return err
	}
	for savedID, saved := range t.checkpoints {
		if saved.table == table && (id == "" || id == savedID) {
			saved.Phase = change.PhaseResyncing
			saved.Position = nil
			saved.revision++
			delete(t.losses, savedID)
		}
	}
	return nil
}
