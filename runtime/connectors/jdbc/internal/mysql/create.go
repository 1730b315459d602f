package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

const (
	// InnoDB's limits on a key and on a row, in characters of four bytes, with room for columns of other types.
	maxKeyLength = 750
	maxRowLength = 12000

	maxPrecision, maxScale = 65, 30
)

// design is a table being declared.
type design struct {
	*conn
	table *row.Table
	// known says which collations the server has, of those that the table could use.
	known      map[string]bool
	lengthLeft int64
	// long holds the columns of which an index can hold only the start.
	long map[string]bool
}

// exactCollations take "a", "A" and "a " for three keys. Each server has one. The defaults would merge rows that the
// source keeps apart.
var exactCollations = []string{"utf8mb4_nopad_bin", "utf8mb4_0900_bin"}

// mariaTypes holds what stands in MySQL for the types that only MariaDB has.
var mariaTypes = map[string]string{"uuid": "char(36)", "inet4": "varchar(15)", "inet6": "varchar(45)"}

func (c *conn) Create(ctx context.Context, name dialect.Name, table *row.Table, options map[string]string) error {
	known, err := c.knownCollations(ctx, table)
	if err == nil {
		table, err = c.withJSONDefaults(ctx, table)
	}
	if err != nil {
		return err
	}
	// The server's own modes could read the source's declarations otherwise, or refuse a default of 0000-00-00.
	err = c.with(ctx, "sql_mode", "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'", func() error {
		_, err := c.Exec(ctx, c.createStatement(name, table, options, known))
		return err
	})
	if errorNumber(err) != 0 && classify(err) == dialect.Outage {
		// What the server finds wrong with a definition mostly comes without a telling state.
		return dialect.Errorf(dialect.Refusal, "%w", err)
	}
	return err
}

// createLike makes a table's equal. Left to itself, the server cuts the default of a FLOAT to six digits.
func (c *conn) createLike(ctx context.Context, name, model dialect.Name) error {
	relation, err := c.Describe(ctx, model)
	if err != nil {
		return err
	}
	var changes []string
	for _, column := range relation.Columns {
		if column.Type.ID == row.Float && column.Default != nil && constant.MatchString(*column.Default) {
			changes = append(changes, "ALTER "+syntax.Quote(column.Name)+" SET DEFAULT "+*column.Default)
		}
	}
	_, err = c.Exec(ctx, "CREATE TABLE "+syntax.Table(name)+" LIKE "+syntax.Table(model))
	if err == nil && len(changes) > 0 {
		_, err = c.Exec(ctx, "ALTER TABLE "+syntax.Table(name)+" "+strings.Join(changes, ", "))
	}
	return err
}

func (c *conn) knownCollations(ctx context.Context, table *row.Table) (map[string]bool, error) {
	names := slices.Clone(exactCollations)
	for _, column := range table.Columns {
		if collation := collationOf(column); collation != "" && syntax.Repeats(table, column) {
			names = append(names, collation)
		}
	}
	slices.Sort(names)
	known := map[string]bool{}
	for _, name := range slices.Compact(names) {
		// The catalog does not list every name by which MariaDB knows a collation.
		_, err := c.Exec(ctx,
			"DO CONVERT('' USING "+syntax.Quote(characterSetOf(name))+") COLLATE "+syntax.Quote(name))
		if err != nil && errorNumber(err) == 0 {
			return nil, err
		}
		known[name] = err == nil
	}
	return known, nil
}

func (c *conn) createStatement(
	name dialect.Name, table *row.Table, options map[string]string, known map[string]bool,
) string {
	d := design{conn: c, table: table, known: known, lengthLeft: maxRowLength, long: map[string]bool{}}
	var parts []string
	for _, column := range table.Columns {
		parts = append(parts, syntax.Quote(column.Name)+" "+d.declare(column))
	}
	if len(table.PrimaryKey.Columns) > 0 {
		parts = append(parts, "PRIMARY KEY ("+syntax.QuoteAll(table.PrimaryKey.Columns)+")")
	}
	for _, index := range dialect.Indexes(table) {
		parts = append(parts, d.declareIndex(index))
	}
	sql := "CREATE TABLE " + syntax.Table(name) + " (" + strings.Join(parts, ", ") + ")"

	clauses := map[string]string{"engine": "InnoDB", "collate": "utf8mb4_bin"}
	if i := slices.IndexFunc(exactCollations, func(name string) bool { return known[name] }); i >= 0 {
		clauses["collate"] = exactCollations[i]
	}
	if options["charset"] != "" {
		delete(clauses, "collate")
	}
	for _, key := range syntax.TableOptions {
		if value, set := options[key]; set {
			clauses[key] = value
		}
		if value := clauses[key]; value != "" {
			sql += " " + strings.ToUpper(key) + " = " + syntax.Quote(value)
		}
	}
	for _, column := range table.Columns {
		if next := dialect.RisingNext(column.Sequence); next != nil && counts(table, column) {
			sql += " AUTO_INCREMENT = " + next.String()
		}
	}
	return sql + " COMMENT = " + literal(table.Comment)
}

func (d *design) declare(column row.Column) string {
	sql, repeats := column.Declared, syntax.Repeats(d.table, column)
	switch collation := collationOf(column); {
	case !repeats:
		sql = d.typeName(column)
	case !d.maria && mariaTypes[sql] != "":
		sql = mariaTypes[sql]
	case collation != "" && !d.known[collation]:
		sql = strings.TrimSuffix(sql, collateMark+collation) // The table's takes its place.
	}
	if column.NotNull || slices.Contains(d.table.PrimaryKey.Columns, column.Name) {
		sql += " NOT NULL"
	} else {
		sql += " NULL"
	}
	if repeats && column.Default != nil {
		clause := *column.Default
		if d.maria {
			clause = withoutIntroducers(clause)
		}
		sql += " DEFAULT " + clause
	}
	if repeats && column.OnUpdate != "" {
		sql += " ON UPDATE " + column.OnUpdate
	}
	if counts(d.table, column) {
		sql += " AUTO_INCREMENT"
	}
	if column.Comment != "" {
		sql += " COMMENT " + literal(column.Comment)
	}
	return sql
}

// counts holds for one column at most, which has to lead an index.
func counts(table *row.Table, column row.Column) bool {
	if !column.AutoIncrement {
		return false
	}
	leaders := slices.Clone(table.PrimaryKey.Columns[:min(1, len(table.PrimaryKey.Columns))])
	for _, index := range dialect.Indexes(table) {
		leaders = append(leaders, index.Columns[0].Name)
	}
	for _, name := range leaders {
		if i := table.Index(name); i >= 0 && table.Columns[i].AutoIncrement {
			return name == column.Name
		}
	}
	return false
}

func (d *design) declareIndex(index row.Constraint) string {
	parts := make([]string, len(index.Columns))
	for i, column := range index.Columns {
		if parts[i] = syntax.Quote(column.Name); d.long[column.Name] {
			parts[i] += fmt.Sprintf("(%d)", d.shortLength(column.Name, maxKeyLength/int64(len(parts))))
		}
		if column.Descending {
			parts[i] += " DESC"
		}
	}
	sql := "KEY "
	if index.Type == row.UniqueKey {
		sql = "UNIQUE KEY "
	}
	if index.Name != "" {
		sql += syntax.Quote(index.Name) + " "
	}
	return sql + "(" + strings.Join(parts, ", ") + ")"
}

// shortLength returns the column's length, or most if it is greater or unbounded.
func (d *design) shortLength(name string, most int64) int64 {
	if length := d.table.Columns[d.table.Index(name)].Length; length > 0 {
		return min(length, most)
	}
	return most
}

// keyLength returns the length that lets a column be wholly in each of its unique keys, or 0 if it is in none.
func (d *design) keyLength(name string) (length int64) {
	keys := (&dialect.Relation{PrimaryKey: d.table.PrimaryKey, Constraints: d.table.Constraints}).UniqueKeys()
	for _, key := range keys {
		if !slices.Contains(key, name) {
			continue
		}
		var sharers int64
		for _, member := range key {
			if i := d.table.Index(member); i >= 0 && d.table.Columns[i].Type.ID.Layout() == row.InBytes {
				sharers++
			}
		}
		if fit := d.shortLength(name, maxKeyLength/max(sharers, 1)); length == 0 || fit < length {
			length = fit
		}
	}
	return length
}

func (d *design) typeName(column row.Column) string {
	switch t := column.Type; t.ID {
	case row.Boolean:
		return "tinyint(1)"
	case row.TinyInt, row.SmallInt, row.Int, row.BigInt, row.Float, row.Double, row.Date:
		return t.ID.String()
	case row.Decimal:
		if t.Precision == 0 {
			return row.DecimalOf(maxPrecision, maxScale).String()
		}
		return row.DecimalOf(min(t.Precision, maxPrecision), min(t.Scale, maxScale)).String()
	case row.Time:
		return fmt.Sprintf("time(%d)", dialect.FractionDigits(column))
	case row.Timestamp, row.TimestampTZ:
		// TIMESTAMP holds only 1970 to 2038.
		return fmt.Sprintf("datetime(%d)", dialect.FractionDigits(column))
	case row.String:
		if dialect.IsJSON(d.table, column) {
			return "json"
		}
		if dialect.IsUUID(d.table, column) {
			return "char(36)"
		}
		return d.sized(column, "varchar", "longtext")
	case row.Bytes, row.BinaryVector:
		return d.sized(column, "varbinary", "longblob")
	case row.Array, row.Map, row.Row, row.SparseFloatVector:
		d.long[column.Name] = true
		return "json"
	default:
		return "longtext"
	}
}

func (d *design) sized(column row.Column, bounded, unbounded string) string {
	length := d.keyLength(column.Name)
	if length == 0 {
		if length = column.Length; length == 0 || length > d.lengthLeft {
			d.long[column.Name] = true
			return unbounded
		}
		d.long[column.Name] = length > maxKeyLength/4
	}
	d.lengthLeft -= length
	return fmt.Sprintf("%s(%d)", bounded, length)
}
