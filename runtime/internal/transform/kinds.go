package transform

import (
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/row"
)

var (
	includeKinds = option.Strings("include_kinds", "The kinds to keep: INSERT, UPDATE_BEFORE, UPDATE_AFTER, DELETE.")
	excludeKinds = option.Strings("exclude_kinds", "The kinds to drop.")

	kindColumn   = option.String("custom_field_name", "The name of the new column.").Default("row_kind")
	kindSpelling = option.Enum("transform_type", "SHORT writes +I, and FULL writes INSERT.", "SHORT", "FULL").
			Default("SHORT")
)

var allKinds = [...]row.Kind{row.Insert, row.UpdateBefore, row.UpdateAfter, row.Delete}

func planFilterRowKind(rule *option.Set, input *row.Table) Step {
	chosen, ok := eitherOf(rule, includeKinds, excludeKinds)
	if !ok {
		return Step{}
	}
	var listed [len(allKinds)]bool
	for _, name := range chosen.Get(rule) {
		kind := slices.IndexFunc(allKinds[:], func(k row.Kind) bool { return strings.EqualFold(k.String(), name) })
		if kind < 0 {
			chosen.Errorf(rule, "%q is not one of INSERT, UPDATE_BEFORE, UPDATE_AFTER, DELETE", name)
			continue
		}
		listed[kind] = true
	}
	keepListed, pool := includeKinds.IsSet(rule), row.NewPool(input)
	return Step{Output: input, New: func() Func {
		var kept []int
		return func(in *row.Batch) (*row.Batch, []*connector.BadRow) {
			kept = kept[:0]
			for i := range in.Len {
				if listed[in.Kind(i)] == keepListed {
					kept = append(kept, i)
				}
			}
			return selectRows(pool, in, kept), nil
		}
	}}
}

func planRowKindExtractor(rule *option.Set, input *row.Table) Step {
	var labels [len(allKinds)][]byte
	for _, kind := range allKinds {
		labels[kind] = []byte(kind.Short())
		if kindSpelling.Get(rule) == "FULL" {
			labels[kind] = []byte(kind.String())
		}
	}
	// Each change of a row becomes a row of its own, with the same key.
	changes := *input
	changes.KeysUnproven = true
	result := shapeOf(&changes)
	result.add(result.compute(row.Column{
		Name: kindColumn.Get(rule), Type: row.Type{ID: row.String}, NotNull: true, Length: int64(len("UPDATE_BEFORE")),
	}))
	result.checkNames(rule)
	labelled := result.step(func() filler {
		return func(in *row.Batch, computed []row.Vector) []drop {
			for i := range in.Len {
				computed[0].Bytes = append(computed[0].Bytes, labels[in.Kind(i)])
			}
			return nil
		}
	})
	return labelled.then(Step{Output: labelled.Output, New: func() Func {
		return func(in *row.Batch) (*row.Batch, []*connector.BadRow) {
			inserts := in.View(in.Table, in.Columns)
			inserts.Kinds = nil
			return inserts, nil
		}
	}})
}
