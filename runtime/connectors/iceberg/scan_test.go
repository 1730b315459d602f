package iceberg_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/connectortest"
	"github.com/culvert/culvert/runtime/connectors/iceberg"
	"github.com/culvert/culvert/runtime/row"
)

// inRanges has a table cut each file into a split for every ten rows, and mark deleted rows rather than rewrite files.
var inRanges = []string{
	"write.parquet.row-group-limit", "10", "read.split.target-size", "1", "write.delete.mode", "merge-on-read",
}

func TestSuite(t *testing.T) {
	t.Run("snapshot", func(t *testing.T) {
		t.Parallel()
		f := newPeople(t, inRanges...)
		f.append(persons(series(0, 30)...)...)
		f.delete(0, 14, 29)
		input := connectortest.Input{Options: f.options(""), Rows: persons(append(series(1, 14), series(15, 29)...)...)}
		connectortest.TestSource(t, connectortest.Source{
			Plugin: iceberg.Source(),
			Input:  func(testing.TB) connectortest.Input { return input },
			Stalled: func(t testing.TB) string {
				return fmt.Sprintf("iceberg.catalog.config { type = rest, uri = %q, credential = \"a:b\" }, table = t",
					silentServer(t))
			},
		})
	})
	t.Run("stream", func(t *testing.T) {
		t.Parallel()
		connectortest.TestSource(t, connectortest.Source{
			Plugin:    iceberg.Source(),
			Streaming: true,
			Input: func(t testing.TB) connectortest.Input {
				f := newPeople(t)
				appendRows := func(from int) []string {
					rows := persons(series(from, from+6)...)
					f.append(rows...)
					return rows
				}
				return connectortest.Input{
					Options: f.options("stream_scan_strategy = FROM_EARLIEST_SNAPSHOT"),
					Rows:    append(appendRows(0), appendRows(6)...),
					Append:  func() []string { return appendRows(12) },
				}
			},
		})
	})
}

func TestDescribesTheTable(t *testing.T) {
	f := newPeople(t)
	j := mustPlan(t, f.options(""), false)
	described := j.source.Describe().Tables[0]
	require.Equal(t, "db.people", described.ID.String())
	require.Equal(t, []string{"id"}, described.PrimaryKey.Columns)
	require.Equal(t, row.Column{Name: "id", Type: row.Type{ID: row.Int}, NotNull: true, Declared: "int"},
		described.Columns[0])
	require.Empty(t, j.mustPoll())
}

func TestTravelsInTimeAndSchema(t *testing.T) {
	f := newPeople(t)
	first := f.append(persons(1)...)
	made := f.CurrentSnapshot().TimestampMs
	f.alter(func(u *table.UpdateSchema) *table.UpdateSchema {
		return u.RenameColumn([]string{"name"}, "label").
			AddColumn([]string{"name"}, ice.PrimitiveTypes.Bool, "", false, nil)
	})
	f.append(`{"id":2,"label":"x","name":true}`)

	require.ElementsMatch(t, []string{`{"id":1,"label":"n1","name":null}`, `{"id":2,"label":"x","name":true}`},
		read(t, f.options("")))
	require.ElementsMatch(t, []string{`{"name":null}`, `{"name":true}`},
		read(t, f.options("schema { fields { name = boolean } }")))
	require.Equal(t, persons(1), read(t, f.options("use_snapshot_id = %d", first)))
	require.Equal(t, persons(1), read(t, f.options("use_snapshot_timestamp = %d", made+1)))
	requirePermanent(t, readError(t, f.options("use_snapshot_timestamp = %d", made-1), false), "no snapshot as old as")
	requirePermanent(t, readError(t, f.options("use_snapshot_id = 7"), false), "there is no snapshot 7")
}

func TestProjects(t *testing.T) {
	f := newPeople(t)
	f.append(persons(1)...)
	j := mustPlan(t, f.options("schema { fields { NAME = int, id = bigint } }"), false)
	require.Equal(t, []string{`{"name":"n1","id":1}`}, j.mustPoll())
	require.Equal(t, row.BigInt, j.source.Describe().Tables[0].Columns[1].Type.ID)
	require.Contains(t, j.log.String(), "column=name type=string declared=int")
	withoutKey := mustPlan(t, f.options("schema { fields { name = string } }"), false)
	require.Empty(t, withoutKey.source.Describe().Tables[0].PrimaryKey)

	requirePermanent(t, readError(t, f.options("schema { fields { Name = string } }, case_sensitive = true"), false),
		`the column "Name", which the table lacks; did you mean "name"?`)
}

func TestRefusesATypeOnlyIfItIsRead(t *testing.T) {
	schema := ice.NewSchema(0, idField, ice.NestedField{ID: 2, Name: "v", Type: ice.VariantType{}})
	f := newWarehouse(t, t.TempDir()).create("t", schema, catalog.WithProperties(ice.Properties{"format-version": "3"}))
	requirePermanent(t, readError(t, f.options(""), false), `column "v": the type variant is not supported`)
	require.Empty(t, read(t, f.options("schema { fields { id = int } }")))
}

func TestFillsPartitionColumnsThatAFileLacks(t *testing.T) {
	f := newWarehouse(t, t.TempDir()).create("imported", people, catalog.WithPartitionSpec(&byName))
	file := f.entry(ice.EntryContentData, "n7", ice.NewSchema(0, idField), `{"id":7}`)
	f.change(func(ctx context.Context, tx *table.Transaction) error {
		return tx.AddDataFiles(ctx, []ice.DataFile{file.Build()}, nil)
	})
	require.Equal(t, persons(7), read(t, f.options("")))
	require.Equal(t, []string{`{"name":"n7"}`}, read(t, f.options("schema { fields { name = string } }")))
}

// rewriteMetadata gives the table a next version, compressed, in which its columns are followed by more.
func (f *fixture) rewriteMetadata(moreFields string) {
	content, err := os.ReadFile(f.MetadataLocation())
	require.NoError(f.t, err)
	end := regexp.MustCompile(`"name":"name"[^}]*}`)
	require.Regexp(f.t, end, string(content))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(end.ReplaceAll(content, []byte("$0,"+moreFields)))
	require.NoError(f.t, errors.Join(err, packer.Close()))
	require.NoError(f.t, os.WriteFile(f.warehouse+"/db/people/metadata/v10.gz.metadata.json", packed.Bytes(), 0o600))
}

func TestFillsInitialDefaults(t *testing.T) {
	f := newPeople(t, "format-version", "3")
	f.append(persons(1)...)
	for _, c := range [][3]string{
		{"boolean", `true`}, {"int", `-7`}, {"long", `9007199254740991`}, {"float", `1.5`}, {"double", `0.1`},
		{"string", `"é"`}, {"date", `"1969-12-31"`}, {"time", `"22:31:08.123456"`},
		{"timestamp", `"2017-11-16T22:31:08.123456"`}, {"timestamp_ns", `"2017-11-16T22:31:08.123456789"`},
		{"timestamptz", `"2017-11-16T22:31:08+00:00"`, `"2017-11-16T22:31:08Z"`},
		{"uuid", `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`},
		{"decimal(9, 2)", `"-14.20"`, `-14.20`}, {"binary", `"00ff"`, `"AP8="`}, {"unknown", `null`},
		{"long", `9007199254740993`}, {"long", `-9223372036854775808`}, {"long", `5e3`, `5000`},
		{"decimal(38, 9)", `"12345678901234567890123456789.123456789"`, `12345678901234567890123456789.123456789`},
		{"timestamp", `"1969-12-31"`, `"1969-12-31T00:00:00"`}, {"string", `"2020-01-01"`},
	} {
		f.addDefaulted(strconv.Quote(c[0]), c[1])
		require.Equal(t, []string{`{"id":1,"name":"n1","v":` + cmp.Or(c[2], c[1]) + "}"}, read(t, f.options("")), c[0])
	}
	for _, c := range [][2]string{{"int", "2147483648"}, {"long", "1.5"}, {"long", "9223372036854775808"}} {
		f.addDefaulted(strconv.Quote(c[0]), c[1])
		requirePermanent(t, readError(t, f.options(""), false), "the initial default")
	}
	f.rewriteMetadata(`{"id":9,"name":"v","required":true,"type":"long"}`)
	requirePermanent(t, readError(t, f.options(""), false), `column "v": the file lacks it`)
}

func TestRefusesAFileThatDoesNotFit(t *testing.T) {
	asText := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "id", Type: ice.PrimitiveTypes.String})
	f := newPeople(t)
	f.append(persons(1)...)
	for cause, record := range map[string]arrow.RecordBatch{
		`column "id": the file has a utf8, which cannot be read as int`: f.record(asText, true, `{"id":"1"}`),
		"its columns have no ids": f.record(people, false, persons(1)...),
	} {
		require.NoError(t, os.Rename(f.writeFile(record), f.dataFiles()[0].FilePath()))
		f.change(func(_ context.Context, tx *table.Transaction) error {
			return tx.RemoveProperties([]string{table.DefaultNameMappingKey})
		})
		requirePermanent(t, readError(t, f.options(""), false), cause)
	}
}

func TestReportsADamagedFile(t *testing.T) {
	f := newPeople(t)
	f.append(persons(series(0, 100)...)...)
	path := strings.TrimPrefix(f.dataFiles()[0].FilePath(), "file://")
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	shorter, err := os.ReadFile(f.writeFile(f.record(people, true, persons(1)...)))
	require.NoError(t, err)
	for _, content := range [][]byte{nil, sound[:len(sound)/2], append(make([]byte, 100), sound[100:]...), shorter} {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		requirePermanent(t, readError(t, f.options(""), false), path)
	}
	require.NoError(t, os.Remove(path))
	requirePermanent(t, readError(t, f.options(""), false), path)
}

func TestKeepsChunksOfWideRowsSmall(t *testing.T) {
	f := newPeople(t)
	var rows []string
	for id := range 40 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"name":%q}`, id, strings.Repeat("x", row.TargetBytes/4)))
	}
	f.append(rows...)
	j := mustPlan(t, f.options(""), false)
	require.Equal(t, rows, j.mustPoll())
	require.LessOrEqual(t, j.largestChunk, 4)
}

func TestListsTablesAndFailsThemOneByOne(t *testing.T) {
	f := newPeople(t)
	first := f.append(persons(1)...)
	f.append(persons(2)...)
	broken := f.create("broken", people)
	broken.append(persons(3)...)
	require.NoError(t, os.Remove(strings.TrimPrefix(broken.CurrentSnapshot().ManifestList, "file://")))
	j := mustPlan(t, f.catalogOptions()+fmt.Sprintf(
		"table_list = [{ table = absent }, { table = broken }, { table = people, use_snapshot_id = %d }]",
		first), false)
	info := j.source.Describe()
	require.Len(t, info.Tables, 2)
	require.Equal(t, "db.absent", info.Failed[0].ID.String())

	enumerator, err := j.source.NewEnumerator(t.Context(), j.attempt(), nil)
	require.NoError(t, err)
	defer enumerator.Close()
	_, err = enumerator.Discover(t.Context())
	var failure *connector.TableError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, "db.broken", failure.Table)
	found, err := enumerator.Discover(t.Context())
	require.NoError(t, err)
	require.True(t, found.Done)
	require.Len(t, found.Splits, 1)
	require.Equal(t, "db.people", found.Splits[0].Table)
}

func TestRefusesBadOptions(t *testing.T) {
	const hadoop = "iceberg.catalog.config { type = hadoop, warehouse = w }\n"
	for _, c := range []struct {
		options, cause string
		streaming      bool
	}{
		{"iceberg.catalog.config { type = hive, uri = x }, table = t", "a hive catalog is not supported", false},
		{`iceberg.catalog.config { catalog-impl = "a.b.GlueCatalog" }, table = t`, "a glue catalog is not supported",
			false},
		{"iceberg.catalog.config { warehouse = w }, table = t", "type is missing", false},
		{"iceberg.catalog.config { type = rest }, table = t", "a rest catalog needs uri", false},
		{`iceberg.catalog.config { type = sql, uri = "oracle://u:hunter2@h/d" }, table = t`,
			"must be a JDBC or SQLAlchemy URL", false},
		{`iceberg.catalog.config { type = hadoop, warehouse = "gs://b/w" }, table = t`, "only local, s3 and hdfs",
			false},
		{"table = t", "iceberg.catalog.config", false},
		{hadoop, "table: is required", false},
		{hadoop + "table = t", "there is no vN.metadata.json in w/default/t/metadata", false},
		{hadoop + "table = t, iceberg.hadoop-conf-path = nowhere", "there is no core-site.xml", false},
		{hadoop + "table = t, table_list = [{ table = u }]", "cannot be combined with table_list", false},
		{hadoop + "table_list = [{ table = u }, { table = u }]", "default.u is listed twice", false},
		{hadoop + "table = t, use_snapshot_id = 1, end_snapshot_id = 2", "cannot be combined with end_snapshot_id",
			false},
		{hadoop + "table = t, end_snapshot_id = 2", "is for batch jobs", true},
		{hadoop + "table = t, start_snapshot_id = 2", "has no effect with FROM_LATEST_SNAPSHOT", true},
		{hadoop + "table = t, stream_scan_strategy = FROM_SNAPSHOT_TIMESTAMP", "needs start_snapshot_timestamp", true},
	} {
		_, err := plan(t, c.options, c.streaming)
		require.ErrorContains(t, err, c.cause, c.options)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
