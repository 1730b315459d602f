package jdbc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

func (t *target) readKeys(options *option.Set) error {
	table := t.upstream
	inherited := map[string][]string{
		"${primary_key}": table.PrimaryKey.Columns, "${unique_key}": table.FirstUniqueKey(),
	}
	// A placeholder is left as it is when the table lacks such a key.
	names := slices.DeleteFunc(slices.Clone(primaryKeys.Get(options)), func(name string) bool {
		key, isPlaceholder := inherited[name]
		return isPlaceholder && len(key) == 0
	})
	for _, rule := range keysByTable.Get(options) {
		if rule.tables.MatchString(table.ID.Name) {
			names = rule.columns
			break
		}
	}
	switch t.ownKeys = len(names) > 0; {
	case t.ownKeys:
	case len(table.PrimaryKey.Columns) > 0:
		names = table.PrimaryKey.Columns
	default:
		names = table.FirstUniqueKey()
	}
	columns := dialect.Relation{}
	for _, column := range table.Columns {
		columns.Columns = append(columns.Columns, dialect.Column{Column: column})
	}
	for _, name := range names {
		members := inherited[name]
		if len(members) == 0 {
			members = []string{name}
		}
		for _, member := range members {
			i := columns.Index(member)
			if i < 0 {
				t.keys = nil
				return refusef("the key %s is not one of the columns %s", member, strings.Join(table.Names(), ", "))
			}
			if !slices.Contains(t.keys, i) {
				t.keys = append(t.keys, i)
			}
		}
	}
	return nil
}

// keysAreUnique reports whether the rows that reach the destination are known to differ in the upstream key.
func (t *target) keysAreUnique() bool {
	return !t.upstream.KeysUnproven && len(t.sharers) == 1 && !t.awaitsOthers
}

// chooseChanges decides how rows reach the table, whose loaded columns are given. An inserted row replaces another only
// by a key that the job named, or by one that shows the two to be the same row.
func (b *binding) chooseChanges(t *target, relation *dialect.Relation, columns []dialect.Column) {
	b.insert = change{operation: dialect.Insert}
	b.update = change{operation: dialect.Insert, deletesFirst: true}
	unique := len(t.keys) > 0 && relation.IsUnique(b.load.KeyNames())
	if unique {
		b.update = change{operation: dialect.Upsert}
	}
	trusted := t.keysAreUnique()
	for i, key := range b.load.Keys {
		from, to := t.upstream.Columns[t.keys[i]], columns[key].Column
		switch {
		case t.ownKeys:
		case !t.keepsApart(from, to):
			trusted = false
		case to.Type.ID == row.String && !comparesAlike(t, from, to):
			b.load.Exact = append(b.load.Exact, key)
		}
	}
	// Without an index each replacement scans the table, so it takes keys that the job itself named.
	if t.upsert && (t.ownKeys && (unique || t.indexed) || unique && trusted) {
		b.insert = b.update
		databases := []string{dialect.Postgres, dialect.MySQL, dialect.SQLite}
		b.distinct = !t.ownKeys && slices.Contains(databases, t.upstream.Catalog)
	}
	b.load.Equality = describeEquality(relation, &b.load, columns, t.database.dialect)
}

// keepsApart reports whether values that differ still do in the target's column. 01 and 1 are one number.
func (t *target) keepsApart(from, to row.Column) bool {
	if from.Type.ID == row.String {
		return to.Type.ID == row.String || to.Type.ID == row.Bytes
	}
	timed := to.Type.ID == row.Time || to.Type.ID.Layout() == row.InInstants
	return !timed || !t.rounds || from.Type.ID == row.Date || dialect.FractionDigits(from) <= dialect.FractionDigits(to)
}

// comparesAlike holds where the declarations, which name the collation except in SQLite, are the same.
func comparesAlike(t *target, from, to row.Column) bool {
	d := t.database.dialect
	return d.Catalog == dialect.MySQL && d.Repeats(t.upstream, from) && from.Declared == to.Declared
}

// describeEquality says why the table could take two keys for one.
func describeEquality(relation *dialect.Relation, load *dialect.Load, columns []dialect.Column, d *dialect.Dialect,
) string {
	var reasons []string
	for _, key := range load.Exact {
		reasons = append(reasons, fmt.Sprintf("the collation of %s (%s)", columns[key].Name, columns[key].Declared))
	}
	for _, key := range relation.UniqueKeys() {
		if d.DuplicateKeyClause && len(load.Keys) > 0 && !slices.Equal(key, load.KeyNames()) {
			reasons = append(reasons, "its unique key on "+strings.Join(key, ", "))
		}
	}
	if len(reasons) == 0 {
		return "one of its unique keys"
	}
	return strings.Join(reasons, " or ")
}

// explainClash adds to the refusal of a row for its key what the database does not say.
func explainClash(d *dialect.Dialect, load *dialect.Load, operation dialect.Operation, err error) error {
	if key, clashed := dialect.Clash(err); clashed && operation == dialect.Upsert {
		return dialect.Errorf(dialect.Duplicate, "a row is a duplicate of the one with (%s) = (%s) by %s, though its "+
			"own key differs; it does not replace that row; give the table a key and a collation that keep them apart",
			strings.Join(load.KeyNames(), ", "), key, load.Equality)
	}
	if d.Class(err) == dialect.Duplicate && operation == dialect.Insert && len(load.Keys) > 0 {
		return fmt.Errorf("%w; if rows that agree in %s are meant to replace each other, name that in primary_keys "+
			"and leave enable_upsert on", err, strings.Join(load.KeyNames(), ", "))
	}
	return err
}
