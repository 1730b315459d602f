package jdbc

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// method is the way in which a table is divided and resumed. Its text is stored.
type method string

const (
	// byKey reads in the order of a unique key without nulls, and resumes after any row.
	byKey method = "key"
	// byPage reads ranges of row addresses, and resumes after any range.
	byPage method = "page"
	// byPartition reads ranges of a column whose values may repeat. A range cannot be resumed.
	byPartition method = "partition"
	// atOnce reads everything in one split that cannot be resumed.
	atOnce method = "whole"
)

// addressAlias names a row's address outside the subquery that filters a table.
const addressAlias = "culvert_address"

// selection is what is read for one table.
type selection struct {
	database database
	name     dialect.Name
	table    *row.Table
	pool     *row.Pool
	// rows is an estimate, or 0.
	rows      int64
	footprint dialect.Footprint

	method method
	// columns are the table's, and then its address if that serves as the key. key holds positions among them.
	columns []dialect.Column
	key     []int
	address string
	// collations, if set, are those under which the columns of the key are unique.
	collations []string
	// from is the SQL that follows FROM. verbatim, if set, is the user's query, to be run as it is.
	from, verbatim string
	// lower and upper limit the first column of the key, and partitions is the number of ranges that the job asks for.
	lower, upper []dialect.Value
	partitions   int
}

func newSelection(db database, c choice, found description) (*selection, error) {
	id, e, relation := c.id, c.entry, found.Relation
	table := &row.Table{
		ID: id, Catalog: db.dialect.Catalog, PrimaryKey: relation.PrimaryKey, Constraints: relation.Constraints,
		Comment: relation.Comment, Omitted: relation.Omitted,
	}
	for _, column := range relation.Columns {
		if table.Index(column.Name) >= 0 {
			return nil, refusef("two columns are named %q; rename one with AS", column.Name)
		}
		table.Columns = append(table.Columns, column.Column)
	}
	if len(table.Columns) == 0 {
		return nil, refusef("there is no column that the user may read")
	}
	s := &selection{
		database: db, name: nameOf(id), table: table, pool: row.NewPool(table), rows: relation.Rows,
		method: atOnce, columns: relation.Columns,
	}
	if e.query == "" {
		s.chooseKey(relation, found.collations)
	}
	if e.partitioning.column != "" {
		if err := s.partition(relation, e); err != nil {
			return nil, err
		}
	}
	s.chooseFrom(e, found.heirs)
	return s, nil
}

func (s *selection) chooseKey(relation *dialect.Relation, collations dialect.Collations) {
	unfit := func(i int) bool { return i < 0 || !s.columns[i].NotNull || s.columns[i].Unordered }
	for _, names := range relation.UniqueKeys() {
		key := make([]int, len(names))
		for i, name := range names {
			key[i] = relation.Index(name)
		}
		if !slices.ContainsFunc(key, unfit) {
			if s.method, s.key = byKey, key; collations != nil {
				s.collations = collations(names)
			}
			return
		}
	}
	switch address := relation.Address; {
	case address == nil:
	case address.Type.ID != row.Null:
		s.method, s.key, s.address = byKey, []int{len(s.columns)}, address.Name
		s.columns = append(slices.Clone(s.columns), *address)
	default:
		s.method, s.address = byPage, address.Name
	}
}

func (s *selection) partition(relation *dialect.Relation, e entry) (err error) {
	i := relation.Index(e.partitioning.column)
	if i < 0 {
		return refusef("partition_column: there is no column %q", e.partitioning.column)
	}
	column := relation.Columns[i]
	if column.Unordered {
		return refusef("partition_column: the database does not compare values of %q in the order it sorts them",
			column.Name)
	}
	// A key that starts with the column divides the table as the job asks, and can be resumed too.
	if s.method != byKey || s.key[0] != i {
		s.method, s.key, s.columns, s.address, s.collations = byPartition, []int{i}, relation.Columns, "", nil
	}
	if e.query != "" {
		s.partitions = e.partitioning.count
	}
	if s.lower, err = bound(e.partitioning.lower, column); err != nil {
		return err
	}
	s.upper, err = bound(e.partitioning.upper, column)
	return err
}

func bound(text string, column dialect.Column) ([]dialect.Value, error) {
	if text == "" {
		return nil, nil
	}
	if !column.Type.ID.IsInteger() {
		return []dialect.Value{dialect.Text(text)}, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil, refusef("a bound of the integer column %q cannot be %q", column.Name, text)
	}
	return []dialect.Value{dialect.Int(n)}, nil
}

// chooseFrom nests what the user wrote, which may end in a comment, or in clauses that no condition can follow.
func (s *selection) chooseFrom(e entry, heirs portion) {
	d, filters := s.database.dialect, e.filters
	switch s.from = d.Table(s.name) + " AS tmp"; {
	case e.query != "":
		s.from = "(\n" + e.query + "\n) AS tmp"
	case heirs.alone:
		s.from = "ONLY " + s.from
	case len(heirs.without) > 0:
		filters = slices.Concat([]string{"WHERE tableoid NOT IN (" + strings.Join(heirs.without, ", ") + ")"}, filters)
	}
	if len(filters) == 0 && s.method == atOnce {
		s.verbatim = e.query
	}
	for _, filter := range filters {
		list := d.QuoteAll(s.table.Names())
		if s.address != "" {
			list += ", " + d.Quote(s.address) + " AS " + addressAlias
			if s.address = addressAlias; s.method == byKey {
				s.columns[s.key[0]].Name = addressAlias
			}
		}
		s.from = "(SELECT " + list + " FROM " + s.from + " " + filter + "\n) AS tmp"
	}
}

// read describes the selection to its dialect.
func (s *selection) read(e entry) dialect.Read {
	read := dialect.Read{SQL: cmp.Or(s.verbatim, (&statement{selection: s}).selectingColumns(s.columns))}
	if e.query == "" {
		read.Table, read.Plain = s.name, len(e.filters) == 0
	}
	return read
}

// fits reports whether a position was made for the way in which the table is read now.
func (s *selection) fits(at position) bool {
	return at.Method == s.method && slices.Equal(at.Key, s.keyNames())
}

func (s *selection) keyColumns() []dialect.Column { return dialect.Pick(s.columns, s.key) }

func (s *selection) keyNames() []string {
	var names []string
	for _, column := range s.keyColumns() {
		names = append(names, column.Name)
	}
	return names
}
