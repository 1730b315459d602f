package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/row"
)

func TestSpeltFieldsReadBack(t *testing.T) {
	text := row.Type{ID: row.String}
	odd := row.RowOf(
		row.Field{Name: `a > "b", (c`, Type: row.DecimalOf(5, 2)}, row.Field{Name: "null", Type: row.ArrayOf(text)})
	want := row.RowOf(row.Field{Name: "plain", Type: odd},
		row.Field{Name: "in.side", Type: row.MapOf(text, row.RowOf(row.Field{Name: "x", Type: row.ArrayOf(odd)}))})
	read := func(fields []row.Field) row.Type {
		options := jobfile.MustOptions("schema { fields " + schema.Spell(fields, "") + "}")
		table := schema.Table(options, "")
		require.NoError(t, options.Err())
		return table.RowType()
	}
	assert.Equal(t, want.String(), read(want.Children).String())

	for _, wrap := range []func(row.Type) row.Type{row.ArrayOf, func(t row.Type) row.Type { return t }} {
		deep := text
		for range 100 {
			deep = row.RowOf(row.Field{Name: "x", Type: wrap(deep)})
		}
		assert.Contains(t, read(deep.Children).String(), "string")
	}
}
