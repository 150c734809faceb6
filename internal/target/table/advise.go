package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// bindings returns the table of each part of inspected streams, once.
func (t *Target) bindings(streams []change.Stream) []*binding {
	var all []*binding
	for _, stream := range streams {
		if parts := t.layouts[stream.Entity].parts; !slices.Contains(all, parts[0]) {
			all = append(all, parts...)
		}
	}
	return all
}

func (t *Target) tableNames(streams []change.Stream) []change.TableName {
	return append(namesOf(t.bindings(streams)), t.checkpointTable())
}

func namesOf(bindings []*binding) []change.TableName {
	return change.Map(bindings, func(b *binding) change.TableName { return b.name })
}

// Grants implements [export.Definer].
func (t *Target) Grants(streams []change.Stream, role string) []string {
	return t.db.TargetGrants(cmp.Or(role, t.db.User), t.tableNames(streams))
}

// Advise implements [export.Target].
func (t *Target) Advise(ctx context.Context, streams []change.Stream) (faults, warnings []string, err error) {
	faults, warnings, err = t.adviseDatabase(ctx, t.tableNames(streams))
	if err != nil {
		return nil, nil, err
	}
	writable := len(faults) == 0
	unlisted := t.unlistedCompanies(streams)
	for _, stream := range streams {
		warnings = append(warnings, unlisted[t.rootTable(stream)]...)
	}
	for _, b := range t.bindings(streams) {
		if b.table.View != "" {
			// The inspection has refused it.
			continue
		}
		if b.exists {
			faults = append(faults, b.faults()...)
			warnings = append(warnings, b.keyWarnings()...)
			warnings = append(warnings, b.warnings()...)
		} else if writable {
			if err := b.tryCreate(ctx); errors.Is(err, change.ErrTransient) {
				return nil, nil, err
			} else if err != nil {
				faults = append(faults, fmt.Sprintf("the target cannot create table %q: %v", b.name, err))
			}
		}
	}
	return faults, warnings, ctx.Err()
}

// rollbackWarnings names a stream's tables that cannot commit together with its checkpoint.
func (t *Target) rollbackWarnings(stream change.Stream) (warnings []string) {
	tables := change.Map(t.layouts[stream.Entity].parts, func(b *binding) change.Table { return b.table })
	checkpoints, _ := t.catalog.Table(t.checkpointTable())
	for _, table := range append(tables, checkpoints) {
		if table.NoTransactions {
			warnings = append(warnings, fmt.Sprintf("table %q has no transactions, so rows and checkpoint cannot commit together, "+
				"and a run that stops would leave it half written; `tidemark check` gives the fix", table.Name))
		}
	}
	return warnings
}

// unlistedCompanies returns, by root table, a warning of each company that has a checkpoint there but no stream.
func (t *Target) unlistedCompanies(streams []change.Stream) map[string][]string {
	listed := map[string]bool{}
	entityOf := map[string]string{}
	for _, stream := range streams {
		if stream.Only != "" {
			listed[t.checkpointID(stream)] = true
			entityOf[t.rootTable(stream)] = stream.Entity
		}
	}
	warnings := map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(t.checkpoints)) {
		if saved := t.checkpoints[id]; saved.company != "" && saved.entity == entityOf[saved.table] && !listed[id] {
			warnings[saved.table] = append(warnings[saved.table], fmt.Sprintf("company %q is no longer listed, "+
				"so its rows in table %q are neither updated nor verified; list it under `companies:`, "+
				"or delete its rows there, in the children's tables and in %s", saved.company, saved.table, t.checkpointTable()))
		}
	}
	return warnings
}

func (t *Target) adviseDatabase(ctx context.Context, tables []change.TableName) (faults, warnings []string, err error) {
	missing, err := t.db.MissingRights(ctx, t.conn, tables)
	if err != nil {
		return nil, nil, err
	}
	defer t.conn.Rollback()
	if err := t.conn.Begin(ctx, engine.Snapshot); err != nil {
		return nil, nil, err
	}
	faults, warnings, err = t.db.AdviseTarget(ctx, t.conn, tables)
	for _, right := range missing {
		faults = append(faults, right+"; "+engine.ErrDenied.Error())
	}
	return faults, warnings, err
}

// tryCreate leaves the limits of width and of names to the database, which knows them best.
func (b *binding) tryCreate(ctx context.Context) error {
	defer b.conn.Rollback()
	if err := b.conn.Begin(ctx, engine.Snapshot); err != nil {
		return err
	}
	table, err := b.adapted(ctx, b.part)
	if err != nil {
		return err
	}
	if err := b.db.TryTable(ctx, b.conn, b.tableElements(table)); err != nil {
		return fmt.Errorf("%w; leave columns out with `omit:`, rename them under `fields:`, or create it yourself", err)
	}
	return nil
}

// explain adds to a failed insert what is known to make the table refuse rows.
func (b *binding) explain(err error) error {
	if err == nil || errors.Is(err, change.ErrTransient) {
		return err
	}
	if causes := append(b.faults(), b.keyWarnings()...); causes != nil {
		return fmt.Errorf("%w; %s", err, causes[0])
	}
	return err
}

// explainDelete adds to a failed delete how a foreign key can be kept out of its way.
func (b *binding) explainDelete(err error) error {
	child, isReferenced := b.referrer(false)
	if err == nil || errors.Is(err, change.ErrTransient) || !isReferenced {
		return err
	}
	return fmt.Errorf("%w; if rows of table %q refer to it, delete them, let their foreign key cascade, "+
		"or set `deletes: mark`", err, child)
}

// faults says why an existing table would refuse rows.
func (b *binding) faults() (faults []string) {
	for _, column := range b.unfilled() {
		faults = append(faults, fmt.Sprintf("column %q of table %q needs a value that the entity does not give; "+
			"add a field, or give it a default", column.Name, b.name))
	}
	return faults
}

// unfilled returns the table's columns that need a value, and get none.
func (b *binding) unfilled() []change.Column {
	managed := change.Names(b.managed())
	return slices.DeleteFunc(slices.Clone(b.table.Columns), func(c change.Column) bool {
		return !c.NotNull || c.Default != "" || c.Generated || slices.Contains(managed, c.Name)
	})
}

// keyWarnings says whether the table's primary key can refuse records that the entity tells apart.
func (b *binding) keyWarnings() []string {
	key := change.Names(b.key())
	for _, index := range b.table.Indexes {
		if index.Primary && change.Subset(index.Columns, change.Names(b.columns)) && !change.Subset(key, index.Columns) {
			return []string{fmt.Sprintf("the primary key of table %q is (%s), and the entity's is (%s); "+
				"change the table's, or drop the table to have it rebuilt", b.name, engine.List(index.Columns), engine.List(key))}
		}
	}
	return nil
}

// warnings says what about an existing table is slow or surprising.
func (b *binding) warnings() (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if key := change.Names(b.rootKey()); len(key) > 0 && !b.table.IsIndexed(key) {
		warn("table %q has no index on its key, so every run may read all of it; fix: %s",
			b.name, engine.CreateIndex(b.db, b.name, key))
	}
	for i, column := range b.columns {
		from, to := b.part.Columns[i].Type, column.Type
		if !to.Loose && !from.Loose && to.Native != b.targetType(b.part, i).Native && !to.Covers(from) {
			warn("column %q of table %q is %s, which may not hold every %s; a value that does not fit stops the entity",
				column.Name, b.name, to.Native, from.Native)
		}
		if column.Generated {
			warn("column %q of table %q is generated, so the source's value is not written; "+
				"`tidemark verify` shows whether the two agree", column.Name, b.name)
		}
	}
	if name, cascades := b.referrer(true); cascades {
		warn("deleting from table %q also changes table %q, through a foreign key of the target", b.name, name)
	}
	return warnings
}
