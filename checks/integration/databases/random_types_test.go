//go:build integration

package databases_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/checks/internal/databases"
)

// meaning says how the text that a client shows for a value is to be understood.
type meaning string

const (
	asExact  meaning = "exact"
	asFloat  meaning = "float"
	asDouble meaning = "double"
	asText   meaning = "text"
	asPadded meaning = "padded"
	asBytes  meaning = "bytes"
	asBits   meaning = "bits"
	asMoment meaning = "moment"
	asJSON   meaning = "json"
	asNull   meaning = "null"
	// asOwn is text, and asOwnBytes bytes, in a form that only the type itself gives a meaning.
	asOwn      meaning = "own"
	asOwnBytes meaning = "own bytes"
)

// columnType is a declaration with its edge values, as SQL.
type columnType struct {
	declaration string
	meaning     meaning
	// keyable is set if the type can be a key.
	keyable bool
	values  []string
	// draw, if set, makes further values.
	draw func(*rand.Rand) string
}

func typeOf(declaration string, m meaning, values ...string) columnType {
	return columnType{declaration: declaration, meaning: m, values: values}
}

func keyType(declaration string, m meaning, values ...string) columnType {
	return columnType{declaration: declaration, meaning: m, values: values, keyable: true}
}

func (c columnType) drawing(draw func(*rand.Rand) string) columnType {
	c.draw = draw
	return c
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (c columnType) value(random *rand.Rand) string {
	if c.draw != nil && random.IntN(2) == 0 {
		return c.draw(random)
	}
	return oneOf(random, c.values)
}

func drawDecimal(whole, fraction int) func(*rand.Rand) string {
	return func(random *rand.Rand) string {
		text := oneOf(random, []string{"0", "-0"})
		for range random.IntN(whole + 1) {
			text += strconv.Itoa(random.IntN(10))
		}
		for i := range random.IntN(fraction + 1) {
			text += "."[min(i, 1):] + strconv.Itoa(random.IntN(10))
		}
		return "'" + text + "'"
	}
}

func drawFloat(bits, exponent int) func(*rand.Rand) string {
	return func(random *rand.Rand) string {
		power := oneOf(random, []int{0, 3, random.IntN(2*exponent) - exponent})
		return "'" + strconv.FormatFloat(random.NormFloat64()*math.Pow10(power), 'e', -1, bits) + "'"
	}
}

func drawJSON(random *rand.Rand) string {
	return fmt.Sprintf(`'{"k": [%s]}'`, strings.Trim(drawFloat(64, 30)(random), "'"))
}

// Each of these texts fits 30 characters, and looks like a value of some other type or trips a comparison.
var (
	latinTexts = []string{
		"''", "' '", "'a'", "'A'", "'a '", "'á'", "'it''s'", "'NULL'", "'a,b'", "'b,a'", "'true'", "'0'", "'1'", "'007'",
		"' 12 '", "'24'", "'1.50'", "'1.005'", "'1e2'", "'-0'", "'0x1F'", "'1_000'", "'1,234'", "'NaN'", "'1e400'",
		"'9007199254740993'", "'12345678901234567890123'", "'2024-02-29'", "'2024-02-30'", "'01/02/2024'", "'now'",
		"'2024-02-29 23:59:59.5'", "'2024-02-29 23:59:59.1234567'", "'2024-02-29 23:00:00+02'", "'12:00:00'",
		"'12:00:00.05'", "'25:00:00'", "'0000-00-00'", `'{"a": 1, "a": 2}'`, "'[0.1, 1e-400]'", "'{1,2}'",
	}
	anyTexts = slices.Concat(latinTexts, []string{"'😀'", "'ą€'", "'\t\n\r'", "'ß'", "'\u00a0'"})
	jsons    = []string{
		"'null'", "'1'", `'"a"'`, "'[]'", `'{"b": 1, "a": [true, "é😀"]}'`, "'[9007199254740993, 1.10]'",
		"'[12345678901234567.89]'", "'[18446744073709551616]'", "'[0.9999999999999999]'",
	}
	uuids   = []string{"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "'00000000-0000-0000-0000-000000000000'"}
	bigints = []string{
		"0", "1", "-1", "24", "2024", "20240229", "16777217", "9007199254740993", "4611686018427387904",
		"9223372036854775807", "-9223372036854775808",
	}
	floats  = []string{"0", "1", "0.1", "-1.5", "16777216", "1e-37", "3.4e38", "1e15"}
	doubles = slices.Concat(floats, []string{
		"0.30000000000000004", "1.005", "16777217", "1e23", "2.2250738585072014e-308", "1.7976931348623157e308",
	})
	dates   = []string{"'2024-02-29'", "'1970-01-01'", "'0001-01-01'", "'1582-10-10'", "'9999-12-31'"}
	clocks  = []string{"'00:00:00'", "'23:59:59'", "'12:00:00.5'", "'01:02:03.000004'"}
	moments = []string{
		"'2024-02-29 00:00:00'", "'2024-03-31 02:30:00.5'", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:06.999999'",
	}
	farMoments = slices.Concat(moments, []string{"'1969-12-31 23:59:59.999999'", "'0001-01-01 00:00:00'"})
)

func with(values []string, more ...string) []string { return slices.Concat(values, more) }

var serverTypes = []columnType{
	keyType("smallint", asExact, "0", "1", "-32768", "32767"),
	keyType("int", asExact, "0", "2", "2024", "16777217", "-2147483648", "2147483647"),
	keyType("bigint", asExact, bigints...).drawing(drawDecimal(18, 0)),
	keyType("decimal(9, 2)", asExact, "0", "1", "-0.01", "9999999.99").drawing(drawDecimal(7, 2)),
	keyType("decimal(20, 0)", asExact, "1", "18446744073709551615").drawing(drawDecimal(20, 0)),
	keyType("decimal(60, 30)", asExact, "1", "0.1", "'-1e-30'").drawing(drawDecimal(30, 30)),
	keyType("varchar(30)", asText, anyTexts...),
	keyType("varchar(2)", asText, "''", "'a'", "'a '", "'12'", "'😀😀'"),
	keyType("char(4)", asPadded, "''", "'a'", "'A'", "' a'", "'1234'", "'é'"),
	keyType("time(0)", asMoment, clocks...),
	typeOf("json", asJSON, jsons...).drawing(drawJSON),
}

var postgresTypes = slices.Concat(serverTypes, []columnType{
	keyType("boolean", asExact, "true", "false"),
	keyType("real", asFloat, with(floats, "'NaN'", "'-0'", "'1e-45'")...).drawing(drawFloat(32, 30)),
	keyType("float8", asDouble, with(doubles, "'NaN'", "'-Infinity'", "'5e-324'")...).drawing(drawFloat(64, 300)),
	keyType("numeric", asExact, "0.000", "1", "1e100", "1e-40", "'NaN'").drawing(drawDecimal(20, 20)),
	typeOf("numeric(5, -2)", asExact, "0", "1234500"),
	typeOf("numeric(70, 2)", asExact, "1", "1e66").drawing(drawDecimal(40, 2)),
	keyType("money", asExact, "0", "-0.05", "1234.5", "92233720368547758.07"),
	keyType("text", asText, with(anyTexts, `'\N\'`, "repeat('é', 300) || ' '")...),
	keyType(`text COLLATE "und-x-icu"`, asText, anyTexts...),
	keyType("name", asText, anyTexts...),
	keyType("mood", asText, "'a'", "'A'", "'😀'", "'1'"),
	typeOf("cents", asExact, "0", "1.25"),
	keyType("bytea", asBytes, "''", `'\x00'`, `'\x31'`, `'\x6120'`, `'\xc3a9'`, `'\xff5c00'`),
	keyType("date", asMoment, with(dates, "'0044-03-15 BC'", "'12345-06-07'", "'infinity'")...),
	keyType("time", asMoment, with(clocks, "'24:00'")...),
	keyType("timestamp", asMoment, with(farMoments, "'0044-03-15 12:00 BC'", "'-infinity'")...),
	keyType("timestamp(0)", asMoment, farMoments...),
	keyType("timestamptz", asMoment, with(farMoments, "'2024-01-01 05:45+05:45'")...),
	typeOf("timestamptz(2)", asMoment, farMoments...),
	keyType("uuid", asText, uuids...),
	typeOf("jsonb", asJSON, jsons...).drawing(drawJSON),
	typeOf("bigint[]", asJSON, "'{}'", "'{1,NULL,9007199254740993}'", "'{{1},{2}}'", "'[0:0]={1}'"),
	typeOf("numeric[]", asJSON, "'{1.005,NULL}'", "'{12345678901234567.89}'"),
	typeOf("numeric(6, 2)[]", asJSON, "'{1.5}'"),
	typeOf("float8[]", asJSON, "'{0.1,0.9999999999999999}'", "'{NaN}'"),
	typeOf("text[]", asJSON, `ARRAY['', 'NULL', NULL, 'a,b', '"{\}"', '😀']`, "'{1}'"),
	typeOf("timestamp(0)[]", asJSON, "'{2024-02-29 23:59:59}'"),
	typeOf("boolean[]", asJSON, "'{t,f}'"),
	typeOf("interval", asOwn, "'1 year -2 days 03:04:05.678'", "'0'"),
	typeOf("timetz", asOwn, "'12:00:00.5+05:45'"),
	typeOf("inet", asOwn, "'10.0.0.1/8'", "'::1'"),
	typeOf("bit(3)", asOwn, "B'101'"),
	typeOf("int4range", asOwn, "'[1,5)'", "'empty'"),
	typeOf("point", asOwn, "'(0.1,2)'"),
	typeOf("xml", asOwn, "'<a>é</a>'"),
	typeOf("int[][]", asOwn, "'{{1,2},{3,4}}'"),
})

const postgresPreamble = `CREATE TYPE mood AS ENUM ('a', 'A', '😀', '1'); CREATE DOMAIN cents AS numeric(9, 2)`

var mysqlFamilyTypes = slices.Concat(serverTypes, []columnType{
	keyType("tinyint(1)", asExact, "0", "1", "2"),
	keyType("tinyint unsigned", asExact, "0", "255"),
	keyType("mediumint", asExact, "1", "-8388608"),
	keyType("int unsigned", asExact, "1", "4294967295"),
	keyType("bigint unsigned", asExact, "0", "9223372036854775808", "18446744073709551615"),
	keyType("year", asExact, "0", "1901", "2155"),
	typeOf("bit(1)", asExact, "0", "1"),
	keyType("bit(12)", asBits, "0", "49", "4095"),
	keyType("float", asFloat, floats...).drawing(drawFloat(32, 30)),
	keyType("double", asDouble, doubles...).drawing(drawFloat(64, 300)),
	typeOf("float(7, 2)", asFloat, "0.1", "-0.1", "99999.99").drawing(drawDecimal(4, 2)),
	keyType("varchar(30) COLLATE utf8mb4_bin", asText, with(anyTexts, `'a\0\\'`)...),
	keyType("varchar(30) COLLATE utf8mb4_unicode_ci", asText, anyTexts...),
	keyType("varchar(30) CHARACTER SET latin1", asText, latinTexts...),
	keyType("varchar(30) CHARACTER SET utf8mb3", asText, latinTexts...),
	typeOf("varchar(30) CHARACTER SET utf16", asText, anyTexts...),
	typeOf("varchar(30) CHARACTER SET sjis", asText, "'a'", "'日本'"),
	typeOf("tinytext", asText, anyTexts...),
	typeOf("longtext", asText, with(anyTexts, "concat(repeat('é', 300), ' ')")...),
	keyType("enum('a', '2', '1', '😀', '')", asText, "'a'", "'1'", "'2'", "'😀'", "''"),
	keyType("set('a', 'b', '1')", asText, "''", "'a,b'", "'1'"),
	keyType("binary(2)", asBytes, "x'0000'", "x'6100'", "x'c3a9'", "x'ff20'"),
	keyType("varbinary(30)", asBytes, "''", "x'00'", "x'31'", "x'6120'", "x'ff5c00'"),
	typeOf("blob", asBytes, "''", "x'00'", "x'c3a9'", "x'ff5c00'"),
	typeOf("geometry", asOwnBytes, "ST_GeomFromText('POINT(0.1 2)')"),
	keyType("date", asMoment, with(dates, "'0000-00-00'", "'2024-00-01'", "'0000-01-01'")...),
	keyType("time(6)", asMoment, with(clocks, "'24:00:00'", "'-01:00:00'", "'-00:00:00.5'", "'838:59:59'")...),
	keyType("datetime", asMoment, farMoments...),
	keyType("datetime(6)", asMoment, with(farMoments, "'9999-12-31 23:59:59.999999'", "'0000-00-00'")...),
	keyType("timestamp(3)", asMoment, moments...),
})

var mariadbTypes = slices.Concat(mysqlFamilyTypes, []columnType{
	keyType("varchar(30) COLLATE utf8mb4_nopad_bin", asText, anyTexts...),
	keyType("varchar(30) COLLATE utf8mb4_uca1400_as_cs", asText, anyTexts...),
	keyType("uuid", asOwn, uuids...),
	keyType("inet6", asOwn, "'::1'", "'::ffff:10.0.0.1'"),
})

var mysqlTypes = slices.Concat(mysqlFamilyTypes, []columnType{
	keyType("varchar(30) COLLATE utf8mb4_0900_bin", asText, anyTexts...),
	keyType("varchar(30) COLLATE utf8mb4_0900_as_cs", asText, anyTexts...),
})

// In SQLite a value says for itself whether it is a number, and any column can hold any.
var sqliteTypes = []columnType{
	keyType("INTEGER", asExact, bigints...),
	keyType("INT", asExact, with(bigints, "0.5", "'a'", "1e19")...),
	keyType("REAL", asExact, with(doubles, "9e999")...).drawing(drawFloat(64, 300)),
	keyType("NUMERIC", asExact, slices.Concat(bigints, doubles)...),
	keyType("DECIMAL(9, 2)", asExact, "1", "0.1", "1.005", "9999999.99", "1e9"),
	typeOf("DECIMAL(20, 2)", asExact, "0.25", "1234567890123456.5", "123456789012345678"),
	typeOf("BOOLEAN", asExact, "0", "1", "2"),
	keyType("TEXT", asText, with(anyTexts, "'a' || char(0) || 'b'", "CAST(x'ff' AS TEXT)")...),
	keyType("TEXT COLLATE NOCASE", asText, anyTexts...),
	keyType("TEXT COLLATE RTRIM", asText, anyTexts...),
	keyType("VARCHAR(2)", asText, anyTexts...),
	keyType("UUID", asText, with(uuids, "7", "1.5", "1e23")...),
	keyType("BLOB", asBytes, "x''", "x'00'", "x'ff5c00'", "'é'"),
	keyType("DATE", asMoment, with(dates, "1700000000", "'2024-02-29 12:00:00'")...),
	keyType("TIME", asMoment, with(clocks, "'12:00'", "3600")...),
	keyType("DATETIME", asMoment,
		with(farMoments, "'2024-02-29T23:00:00+02:00'", "'2024-02-29 00:00:00.123456789'", "2460000.5")...),
	typeOf("", asText, "1", "9007199254740993", "0.1", "'007'", "x'ff'"),
}

func typesOf(server *databases.Server) []columnType {
	switch server {
	case lite:
		return sqliteTypes
	case mysql:
		return mysqlTypes
	case mariadb:
		return mariadbTypes
	default:
		return postgresTypes
	}
}
