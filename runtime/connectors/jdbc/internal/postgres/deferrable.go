package postgres

import (
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const hasDeferrableKey = "EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND NOT indimmediate)"

// updateOrInsert is the upsert of one row for a key that ON CONFLICT cannot use.
func updateOrInsert(load *dialect.Load) string {
	var values, assignments, matches []string
	for i, name := range load.Columns {
		column, value := syntax.Quote(name), syntax.Placeholder(i+1)
		values = append(values, value)
		if !slices.Contains(load.Keys, i) {
			assignments = append(assignments, column+" = "+value)
			continue
		}
		if matches = append(matches, column+" = "+value); slices.Contains(load.Exact, i) {
			matches = append(matches, column+`::text COLLATE "C" = `+value+"::text")
		}
	}
	table, where := syntax.Table(load.Name), " WHERE "+strings.Join(matches, " AND ")
	met := "SELECT FROM " + table + where
	if len(assignments) > 0 {
		met = "UPDATE " + table + " SET " + strings.Join(assignments, ", ") + where + " RETURNING 1"
	}
	return "WITH met AS (" + met + ") INSERT INTO " + table + " (" + syntax.QuoteAll(load.Columns) + ") " +
		syntax.InsertModifier + "SELECT " + strings.Join(values, ", ") + " WHERE NOT EXISTS (SELECT FROM met)"
}
