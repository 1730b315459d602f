package iceberg

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/iceberg/internal/datafile"
	"github.com/culvert/culvert/runtime/connectors/iceberg/internal/lake"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/internal/spelling"
	"github.com/culvert/culvert/runtime/row"
)

// request is a table as the job asks for it.
type request struct {
	id   row.TableID
	span span
	// projection is nil if every column is read.
	projection *row.Table
	exactCase  bool
}

func readRequest(b blocks, streaming bool) request {
	r := request{
		id:         row.TableID{Database: namespace.Get(b.holding(namespace)), Name: tableName.Get(b.own)},
		span:       b.span(streaming),
		projection: schema.Table(b.holding(schema.Option), ""),
		exactCase:  caseSensitive.Get(b.shared),
	}
	if r.id.Name == "" {
		tableName.Errorf(b.own, "is required").WithFix("name a table, or list several in table_list")
	}
	return r
}

func (r request) identifier() []string {
	return append(strings.Split(r.id.Database, "."), r.id.Name)
}

// plannedTable is a table with the schema in which the whole job reads it.
type plannedTable struct {
	request
	uuid   string
	places []connector.Place
	schema *iceberg.Schema
	// older holds the snapshots that had been written in earlier schemas when the job was planned. A schema's id does
	// not tell that alone, for a table that returns to an earlier schema takes its id again.
	older map[int64]bool
	// fields has an entry for each of the described columns.
	fields    []iceberg.NestedField
	described *row.Table
	pool      *row.Pool
}

func (r request) plan(session *lake.Session, log *slog.Logger) (*plannedTable, error) {
	loaded, err := session.Load(r.identifier())
	if err != nil {
		return nil, err
	}
	t := &plannedTable{
		request: r, uuid: loaded.UUID, places: loaded.Places(), schema: loaded.Schema(nil), older: map[int64]bool{},
		described: &row.Table{ID: r.id, Catalog: name, Comment: loaded.Properties["comment"]},
	}
	if r.span.useID != nil || r.span.useTime != nil || r.span.endID != nil {
		last, err := r.span.last(loaded)
		if err != nil {
			return nil, err
		}
		t.schema = loaded.Schema(last)
	}
	for _, snapshot := range loaded.Snapshots {
		if loaded.Schema(snapshot).ID < t.schema.ID {
			t.older[snapshot.ID] = true
		}
	}
	if t.fields, err = r.project(t.schema); err != nil {
		return nil, err
	}
	for i, field := range t.fields {
		column := row.Column{
			Name: field.Name, NotNull: field.Required, Comment: field.Doc, Declared: field.Type.String(),
		}
		if column.Type, err = datafile.TypeOf(field.Type); err != nil {
			return nil, permanentf("column %q: %w; leave it out with schema", field.Name, err)
		}
		if r.projection != nil {
			adopt(&column, r.projection.Columns[i].Type, log.With("table", r.id.String()))
		}
		t.described.Columns = append(t.described.Columns, column)
	}
	t.described.PrimaryKey, t.pool = t.primaryKey(), row.NewPool(t.described)
	return t, nil
}

func (r request) project(from *iceberg.Schema) (picked []iceberg.NestedField, err error) {
	if r.projection == nil {
		return from.Fields(), nil
	}
	fields := from.Fields()
	var names []string
	for _, field := range fields {
		names = append(names, field.Name)
	}
	for _, wanted := range r.projection.Names() {
		i := slices.Index(names, wanted)
		if alike := func(name string) bool { return strings.EqualFold(name, wanted) }; i < 0 && !r.exactCase {
			if i = slices.IndexFunc(names, alike); i >= 0 && slices.ContainsFunc(names[i+1:], alike) {
				return nil, permanentf("several columns are named %q but for case; spell it exactly", wanted)
			}
		}
		if i < 0 {
			hint := "the columns are " + strings.Join(names, ", ")
			if nearest := spelling.Nearest(wanted, names); nearest != "" {
				hint = fmt.Sprintf("did you mean %q?", nearest)
			}
			return nil, permanentf("schema names the column %q, which the table lacks; %s", wanted, hint)
		}
		if slices.ContainsFunc(picked, func(field iceberg.NestedField) bool { return field.ID == fields[i].ID }) {
			return nil, permanentf("schema names the column %q twice", names[i])
		}
		picked = append(picked, fields[i])
	}
	return picked, nil
}

// adopt gives a column the type that the job declares, where the values need no converting.
func adopt(column *row.Column, declared row.Type, log *slog.Logger) {
	switch from, to := column.Type.ID, declared.ID; {
	case column.Type.Equal(declared):
	case from == row.TimestampTZ && to == row.Timestamp, from == row.Int && to == row.BigInt,
		from == row.Float && to == row.Double:
		column.Type, column.Declared = declared, ""
	default:
		log.Warn("the column keeps the table's type, not the one in schema",
			"column", column.Name, "type", column.Type.String(), "declared", declared.String())
	}
}

// primaryKey returns the identifier fields, if all of them are read.
func (t *plannedTable) primaryKey() (key row.Key) {
	for _, id := range t.schema.IdentifierFieldIDs {
		i := slices.IndexFunc(t.fields, func(field iceberg.NestedField) bool { return field.ID == id })
		if i < 0 {
			return row.Key{}
		}
		key.Columns = append(key.Columns, t.fields[i].Name)
	}
	return key
}

// load reads the table's latest metadata.
func (t *plannedTable) load(session *lake.Session) (*lake.Table, error) {
	loaded, err := session.Load(t.identifier())
	if err != nil {
		return nil, err
	}
	return loaded, t.checkIdentity(loaded.UUID)
}

// checkIdentity refuses another table of the same name, whose snapshots and field ids mean something else.
func (t *plannedTable) checkIdentity(uuid string) error {
	if uuid != t.uuid {
		return permanentf("it was dropped and created again while it was being read; start over with --fresh")
	}
	return nil
}

// checkSchema refuses a later snapshot whose rows the job's schema cannot hold.
func (t *plannedTable) checkSchema(loaded *lake.Table, snapshot *lake.Snapshot) error {
	later := loaded.Schema(snapshot)
	if later.ID == t.schema.ID || t.older[snapshot.ID] {
		return nil
	}
	for _, field := range t.fields {
		now, kept := later.FindFieldByID(field.ID)
		switch {
		case !kept:
			return permanentf("the column %q was dropped while the table was being read", field.Name)
		case !now.Type.Equals(field.Type) || field.Required && !now.Required:
			return permanentf("the column %s changed to %s while the table was being read", field, now)
		}
	}
	for _, field := range later.Fields() {
		_, known := t.schema.FindFieldByID(field.ID)
		// A column that has been dropped again is no longer the table's.
		if _, kept := loaded.Schema(nil).FindFieldByID(field.ID); kept && !known && t.projection == nil {
			return permanentf("snapshot %d has the new column %q, which this run cannot carry; to resume without it, "+
				"list the other columns in schema, and to read it, start over with --fresh", snapshot.ID, field.Name)
		}
	}
	return nil
}
