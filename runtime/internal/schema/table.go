package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/row"
)

var (
	columnName    = option.String("name", "The column's name.").Required()
	columnType    = option.Raw("type", "The column's type.").Required()
	nullable      = option.Bool("nullable", "Whether the column may hold nulls.").Default(true)
	columnLength  = option.Int64("columnLength", "The greatest length of a string.")
	columnScale   = option.Int("columnScale", "The digits after the point, or the dimension of a vector.")
	defaultValue  = option.Raw("defaultValue", "The column's default value.")
	comment       = option.String("comment", "A description.")
	keyName       = option.String("name", "The key's name.")
	keyColumns    = option.Strings("columnNames", "The key's columns.").Required()
	sortedName    = option.String("columnName", "The column's name.").Required()
	sortType      = option.Enum("sortType", "The order of the index.", "ASC", "DESC").Default("ASC")
	constraintKey = option.String("constraintName", "The constraint's name.")

	constraintType = option.Enum("constraintType", "The kind of constraint.",
		row.IndexKey, row.UniqueKey, row.ForeignKey, row.VectorIndexKey).Required()
	constraintColumns = option.Objects("constraintColumns", "The constraint's columns.", sortedName, sortType,
		option.Ignored("indexName"), option.Ignored("indexType"), option.Ignored("metricType")).Required()

	fields  = option.Object("fields", "The columns, as name = type, in order.")
	columns = option.Objects("columns", "The columns in detail, in place of fields.",
		columnName, columnType, nullable, columnLength, columnScale, defaultValue, comment)
	primaryKey  = option.Object("primaryKey", "The primary key.", keyName, keyColumns)
	constraints = option.Objects("constraintKeys", "Other keys and indexes.",
		constraintKey, constraintType, constraintColumns)
	tableName   = option.String("table", "The table's name: table, database.table or database.schema.table.")
	schemaFirst = option.Bool("schema_first", "Read a name of two parts as schema.table.").Default(false)
)

// Option declares the schema block. A plugin lists it, and reads it with [Table].
var Option = option.Object("schema", "The table's name, columns and keys.",
	fields, columns, primaryKey, constraints, tableName, schemaFirst, comment, option.Ignored("partition_keys"))

// Table reads the schema block of a plugin's options. It returns nil if there is none, or if it yields no columns.
// Mistakes are recorded in options. Output is the plugin's output name, which names the table unless the block does.
func Table(options *option.Set, output string) *row.Table {
	block := Option.Get(options)
	if block == nil {
		return nil
	}
	table := &row.Table{ID: TableID(options, output), Columns: readColumns(block), Comment: comment.Get(block)}
	if len(table.Columns) == 0 {
		return nil
	}
	if key := primaryKey.Get(block); key != nil {
		table.PrimaryKey = row.Key{Name: keyName.Get(key), Columns: keyColumns.Get(key)}
		for _, name := range table.PrimaryKey.Columns {
			requireColumn(key, keyColumns.Name(), table, name)
		}
	}
	for _, entry := range constraints.Get(block) {
		constraint := row.Constraint{Name: constraintKey.Get(entry), Type: constraintType.Get(entry)}
		for _, column := range constraintColumns.Get(entry) {
			constraint.Columns = append(constraint.Columns,
				row.SortedColumn{Name: sortedName.Get(column), Descending: sortType.Get(column) == "DESC"})
		}
		table.Constraints = append(table.Constraints, constraint)
	}
	return table
}

// TableID returns the name that the schema block gives its table, or else [DefaultTableID].
func TableID(options *option.Set, output string) row.TableID {
	block := Option.Get(options)
	if block == nil || tableName.Get(block) == "" {
		return DefaultTableID(output)
	}
	id, err := ParseTableID(tableName.Get(block), schemaFirst.Get(block))
	if err != nil {
		tableName.Errorf(block, "%w", err)
	}
	return id
}

// DefaultTableID names the table of a plugin after its output, or default.default.default if that has no name.
func DefaultTableID(output string) row.TableID {
	if output == "" {
		return row.TableID{Database: "default", Schema: "default", Name: "default"}
	}
	id, err := ParseTableID(output, false)
	if err != nil {
		return row.TableID{Name: output}
	}
	return id
}

// ParseTableID reads table, database.table (schema.table if schemaFirst is set) or database.schema.table.
func ParseTableID(text string, schemaFirst bool) (row.TableID, error) {
	switch parts := strings.Split(text, "."); {
	case len(parts) > 3 || slices.Contains(parts, ""):
		return row.TableID{}, fmt.Errorf("%q is not table, database.table or database.schema.table", text)
	case len(parts) == 3:
		return row.TableID{Database: parts[0], Schema: parts[1], Name: parts[2]}, nil
	case len(parts) == 2 && schemaFirst:
		return row.TableID{Schema: parts[0], Name: parts[1]}, nil
	case len(parts) == 2:
		return row.TableID{Database: parts[0], Name: parts[1]}, nil
	default:
		return row.TableID{Name: text}, nil
	}
}

func requireColumn(set *option.Set, key string, table *row.Table, name string) {
	if table.Index(name) < 0 {
		set.Errorf(key, "there is no column %q", name).WithFix("the columns are " + strings.Join(table.Names(), ", "))
	}
}

func readColumns(block *option.Set) []row.Column {
	if fields.IsSet(block) && columns.IsSet(block) {
		columns.Errorf(block, "cannot be combined with fields").WithFix("keep one of the two")
		return nil
	}
	var result []row.Column
	if pairs := fields.Get(block); pairs != nil {
		for _, field := range pairs.Value().Fields {
			result = append(result, row.Column{Name: field.Key, Type: readType(block, field.Key, field.Value)})
		}
	}
	seen := map[string]bool{}
	for _, entry := range columns.Get(block) {
		column := readColumn(entry)
		if seen[column.Name] {
			columnName.Errorf(entry, "there are two columns named %q", column.Name)
		}
		seen[column.Name] = true
		result = append(result, column)
	}
	if len(result) == 0 {
		block.Errorf("", "the schema has no columns").WithFix("write schema { fields { name = type } }")
	}
	return result
}

func readColumn(entry *option.Set) row.Column {
	column := row.Column{
		Name: columnName.Get(entry), NotNull: !nullable.Get(entry),
		Length: max(0, columnLength.Get(entry)), Comment: comment.Get(entry),
	}
	if written := columnType.Get(entry); written != nil {
		column.Type = readType(entry, column.Name, written)
	}
	if scale, ok := columnScale.Lookup(entry); ok {
		column.Scale = &scale
		if column.Type.ID >= row.BinaryVector && column.Length == 0 {
			column.Length = int64(max(0, scale))
		}
	}
	if written := defaultValue.Get(entry); written != nil {
		text := written.Text
		if !written.IsScalar() {
			text = string(written.JSON())
		}
		column.Default = &text
	}
	return column
}

func readType(set *option.Set, column string, written *option.Value) row.Type {
	t, err := TypeOf(written)
	if placed := (*option.Error)(nil); errors.As(err, &placed) {
		set.Report(placed.Position.Errorf("column %s: %w", column, placed.Err))
		return row.Type{ID: row.String}
	}
	return t
}
