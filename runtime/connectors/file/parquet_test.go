package file_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

const (
	asParquet   = "file_format_type = parquet"
	fromParquet = "path = out, " + asParquet
)

func TestParquetRowGroupsAreSplitsOfBoundedBatches(t *testing.T) {
	const rows = 400
	table, filler := tableWith(t, "id = int, filler = string"), []byte(strings.Repeat("x", 100_000))
	var batches []*row.Batch
	var want []string
	for i := range rows {
		batch := row.NewBatch(table)
		batch.Columns[0].Ints, batch.Columns[1].Bytes, batch.Len = []int64{int64(i)}, [][]byte{filler}, 1
		batches, want = append(batches, batch), append(want, fmt.Sprintf(`{"id":%d}`, i))
	}
	fsys := memfs.New()
	_, err := export(t, fsys, asParquet+", compress_codec = snappy", batches...)
	require.NoError(t, err)

	j := startRead(t, fsys, fromParquet+", file_split_size = 1, read_columns = [id]",
		connector.SourceConfig{Parallelism: 2})
	require.Len(t, j.splits, 3)
	require.NoError(t, j.read(2))
	require.NoError(t, j.read(-1))
	assert.Equal(t, want, j.rows)
	assert.EqualValues(t, rows, j.lines[rows-1])

	j = startRead(t, fsys, fromParquet, connector.SourceConfig{})
	require.NoError(t, j.read(4))
	assert.Len(t, j.rows, 1+3*2)
}

func TestParquetIsConvertedToADeclaredSchemaExactly(t *testing.T) {
	fsys := exported(t, asParquet, `ID = bigint, price = "decimal(6, 3)", nest = { a = int, b = bytes }`,
		`{"ID":1,"price":1.5,"nest":{"a":1,"b":"aGk="}}`, `{"ID":300}`, `{"ID":3,"price":1.555}`, `{"ID":4}`)
	j, err := readAll(t, fsys, fromParquet+schemaOf(`nest = { b = string }, id = tinyint, price = "decimal(4, 2)"`))
	require.NoError(t, err)
	assert.Equal(t, []string{`{"nest":{"b":"hi"},"id":1,"price":1.50}`, `{"nest":null,"id":4,"price":null}`}, j.rows)
	require.Len(t, j.rejected, 2)
	assert.ErrorContains(t, j.rejected[0], `.parquet:2: column "id"`)
	assert.ErrorContains(t, j.rejected[1], `.parquet:3: column "price"`)
	assert.Contains(t, j.rejected[1].Content, "1.555")

	_, err = readAll(t, fsys, fromParquet+schemaOf("prize = double"))
	assert.ErrorContains(t, err, `is it "price"?`)
	_, err = readAll(t, fsys, fromParquet+schemaOf("nest = int"))
	assert.ErrorContains(t, err, "cannot be read as int")
}

func TestDamagedParquetIsAnErrorNotACrash(t *testing.T) {
	const fields = `a = int, n = { s = string, l = "array<timestamp>" }`
	whole := onlyFile(t, exported(t, asParquet+", parquet_avro_write_timestamp_as_int96 = true", fields,
		`{"a":1,"n":{"s":"x","l":["2025-01-01"]}}`, `{"a":2,"n":{"s":"x","l":[]}}`, "{}"))
	_, err := readAll(t, disk(t, files{"out/a": whole[:len(whole)-1]}), fromParquet)
	require.ErrorContains(t, err, "out/a: not a whole")
	for i := range len(whole) {
		for _, flip := range []byte{0x02, 0xff} {
			damaged := []byte(whole)
			damaged[i] ^= flip
			_, err := readAll(t, disk(t, files{"out/a": string(damaged)}), fromParquet+schemaOf(fields))
			if err != nil {
				require.ErrorIs(t, err, connector.ErrPermanent)
			}
		}
	}
}
