package jdbc

import (
	"context"
	"regexp"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// erasure finds the tables that a statement empties or drops.
var erasure = regexp.MustCompile("(?i)\\b(?:DELETE\\s+FROM|TRUNCATE(?:\\s+TABLE)?|DROP\\s+TABLE(?:\\s+IF\\s+EXISTS)?)" +
	"\\s+(?:ONLY\\s+)?((?:\"[^\"]+\"|`[^`]+`|[\\pL\\pN_$]+|\\.)+)")

// sideEffects returns the tables other than its own that the sink changes: those that custom_sql erases, and those
// beneath a target that is a view.
func (s *sink) sideEffects(ctx context.Context, l *link) (outputs []connector.Output, err error) {
	seen := map[string]bool{}
	for _, output := range s.info.Writes {
		seen[strings.Join(output.Path, "\x00")] = true
	}
	add := func(t *target, name dialect.Name, erases bool) {
		table := tablePlace(t.identity, t.database, name)
		if key := strings.Join(table.Path, "\x00"); !seen[key] {
			seen[key] = true
			outputs = append(outputs, connector.Output{Place: table, Example: table, Erases: erases})
		}
	}
	for _, together := range groupBy(s.destinations(), (*target).place) {
		views := map[string]bool{}
		for i, t := range together {
			if t.statement != "" {
				continue
			}
			for _, name := range t.erasedByCustomSQL() {
				add(t, name, true)
			}
			err := l.do(ctx, t.database, 1, func(conn dialect.Conn) (err error) {
				if i == 0 {
					listed, err := conn.List(ctx, t.name.Schema)
					if err != nil {
						return err
					}
					for _, entry := range listed {
						views[entry.Table] = !entry.Stored
					}
				}
				beneath, err := t.tablesBeneath(ctx, conn, views)
				for _, name := range beneath {
					add(t, name, t.erases())
				}
				return err
			})
			// What is missing or forbidden is reported for its table when that is set up.
			if err != nil && !concernsOneTable(s.dialect, err) {
				return nil, err
			}
		}
	}
	return outputs, nil
}

func (t *target) tablesBeneath(ctx context.Context, conn dialect.Conn, views map[string]bool) ([]dialect.Name, error) {
	// What a trigger does with a row that is written to a view is its own affair, and SQLite has no other way.
	if t.database.dialect.Embedded || !views[t.name.Table] {
		return nil, nil
	}
	if triggered, err := conn.MayHaveTriggers(ctx, t.name); err != nil || triggered && t.database.dialect.Schemas {
		return nil, err
	}
	read := dialect.Read{SQL: "SELECT * FROM " + t.database.dialect.Table(t.name), Table: t.name, Plain: true}
	footprint, err := conn.Survey(ctx, read)
	return footprint.Tables, err
}

func (t *target) erasedByCustomSQL() (names []dialect.Name) {
	if t.dataMode != processData {
		return nil
	}
	for _, match := range erasure.FindAllStringSubmatch(t.customSQL, -1) {
		path := strings.ReplaceAll(match[1], "`", `"`)
		if t.database.dialect.Schemas && !strings.Contains(path, `"`) {
			path = strings.ToLower(path)
		}
		parts := splitPath(path)
		name := dialect.Name{Schema: t.name.Schema, Table: parts[len(parts)-1]}
		if len(parts) > 1 {
			name.Schema = parts[len(parts)-2]
		}
		names = append(names, name)
	}
	return names
}
