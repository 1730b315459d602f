package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/row"
)

// planner finds and describes a source's tables, over one connection.
type planner struct {
	*source
	link          link
	output        string
	log           *slog.Logger
	defaultSchema string

	choices []choice
	seen    map[string]bool
	// families has an entry for each database, by its name.
	families map[string]*family
	places   map[string]bool
}

// choice is a table that the source is to read.
type choice struct {
	entry
	id row.TableID
}

// plan returns only an error that concerns every table, as do the methods that it calls.
func (p *planner) plan(ctx context.Context, entries []entry) error {
	// A table that is named has its own settings, even if a pattern matches it too.
	for _, patterns := range []bool{false, true} {
		for _, e := range entries {
			if e.regex != patterns {
				continue
			}
			if err := p.add(ctx, e); err != nil {
				return err
			}
		}
	}
	if len(p.info.Failed) == 0 {
		checkExclusions(entries)
	}
	p.choices = slices.DeleteFunc(p.choices, func(c choice) bool {
		f := p.families[p.databaseOf(c).Database]
		if !c.regex || !f.spokenFor(nameOf(c.id)) {
			return false
		}
		delete(f.chosen, nameOf(c.id))
		return true
	})
	for _, c := range p.choices {
		if err := p.addTable(ctx, c); err != nil {
			if err := p.fail(c.id, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *planner) add(ctx context.Context, e entry) error {
	if e.path == "" {
		p.choose(e, schema.DefaultTableID(p.output))
		return nil
	}
	most := 1
	if p.database.dialect.Schemas {
		most = 2
	}
	names := splitPath(e.path)
	names, table := names[:len(names)-1], names[len(names)-1]
	if e.regex {
		names, table = splitPattern(e.path, most)
	}
	if len(names) > most || table == "" {
		tablePath.Errorf(e.options, "%q is not a table's path; put a name that holds a dot in quotes", e.path)
		return nil
	}
	id, err := p.resolve(ctx, names, table, e.regex)
	switch {
	case err != nil:
		return err
	case id.Database == "":
		tablePath.Errorf(e.options, "%q needs a database, since url names none", e.path)
	case e.regex:
		return p.chooseMatches(ctx, e, id)
	case p.seen[id.String()]:
		tablePath.Errorf(e.options, "%s is listed twice", id)
	case e.query != "":
		p.choose(e, id)
	default:
		f, err := p.family(ctx, p.database.named(id.Database))
		if err != nil {
			p.seen[id.String()] = true
			return p.fail(id, err)
		}
		f.chosen[nameOf(id)] = true
		p.choose(e, id)
	}
	return nil
}

func (p *planner) choose(e entry, id row.TableID) {
	p.seen[id.String()], p.choices = true, append(p.choices, choice{e, id})
}

// resolve fills in the parts of a table's id that its path leaves out. A pattern that names no schema is left without.
func (p *planner) resolve(ctx context.Context, names []string, table string, pattern bool) (row.TableID, error) {
	id := row.TableID{Database: p.database.Database, Name: table}
	schemas := p.database.dialect.Schemas
	switch {
	case len(names) == 2:
		id.Database, id.Schema = names[0], names[1]
	case len(names) == 1 && !schemas:
		id.Database = names[0]
	case len(names) == 1 && names[0] != id.Database:
		id.Schema = names[0]
	case pattern && (len(names) == 1 || p.database.Parameters["currentschema"] == ""):
	case schemas:
		// "sales.orders" in the database sales means its schema of that name, or if there is none its default schema.
		err := p.link.do(ctx, p.database, 1, func(conn dialect.Conn) (err error) {
			if len(names) == 1 {
				if listed, err := conn.List(ctx, names[0]); err != nil || len(listed) > 0 {
					id.Schema = names[0]
					return err
				}
			}
			if p.defaultSchema == "" {
				p.defaultSchema, err = conn.DefaultSchema(ctx)
			}
			id.Schema = p.defaultSchema
			return err
		})
		return id, err
	}
	return id, nil
}

func nameOf(id row.TableID) dialect.Name {
	return dialect.Name{Schema: cmp.Or(id.Schema, id.Database), Table: id.Name}
}

func (p *planner) fail(id row.TableID, err error) error {
	if !concernsOneTable(p.database.dialect, err) {
		return err
	}
	p.info.Failed = append(p.info.Failed, connector.FailedTable{ID: id, Err: judge(p.database.dialect, err)})
	return nil
}

// databaseOf returns where a table is read. A query runs in the database of the URL.
func (p *planner) databaseOf(c choice) database {
	if c.query != "" {
		return p.database
	}
	return p.database.named(c.id.Database)
}

func (p *planner) addTable(ctx context.Context, c choice) error {
	db := p.databaseOf(c)
	f, err := p.family(ctx, db)
	if err != nil {
		return err
	}
	var s *selection
	err = p.link.do(ctx, db, 1, func(conn dialect.Conn) (err error) {
		if p.identity == "" {
			if p.identity, err = conn.Identity(ctx); err != nil {
				return err
			}
		}
		var found description
		if c.query == "" {
			found, err = describeTable(ctx, conn, nameOf(c.id), f.portionOf(nameOf(c.id)))
		} else {
			found.Relation, err = p.describeQuery(ctx, conn, c)
		}
		if err == nil {
			s, err = newSelection(db, c, found)
		}
		if err == nil {
			s.footprint, err = conn.Survey(ctx, s.read(c.entry))
		}
		return err
	})
	if err != nil {
		return err
	}
	p.spansDatabases = p.spansDatabases || db.Database != p.database.Database
	p.selections[c.id.String()] = s
	p.info.Tables = append(p.info.Tables, s.table)
	p.noteReads(s, f)
	return nil
}

// description is what the server says of a table or a query.
type description struct {
	*dialect.Relation
	collations dialect.Collations
	heirs      portion
}

func describeTable(ctx context.Context, conn dialect.Conn, name dialect.Name, s portion,
) (found description, err error) {
	found.heirs = s
	if found.Relation, err = conn.Describe(ctx, name); err == nil && s.alone {
		err = conn.(dialect.Genealogist).DescribeAlone(ctx, name, found.Relation)
	}
	if err == nil {
		found.collations, err = conn.Vet(ctx, name, found.Relation)
	}
	return found, err
}

func (p *planner) describeQuery(ctx context.Context, conn dialect.Conn, c choice) (*dialect.Relation, error) {
	result, err := conn.DescribeQuery(ctx, c.query)
	if err != nil {
		return nil, fmt.Errorf("query: %w", err)
	}
	if c.path == "" || p.database.dialect.Schemas && c.id.Database != p.database.Database {
		return result, nil
	}
	table, err := conn.Describe(ctx, nameOf(c.id))
	if errors.Is(err, dialect.ErrNoTable) {
		return result, nil // The path only names the result.
	}
	if err == nil {
		inherit(result, table)
	}
	return result, err
}

// inherit gives the result of a query the declarations and plain indexes of the table that it is named after, as far as
// it has the same columns. It gets no key and no NOT NULL, which a join, a union or an expression would break.
func inherit(result, table *dialect.Relation) {
	kept := map[string]bool{}
	for i, column := range result.Columns {
		j := slices.IndexFunc(table.Columns, func(c dialect.Column) bool { return c.Name == column.Name })
		if j < 0 {
			continue
		}
		// The result of a MySQL query does not say which small numbers and bits are booleans.
		narrowed := table.Columns[j].Type.ID == row.Boolean &&
			(column.Type.ID == row.TinyInt || column.Type.ID == row.Bytes)
		if narrowed || table.Columns[j].Type.Equal(column.Type) {
			result.Columns[i], kept[column.Name] = table.Columns[j], true
			result.Columns[i].BaseCode, result.Columns[i].NotNull = column.BaseCode, false
		}
	}
	result.Comment, result.Omitted, result.Rows = table.Comment, table.Omitted, table.Rows
	if key := table.PrimaryKey.Columns; len(key) > 0 {
		result.Omitted = append(result.Omitted, "the primary key ("+strings.Join(key, ", ")+")")
	}
	for _, constraint := range table.Constraints {
		switch {
		case slices.ContainsFunc(dialect.ColumnNames(constraint), func(name string) bool { return !kept[name] }):
		case constraint.Type == row.UniqueKey:
			result.Omitted = append(result.Omitted, "index "+constraint.Name)
		default:
			result.Constraints = append(result.Constraints, constraint)
		}
	}
}
