package dialect

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// existing is what an upsert calls the row that it meets, where it needs a name.
const existing = "existing"

// A database may take two keys for the same that are not, by its collation or, in MySQL, by another unique key. SQL has
// no way to refuse an upsert for that, so the statement then makes a number or a path of a text that is neither. The
// server's complaint repeats the text, and with it the key of the row that was met.
const clashMark = "culvert key clash <"

var clashPattern = regexp.MustCompile(`(?s)` + clashMark + `(.*)>|` + clashMark)

// Clash reports whether an upsert failed on meeting a row with another key, and returns that key if it is known.
func Clash(err error) (key string, clashed bool) {
	match := clashPattern.FindStringSubmatch(err.Error())
	if match == nil {
		return "", false
	}
	return match[1], true
}

// upsertClause ends an INSERT whose table is called as [Dialect.upsertAlias] says.
func (d *Dialect) upsertClause(load *Load) string {
	keys := load.KeyNames()
	others := slices.DeleteFunc(slices.Clone(load.Columns), func(name string) bool { return slices.Contains(keys, name) })
	if d.DuplicateKeyClause {
		key := d.Quote(keys[0])
		// This comes first, since later assignments see the effect of earlier ones.
		guard := key + " = IF(" + d.sameKeyOrClash(load) + ", " + key + ", " + key + ")"
		return " ON DUPLICATE KEY UPDATE " + strings.Join(append([]string{guard}, d.assignments(others)...), ", ")
	}
	if len(load.Exact) == 0 {
		return d.OnConflict(keys, others)
	}
	if len(others) == 0 {
		others = keys[:1]
	}
	return d.OnConflict(keys, others) + " WHERE " + d.sameKeyOrClash(load)
}

func (d *Dialect) upsertAlias(load *Load) string {
	if d.DuplicateKeyClause || len(load.Exact) == 0 {
		return ""
	}
	return " AS " + existing
}

// sameKeyOrClash returns a condition that holds or else fails.
func (d *Dialect) sameKeyOrClash(load *Load) string {
	var same, shown []string
	for _, key := range load.Keys {
		name, exact := d.Quote(load.Columns[key]), slices.Contains(load.Exact, key)
		old, offered := existing+"."+name, "excluded."+name
		switch {
		case d.Catalog == MySQL && exact:
			same = append(same, "CAST("+name+" AS BINARY) <=> CAST(VALUES("+name+") AS BINARY)")
		case d.Catalog == MySQL:
			same = append(same, name+" <=> VALUES("+name+")")
		case d.Catalog == Postgres && exact:
			same = append(same, old+`::text COLLATE "C" = `+offered+"::text")
		case exact:
			same = append(same, old+" = "+offered+" COLLATE BINARY")
		}
		if d.Catalog == MySQL {
			old = "CONVERT(" + name + " USING utf8mb4)"
		}
		shown = append(shown, old)
	}
	text := "concat('" + clashMark + "', concat_ws(', ', " + strings.Join(shown, ", ") + "), '>')"
	fail := map[string]string{
		MySQL: "CAST(" + text + " AS SIGNED)", Postgres: "CAST(" + text + " AS int) = 0",
		SQLite: "json_extract('{}', " + text + ")",
	}
	return "CASE WHEN " + strings.Join(same, " AND ") + " THEN true ELSE " + fail[d.Catalog] + " END"
}

func (d *Dialect) assignments(columns []string) []string {
	assignments := make([]string, len(columns))
	for i, name := range columns {
		name = d.Quote(name)
		assignments[i] = name + " = excluded." + name
		if d.DuplicateKeyClause {
			assignments[i] = name + " = VALUES(" + name + ")"
		}
	}
	return assignments
}

// OnConflict returns the clause by which an insert that meets its key updates some columns, or none.
func (d *Dialect) OnConflict(keys, updated []string) string {
	assignments := strings.Join(d.assignments(updated), ", ")
	switch {
	case d.DuplicateKeyClause && len(updated) == 0:
		return " ON DUPLICATE KEY UPDATE " + d.Quote(keys[0]) + " = " + d.Quote(keys[0])
	case d.DuplicateKeyClause:
		return " ON DUPLICATE KEY UPDATE " + assignments
	case len(updated) == 0:
		return " ON CONFLICT (" + d.QuoteAll(keys) + ") DO NOTHING"
	default:
		return " ON CONFLICT (" + d.QuoteAll(keys) + ") DO UPDATE SET " + assignments
	}
}

// KeyInspector is a [Conn] whose tables can declare their keys so that the usual statements would not do.
type KeyInspector interface {
	// InspectKeys sets [Load.Overrules].
	InspectKeys(ctx context.Context, load *Load) error
}
