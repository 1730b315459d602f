package file_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	parquetio "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// leaf is a column of 32-bit or 64-bit integers or of INT96, with its levels.
type leaf struct {
	values                 []int64
	definition, repetition []int16
}

// rawParquet writes a file of any schema, as the library's high-level writer would not.
func rawParquet(t *testing.T, field schema.Node, notes []string, leaves ...leaf) string {
	var content bytes.Buffer
	keyValues := metadata.NewKeyValueMetadata()
	for _, note := range notes {
		key, value, _ := strings.Cut(note, "=")
		require.NoError(t, keyValues.Append(key, value))
	}
	w := parquetio.NewParquetWriter(&content, group("root", required, schema.ConvertedTypes.None, field),
		parquetio.WithWriteMetadata(keyValues),
		parquetio.WithWriterProps(parquet.NewWriterProperties(parquet.WithDictionaryDefault(false))))
	rows, err := w.AppendRowGroupChecked()
	require.NoError(t, err)
	for _, l := range leaves {
		column, err := rows.NextColumn()
		require.NoError(t, err)
		var narrow []int32
		var packed []parquet.Int96
		for _, value := range l.values {
			narrow, packed = append(narrow, int32(value)), append(packed, parquet.NewInt96([3]uint32{2: uint32(value)}))
		}
		switch column := column.(type) {
		case *parquetio.Int32ColumnChunkWriter:
			_, err = column.WriteBatch(narrow, l.definition, l.repetition)
		case *parquetio.Int64ColumnChunkWriter:
			_, err = column.WriteBatch(l.values, l.definition, l.repetition)
		case *parquetio.Int96ColumnChunkWriter:
			_, err = column.WriteBatch(packed, l.definition, l.repetition)
		}
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return content.String()
}

var required, optional, repeated = parquet.Repetitions.Required, parquet.Repetitions.Optional,
	parquet.Repetitions.Repeated

func group(name string, how parquet.Repetition, kind schema.ConvertedType, parts ...schema.Node) *schema.GroupNode {
	return schema.MustGroup(schema.NewGroupNodeConverted(name, how, parts, kind, -1))
}

func number(name string, how parquet.Repetition) schema.Node {
	return schema.NewInt32Node(name, how, -1)
}

func TestParquetListsAndMapsOfOlderWriters(t *testing.T) {
	kinds := schema.ConvertedTypes
	list := func(middle schema.Node) schema.Node { return group("v", required, kinds.List, middle) }
	flat := leaf{[]int64{7, 8}, []int16{1, 1}, []int16{0, 1}}
	deep := leaf{[]int64{7, 8, 9}, []int16{2, 2, 2}, []int16{0, 2, 1}}
	nullable := leaf{[]int64{7, 8}, []int16{2, 2}, []int16{0, 1}}
	for _, c := range []struct {
		want   string
		field  schema.Node
		leaves []leaf
	}{
		{`[7,8]`, number("v", repeated), []leaf{flat}},
		{`[7,8]`, list(number("array", repeated)), []leaf{flat}},
		{`[7,8]`, list(group("bag", repeated, kinds.None, number("array_element", optional))), []leaf{nullable}},
		{`[{"n":7},{"n":8}]`, list(group("array", repeated, kinds.None, number("n", required))), []leaf{flat}},
		{`[{"n":7},{"n":8}]`, list(group("v_tuple", repeated, kinds.None, number("n", required))), []leaf{flat}},
		{`[[7,8],[9]]`, list(group("array", repeated, kinds.List, number("array", repeated))), []leaf{deep}},
		{`[{"n":[7,8]},{"n":[9]}]`, list(group("e", repeated, kinds.None, number("n", repeated))), []leaf{deep}},
		{`[{"7":7,"8":8},{"9":9}]`, list(group("array", repeated, kinds.Map,
			group("map", repeated, kinds.MapKeyValue, number("key", required), number("value", required)))),
			[]leaf{deep, deep}},
		{`{"7":7,"8":8}`, group("v", required, kinds.MapKeyValue,
			group("map", repeated, kinds.None, number("key", optional), number("value", required))),
			[]leaf{nullable, flat}},
	} {
		fsys := disk(t, files{"out": rawParquet(t, c.field, nil, c.leaves...)})
		assert.Equal(t, []string{`{"v":` + c.want + "}"}, goodRows(t, fsys, fromParquet))
	}
}

func TestParquetInSparksLegacyCalendar(t *testing.T) {
	typed := func(logical schema.LogicalType, physical parquet.Type) schema.Node {
		return schema.MustPrimitive(schema.NewPrimitiveNodeLogical("v", required, logical, physical, -1, -1))
	}
	const spark, julian1000, microsPerDay = "org.apache.spark.", -354_280, 86_400_000_000
	date, int96 := typed(schema.DateLogicalType{}, parquet.Types.Int32), schema.NewInt96Node("v", required, -1)
	instant := typed(schema.NewTimestampLogicalType(true, schema.TimeUnitMicros), parquet.Types.Int64)
	local := typed(schema.NewTimestampLogicalType(false, schema.TimeUnitMicros), parquet.Types.Int64)
	legacy := []string{spark + "version=3.5.1", spark + "legacyDateTime=", spark + "timeZone=UTC"}
	for _, c := range []struct {
		field schema.Node
		notes []string
		value int64
		want  string
	}{
		{date, legacy, -719_164, "0001-01-01"},
		{date, legacy, julian1000 + 31 + 28, "1000-03-01"},
		{date, legacy, -141_428, "1582-10-04"},
		{date, legacy, -141_427, "1582-10-15"},
		{date, []string{spark + "version=2.4.8"}, julian1000, "1000-01-01"},
		{date, []string{spark + "sql.parquet.row.metadata={}"}, julian1000, "1000-01-01"},
		{date, []string{"writer.date.proleptic=false"}, julian1000, "1000-01-01"},
		{date, []string{spark + "version=3.0.0", spark + "sql.parquet.row.metadata={}"}, julian1000, "1000-01-06"},
		{date, nil, julian1000, "1000-01-06"},
		{instant, legacy, julian1000*microsPerDay + 1e6, "1000-01-01T00:00:01Z"},
		{local, legacy, julian1000 * microsPerDay, "1000-01-06T00:00:00"},
		{int96, legacy, julian1000 + 2_440_588, "1000-01-06T00:00:00"},
		{int96, []string{spark + "version=3.0.3"}, julian1000 + 2_440_588, "1000-01-01T00:00:00"},
		{int96, []string{spark + "version=4.0.0", spark + "legacyINT96="},
			julian1000 + 2_440_588, "1000-01-01T00:00:00"},
	} {
		fsys := disk(t, files{"out": rawParquet(t, c.field, c.notes, leaf{values: []int64{c.value}})})
		assert.Equal(t, []string{`{"v":"` + c.want + `"}`}, goodRows(t, fsys, fromParquet), c.notes)
	}

	nested := group("n", required, schema.ConvertedTypes.None, date)
	fsys := disk(t, files{"out": rawParquet(t, nested, legacy, leaf{values: []int64{julian1000}})})
	assert.Equal(t, []string{`{"n":{"v":"1000-01-01"}}`}, goodRows(t, fsys, fromParquet))

	j, err := readAll(t, disk(t, files{"out": rawParquet(t, instant,
		[]string{spark + "legacyDateTime=", spark + "timeZone=Asia/Tokyo"},
		leaf{values: []int64{julian1000 * microsPerDay, 0}})}), fromParquet)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"v":"1970-01-01T00:00:00Z"}`}, j.rows)
	require.Len(t, j.rejected, 1)
	assert.ErrorContains(t, j.rejected[0], `legacy calendar for the zone "Asia/Tokyo"`)
}

// withFooter returns a file whose pages and footer were edited.
func withFooter(t *testing.T, content string, edit func(pages []byte, footer *metadata.FileMetaData) []byte) string {
	end := len(content) - 8
	start := end - int(binary.LittleEndian.Uint32([]byte(content[end:])))
	footer, err := metadata.NewFileMetaData([]byte(content[start:end]), nil)
	require.NoError(t, err)
	pages := edit([]byte(content[:start]), footer)
	stored, err := footer.Serialize(t.Context())
	require.NoError(t, err)
	return string(binary.LittleEndian.AppendUint32(append(pages, stored...), uint32(len(stored)))) + "PAR1"
}

func TestParquetColumnOfAnUnknownLogicalTypeIsReadByItsPhysicalType(t *testing.T) {
	date := schema.MustPrimitive(
		schema.NewPrimitiveNodeLogical("v", required, schema.DateLogicalType{}, parquet.Types.Int32, -1, -1))
	content := withFooter(t, rawParquet(t, date, nil, leaf{values: []int64{7}}),
		func(pages []byte, footer *metadata.FileMetaData) []byte {
			footer.FileMetaData.Schema[1].ConvertedType = nil
			return pages
		})
	// The logical type is a union, whose member 6 becomes member 63.
	const dateMember, laterMember = "\x6c\x00\x00", "\x0c\x7e\x00\x00"
	require.Equal(t, 1, strings.Count(content, dateMember))
	newer := []byte(strings.Replace(content, dateMember, laterMember, 1))
	newer[len(newer)-8]++
	assert.Equal(t, []string{`{"v":7}`}, goodRows(t, disk(t, files{"out": string(newer)}), fromParquet))
}

// onePage returns a file of a single page with two 32-bit integers that may be null.
func onePage(t *testing.T, codec int, header, body []byte) string {
	return withFooter(t, rawParquet(t, number("v", optional), nil, leaf{definition: make([]int16, 2)}),
		func(_ []byte, footer *metadata.FileMetaData) []byte {
			pages := append(append([]byte("PAR1"), header...), body...)
			chunk := footer.RowGroups[0].Columns[0].MetaData
			chunk.DataPageOffset, chunk.TotalCompressedSize = 4, int64(len(pages)-4)
			setTo(&chunk.Codec, codec)
			return pages
		})
}

func setTo[T ~int64](field *T, value int) { *field = T(value) }

// thriftInts spells 32-bit fields that follow one another.
func thriftInts(values ...int) (text []byte) {
	for _, value := range values {
		text = binary.AppendVarint(append(text, 0x15), int64(value))
	}
	return text
}

func TestParquetPagesOfOtherWriters(t *testing.T) {
	const none, snappy, gzip, lz4, zstd = 0, 1, 2, 5, 6
	const plain, rle = 0, 3
	// The levels say that there are two values, which are 7 and 8.
	values := []byte("\x02\x00\x00\x00\x04\x01\x07\x00\x00\x00\x08\x00\x00\x00")
	version1 := func(codec int, body []byte, sum uint32) files {
		header := slices.Concat(thriftInts(0, len(values), len(body), int(int32(sum))),
			[]byte{0x1c}, thriftInts(2, plain, rle, rle), []byte{0, 0})
		return files{"out": onePage(t, codec, header, body)}
	}
	// A block of LZ4 may be a count of literal bytes, and those.
	literal := func(text []byte) []byte { return append([]byte{byte(len(text) << 4)}, text...) }
	sized := func(size int, rest []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(size)), rest...)
	}
	block := func(text []byte) []byte { return sized(len(text)+1, literal(text)) }
	for kind, c := range map[string]struct {
		codec int
		body  []byte
	}{
		"uncompressed": {none, values},
		"bare LZ4":     {lz4, literal(values)},
		"Hadoop's LZ4": {lz4,
			slices.Concat(sized(9, block(values[:4])), block(values[4:9]), sized(5, block(values[9:])))},
	} {
		sum := crc32.ChecksumIEEE(c.body)
		assert.Equal(t, []string{`{"v":7}`, `{"v":8}`},
			goodRows(t, disk(t, version1(c.codec, c.body, sum)), fromParquet), kind)

		c.body = bytes.Replace(c.body, []byte{8}, []byte{9}, 1)
		j, err := readAll(t, disk(t, version1(c.codec, c.body, sum)), fromParquet)
		assert.ErrorContains(t, err, "does not match its checksum", kind)
		assert.Empty(t, j.rows)
	}
	for _, codec := range []int{snappy, gzip, zstd} {
		header := slices.Concat(thriftInts(3, 2, 2), []byte{0x5c}, thriftInts(2, 2, 2, plain, 2, 0), []byte{0, 0})
		assert.Equal(t, []string{`{"v":null}`, `{"v":null}`},
			goodRows(t, disk(t, files{"out": onePage(t, codec, header, []byte{0x04, 0})}), fromParquet), codec)
	}
}

func TestParquetTimestampThatOverflowedInSpark(t *testing.T) {
	// Spark adds the microseconds before 1970 to those since, in 64 bits, and then divides them into days.
	const microsPerDay = 86_400_000_000
	micros := time.Date(290_000, 12, 31, 1, 0, 0, 0, time.UTC).UnixMicro() + 2_440_588*microsPerDay
	packed := binary.LittleEndian.AppendUint64(nil, uint64(micros%microsPerDay*1000))
	packed = binary.LittleEndian.AppendUint32(packed, uint32(micros/microsPerDay))
	fsys := exported(t, asParquet+", parquet_avro_write_fixed_as_int96 = [v]", "v = bytes",
		`{"v":"`+base64.StdEncoding.EncodeToString(packed)+`"}`)
	assert.Equal(t, []string{`{"v":"+290000-12-31T01:00:00"}`}, goodRows(t, fsys, fromParquet))
}
