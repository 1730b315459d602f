package iceberg_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/stretchr/testify/require"
)

// addDefaulted adds the column v, given the JSON of its type and of its initial default.
func (f *fixture) addDefaulted(ofType, value string) {
	f.rewriteMetadata(fmt.Sprintf(`{"id":9,"name":"v","required":false,"type":%s,"initial-default":%s}`, ofType, value))
}

func TestFillsNestedDefaults(t *testing.T) {
	const (
		point = `{"type":"struct","fields":[{"id":20,"name":"x","required":false,"type":"long"},
			{"id":21,"name":"y","required":false,"type":"long","initial-default":9007199254740993}]}`
		list = `{"type":"list","element-id":%d,"element-required":false,"element":%s}`
		maps = `{"type":"map","key-id":12,"key":"string","value-id":13,"value-required":false,"value":%s}`
	)
	f := newPeople(t, "format-version", "3")
	f.append(persons(1, 2)...)
	longs := fmt.Sprintf(list, 10, `"long"`)
	for _, c := range [][3]string{
		{point, `{}`, `{"x":null,"y":9007199254740993}`},
		{point, `{"20":-9007199254740993,"21":null}`, `{"x":-9007199254740993,"y":null}`},
		{longs, `[]`, `[]`},
		{longs, `[null, 9007199254740993, 1]`, `[null,9007199254740993,1]`},
		{fmt.Sprintf(list, 10, `"date"`), `["1969-12-31",null]`, `["1969-12-31",null]`},
		{fmt.Sprintf(list, 10, `"decimal(9, 2)"`), `[null,"1.50"]`, `[null,1.50]`},
		{fmt.Sprintf(list, 11, longs), `[[1],null,[],[2,3]]`, `[[1],null,[],[2,3]]`},
		{fmt.Sprintf(list, 10, point), `[null,{"20":1}]`, `[null,{"x":1,"y":9007199254740993}]`},
		{fmt.Sprintf(maps, `"string"`), `{"keys":[],"values":[]}`, `{}`},
		{fmt.Sprintf(maps, `"string"`), `{"keys":["a","b"],"values":[null,"c"]}`, `{"a":null,"b":"c"}`},
		{fmt.Sprintf(maps, longs), `{"keys":["a"],"values":[[7]]}`, `{"a":[7]}`},
	} {
		f.addDefaulted(c[0], c[1])
		require.Equal(t, []string{`{"id":1,"name":"n1","v":` + c[2] + "}", `{"id":2,"name":"n2","v":` + c[2] + "}"},
			read(t, f.options("")), c[1])
	}
	for _, c := range [][2]string{
		{longs, `7`}, {point, `[1]`}, {point, `{"x":1}`},
		{fmt.Sprintf(maps, `"long"`), `{"keys":["a"],"values":[]}`}, {fmt.Sprintf(maps, `"long"`), `{"a":1}`},
	} {
		f.addDefaulted(c[0], c[1])
		requirePermanent(t, readError(t, f.options(""), false), "the initial default")
	}
}

func TestReadsDatesThatWerePromotedToTimestamps(t *testing.T) {
	schema := ice.NewSchema(0, idField, ice.NestedField{ID: 2, Name: "day", Type: ice.PrimitiveTypes.Date},
		ice.NestedField{ID: 3, Name: "days", Type: &ice.ListType{ElementID: 4, Element: ice.PrimitiveTypes.Date}})
	byDay := ice.NewPartitionSpec(
		ice.PartitionField{SourceIDs: []int{2}, FieldID: 1000, Name: "day", Transform: ice.IdentityTransform{}})
	for _, spec := range []*ice.PartitionSpec{ice.UnpartitionedSpec, &byDay} {
		f := newWarehouse(t, t.TempDir()).create("days", schema, catalog.WithPartitionSpec(spec),
			catalog.WithProperties(ice.Properties{"format-version": "3"}))
		f.append(`{"id":1,"day":"1969-12-31","days":[null,"2024-02-29"]}`, `{"id":2}`)
		path := strings.TrimPrefix(f.MetadataLocation(), "file://")
		metadata, err := os.ReadFile(path)
		require.NoError(t, err)
		promote := func(to string) {
			require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(metadata), `"date"`, to)), 0o600))
		}
		for _, to := range []string{`"timestamp"`, `"timestamp_ns"`} {
			promote(to)
			require.ElementsMatch(t, []string{
				`{"id":1,"day":"1969-12-31T00:00:00","days":[null,"2024-02-29T00:00:00"]}`,
				`{"id":2,"day":null,"days":null}`,
			}, read(t, f.options("")))
		}
		promote(`"timestamptz"`)
		requirePermanent(t, readError(t, f.options(""), false), "timestamptz")
	}
}
