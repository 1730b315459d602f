package mysql

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// The catalog is kept in utf8mb3, so it lists ? for an emoji, and in MariaDB for a byte that is no character. It also
// cuts a FLOAT to six digits and, in MySQL, bytes at their first zero. This file gets at what was declared.

var (
	quotedText = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.|'')*'`)
	label      = regexp.MustCompile(`x'[0-9a-f]*'|` + quotedText.String())
	constant   = regexp.MustCompile(`^(?:[-+]?[\d.]+(?:e[-+]?\d+)?|0x[0-9a-fA-F]*|[bxX]?` + quotedText.String() + `)$`)
	now        = regexp.MustCompile(`(?i)^current_timestamp(\(\d?\))?$`)
	onUpdate   = regexp.MustCompile(`(?i)on update (current_timestamp(\(\d?\))?)`)
	unescaper  = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r", `\Z`, "\x1a")
)

// literal spells text for a statement in which a backslash escapes.
func literal(text string) string {
	if !utf8.ValidString(text) {
		return "x'" + hex.EncodeToString([]byte(text)) + "'"
	}
	return dialect.Enclose(strings.NewReplacer(`\`, `\\`, "\x00", `\0`).Replace(text), "'")
}

// labelsOf returns the members of an ENUM or a SET.
func labelsOf(declared string) (labels []string) {
	for _, quoted := range label.FindAllString(declared, -1) {
		if digits, isHex := strings.CutPrefix(quoted, "x"); isHex {
			raw, _ := hex.DecodeString(strings.Trim(digits, "'")) // The pattern has let only digits through.
			labels = append(labels, string(raw))
		} else {
			labels = append(labels, unescaper.Replace(quoted[1:len(quoted)-1]))
		}
	}
	return labels
}

// family returns the name of a column's type, without its length or its attributes.
func family(column row.Column) string {
	return column.Declared[:strings.IndexAny(column.Declared+" ", " (")]
}

// isOutOfRow holds for the types that can only have an expression for their default.
func isOutOfRow(column row.Column) bool {
	name := family(column)
	return strings.HasSuffix(name, "text") || name == "json" ||
		column.Type.ID == row.Bytes && !slices.Contains([]string{"binary", "varbinary", "bit"}, name)
}

// defaultClause returns what follows DEFAULT, in words that both servers take.
func (c *conn) defaultClause(column row.Column, listed, extra string) string {
	name := family(column)
	switch {
	case now.MatchString(listed) && (name == "timestamp" || name == "datetime"):
		return listed
	case c.maria && constant.MatchString(listed) && !isOutOfRow(column):
		return listed
	case c.maria:
		return "(" + listed + ")"
	case strings.Contains(extra, "default_generated"):
		return "(" + storedExpression(listed) + ")"
	case name == "bit" || column.Type.ID == row.Bytes && len(listed) > len("0x"):
		return listed
	case column.Type.ID == row.Bytes:
		return "''"
	default:
		return literal(listed)
	}
}

// storedExpression undoes what MySQL's catalog does to an expression: it escapes it once more, and takes each of its
// bytes for a character.
func storedExpression(listed string) string {
	var text []byte
	for _, r := range listed {
		if r > 0xff {
			return unescaper.Replace(listed)
		}
		text = append(text, byte(r))
	}
	return unescaper.Replace(string(text))
}

// restore mends the declarations that the catalog may have garbled. A user who may not read the table goes without,
// since such a user can only be writing to it.
func (c *conn) restore(ctx context.Context, name dialect.Name, relation *dialect.Relation) error {
	for i := range relation.Columns {
		column := &relation.Columns[i]
		err := c.restoreLabels(ctx, name, relation, column)
		if err == nil {
			err = c.restoreDefault(ctx, name, column)
		}
		if err != nil && !isDenial(err) {
			return fmt.Errorf("column %q: %w", column.Name, err)
		}
	}
	return nil
}

func (c *conn) restoreDefault(ctx context.Context, name dialect.Name, column *dialect.Column) error {
	if column.Default == nil {
		return nil
	}
	listed, id := *column.Default, column.Type.ID
	expression := strings.HasPrefix(listed, "(")
	doubtful := strings.Contains(listed, "?") ||
		!expression && (id == row.Float || id == row.Bytes && column.Code != codeBit)
	if !doubtful || expression && !c.maria {
		return nil
	}
	if !expression {
		if value, known, err := c.defaultValue(ctx, name, column); known || err != nil {
			column.Default = &value
			return err
		}
	}
	create, err := c.Texts(ctx, "SHOW CREATE TABLE "+syntax.Table(name))
	if err != nil {
		return err
	}
	if clause := defaultIn(create[0][1], column.Name); clause != "" {
		if expression {
			clause = "(" + clause + ")"
		}
		column.Default = &clause
	}
	return nil
}

// defaultValue asks for the default itself. MySQL does not tell that of a NOT NULL column while the table is empty.
func (c *conn) defaultValue(
	ctx context.Context, name dialect.Name, column *dialect.Column,
) (clause string, known bool, err error) {
	quoted, form := syntax.Quote(column.Name), "hex(%s)"
	switch column.Type.ID {
	case row.Float:
		form = "%s + 0e0"
	case row.String:
		form = "hex(CONVERT(%s USING utf8mb4))"
	}
	value := fmt.Sprintf(form, "DEFAULT("+quoted+")")
	rows, err := c.Texts(ctx, "SELECT "+value+" IS NOT NULL, "+value+" FROM (SELECT 1) one LEFT JOIN (SELECT "+quoted+
		" FROM "+syntax.Table(name)+" LIMIT 1) sample ON true")
	if err != nil || rows[0][0] != "1" {
		return *column.Default, false, err
	}
	switch told := rows[0][1]; column.Type.ID {
	case row.Float:
		return told, true, nil
	case row.String:
		text, err := hex.DecodeString(told)
		return literal(string(text)), true, err
	default:
		return "x'" + told + "'", true, nil
	}
}

var sqlToken = regexp.MustCompile("(?s)`(?:[^`]|``)*`|\"(?:[^\"]|\"\")*\"|" + quotedText.String() + `|\w+|.`)

// withoutIntroducers respells text such as _utf8mb4'é', of which MariaDB would store a garbled form in a default.
func withoutIntroducers(clause string) string {
	tokens := sqlToken.FindAllString(clause, -1)
	for i := 1; i < len(tokens); i++ {
		set, introduces := strings.CutPrefix(tokens[i-1], "_")
		if !introduces || tokens[i][0] != '\'' {
			continue
		}
		if tokens[i-1] = ""; set != "utf8mb4" {
			tokens[i] = fmt.Sprintf("CONVERT(x'%x' USING %s)", labelsOf(tokens[i])[0], set)
		}
	}
	return strings.Join(tokens, "")
}

// defaultIn finds a column's default in a CREATE TABLE as the server prints it, or returns "".
func defaultIn(create, column string) string {
	tokens := sqlToken.FindAllString(create, -1)
	names := []string{syntax.Quote(column), dialect.Enclose(column, `"`), column}
	var clause strings.Builder
	inColumn, inDefault, depth := false, false, 0
	for i, token := range tokens {
		switch {
		case !inColumn:
			inColumn = i >= 3 && tokens[i-3] == "\n" && slices.Contains(names, token)
		case depth == 0 && (token == "\n" || token == "," || token == " " && clause.Len() > 0):
			return clause.String()
		case inDefault && (token != " " || depth > 0):
			clause.WriteString(token)
		case token == "DEFAULT":
			inDefault = true
		}
		if inColumn {
			depth += map[string]int{"(": 1, ")": -1}[token]
		}
	}
	return ""
}

func (c *conn) restoreLabels(
	ctx context.Context, name dialect.Name, relation *dialect.Relation, column *dialect.Column,
) error {
	kind := family(column.Column)
	if kind != "enum" && kind != "set" || !strings.Contains(column.Declared, "?") {
		return nil
	}
	labels := labelsOf(column.Declared)
	// numbers holds what stands for each doubtful label: its place in an ENUM, and its bit in a SET.
	numbers := map[string]int{}
	for i, text := range labels {
		if number := uint64(i + 1); strings.Contains(text, "?") {
			if kind == "set" {
				number = 1 << i
			}
			numbers[strconv.FormatUint(number, 10)] = i
		}
	}
	rows, err := c.lookUpLabels(ctx, name, column.Name, numbers)
	if err != nil {
		return err
	}
	for _, r := range rows {
		if i, wanted := numbers[r[0]]; wanted {
			labels[i] = r[1]
			delete(numbers, r[0])
		}
	}
	if len(numbers) > 0 {
		relation.Omitted = append(relation.Omitted, "any emoji in the unused labels of column "+column.Name)
	}
	for i, text := range labels {
		labels[i] = literal(text)
	}
	rest := column.Declared[strings.LastIndexByte(column.Declared, ')'):]
	column.Declared = kind + "(" + strings.Join(labels, ",") + rest
	return nil
}

// lookUpLabels returns pairs of a number and its label. It stores the numbers in something of the column's type, and
// where the user may not, it looks through the table's rows.
func (c *conn) lookUpLabels(
	ctx context.Context, name dialect.Name, column string, numbers map[string]int,
) (rows [][]string, err error) {
	table, quoted := syntax.Table(name), syntax.Quote(column)
	pairs := "SELECT DISTINCT CAST(" + quoted + " AS UNSIGNED), concat(" + quoted + ") FROM "
	if c.maria {
		// The first part of a recursive query gives the others its types.
		for number := range numbers {
			found, err := c.Texts(ctx, "WITH RECURSIVE r (step, "+quoted+") AS (SELECT 0, t."+quoted+
				" FROM (SELECT 1) one LEFT JOIN "+table+" t ON false UNION ALL SELECT 1, "+number+
				" FROM r WHERE step = 0) "+pairs+"r")
			if rows = append(rows, found...); err != nil {
				return nil, err
			}
		}
		return rows, nil
	}
	scratch := syntax.Table(dialect.Name{Schema: name.Schema, Table: "culvert_labels"})
	_, err = c.Exec(ctx, "CREATE TEMPORARY TABLE "+scratch+" SELECT "+quoted+" FROM "+table+" LIMIT 0")
	if errorNumber(err) != 0 {
		return c.Texts(ctx, pairs+table)
	}
	if err == nil {
		_, err = c.Exec(ctx, "INSERT INTO "+scratch+" ("+quoted+") VALUES ("+
			strings.Join(slices.Collect(maps.Keys(numbers)), "), (")+")")
	}
	if err == nil {
		rows, err = c.Texts(ctx, pairs+scratch)
	}
	_, dropErr := c.Exec(ctx, "DROP TEMPORARY TABLE "+scratch)
	return rows, cmp.Or(err, dropErr)
}
