package mysql

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const identifier = "(`(?:[^`]|``)+`|" + `"(?:[^"]|"")+"|[\pL\pN_$]+)`

// namePattern matches a name with its qualifier, if any, or else a string or a comment, within which there is none.
var namePattern = regexp.MustCompile(`'(?:[^'\\]|\\(?s:.))*'|(?:#|--\s).*|/\*[^!M](?s:.*?)\*/|` +
	`(?:` + identifier + `\s*\.\s*)?` + identifier)

// mention is a name in some SQL. It may be that of a table.
type mention struct {
	dialect.Name
	// start and end enclose its last part.
	start, end int
}

func mentions(sql string) (found []mention) {
	part := func(start, end int) string {
		if start < 0 {
			return ""
		}
		if mark := sql[start : start+1]; mark == "`" || mark == `"` {
			return strings.ReplaceAll(sql[start+1:end-1], mark+mark, mark)
		}
		return sql[start:end]
	}
	for _, m := range namePattern.FindAllStringSubmatchIndex(sql, -1) {
		if m[4] >= 0 && strings.Trim(sql[m[4]:m[5]], "0123456789") != "" {
			found = append(found, mention{dialect.Name{Schema: part(m[2], m[3]), Table: part(m[4], m[5])}, m[4], m[5]})
		}
	}
	return found
}

func (c *conn) Survey(ctx context.Context, read dialect.Read) (found dialect.Footprint, err error) {
	found.Read = read
	names := []dialect.Name{read.Table}
	if !read.Plain {
		if names, found.Opaque, err = c.tablesOf(ctx, read.SQL); err != nil {
			return found, err
		}
	}
	for _, name := range names {
		if err := c.descend(ctx, name, &found); err != nil {
			return found, err
		}
		// Locking a view locks all that lies beneath it.
		if slices.Contains(found.Tables, name) {
			found.Lockable = append(found.Lockable, name)
		}
	}
	return found, nil
}

// tablesOf has the server say which names of a query are tables: it misses a table when one of those is changed.
// opaque is set if the query calls a stored function, which may read any table.
func (c *conn) tablesOf(ctx context.Context, sql string) (tables []dialect.Name, opaque bool, err error) {
	if err := c.Try(ctx, sql); err != nil {
		return nil, false, err
	}
	functions, err := c.Texts(ctx,
		"SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION'")
	if err != nil {
		return nil, false, err
	}
	all, tried := mentions(sql), map[dialect.Name]bool{}
	for _, candidate := range all {
		if tried[candidate.Name] {
			continue
		}
		tried[candidate.Name] = true
		opaque = opaque || slices.ContainsFunc(functions, func(r []string) bool {
			return strings.EqualFold(r[0], candidate.Table)
		})
		// Changing every mention keeps a name that the query itself defines, as with WITH, from going missing.
		changed := sql
		for _, m := range slices.Backward(all) {
			if m.Name == candidate.Name {
				changed = changed[:m.start] + "culvert_no_such_table" + changed[m.end:]
			}
		}
		switch err := c.Try(ctx, changed); {
		case errorNumber(err) == errNoTable || errorNumber(err) == errTableDenied:
			name := dialect.Name{Schema: cmp.Or(candidate.Schema, c.database), Table: candidate.Table}
			if !slices.Contains(tables, name) {
				tables = append(tables, name)
			}
		case err != nil && errorNumber(err) == 0:
			return nil, false, err
		}
	}
	return tables, opaque, nil
}

// descend adds a table, or a view and what lies beneath it as far as the user may see.
func (c *conn) descend(ctx context.Context, name dialect.Name, found *dialect.Footprint) (err error) {
	if slices.Contains(found.Tables, name) {
		return nil
	}
	const named = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	ask := c.Inquiry(ctx, &err, dialect.Text(name.Schema), dialect.Text(name.Table))
	facts := ask("SELECT TABLE_TYPE, ENGINE FROM information_schema.TABLES" + named)
	if len(facts) == 0 {
		return err
	}
	found.Tables = append(found.Tables, name)
	switch kind, engine := facts[0][0], facts[0][1]; {
	case kind == "VIEW":
		// The server keeps a view's query with every table qualified.
		for _, r := range ask("SELECT VIEW_DEFINITION FROM information_schema.VIEWS" + named) {
			for _, m := range mentions(r[0]) {
				if m.Schema != "" && err == nil {
					err = c.descend(ctx, m.Name, found)
				}
			}
		}
	case kind != "SYSTEM VIEW" && engine != "InnoDB" && engine != "PERFORMANCE_SCHEMA":
		found.Unversioned = append(found.Unversioned, name)
	}
	return err
}
