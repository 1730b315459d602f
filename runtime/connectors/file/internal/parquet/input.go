package parquet

import (
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// input counts the parts of a file in rows.
type input struct {
	config format.InputConfig
	// union is set when the files name the columns.
	union        *widen.Union
	allowMissing bool
	units        units
}

func newInput(config format.InputConfig) format.Input {
	// Each file names its own codec.
	codecOf(config.Options)
	return &input{config: config, allowMissing: format.AllowMissing.Get(config.Options)}
}

// Columns implements [format.Input].
func (in *input) Columns(survey format.Survey) (_ []row.Column, err error) {
	if in.config.Declared != nil {
		return in.config.Declared, nil
	}
	in.union, err = survey(func(f *format.File) ([]row.Column, error) {
		stored, err := open(f)
		if err != nil {
			return nil, err
		}
		in.units.note(f.Name, stored)
		return stored.columns()
	})
	if err != nil {
		return nil, err
	}
	return in.union.Columns(), nil
}

// Prime implements [format.Primer].
func (in *input) Prime(f *format.File) error {
	if in.union != nil {
		return nil
	}
	stored, err := open(f)
	if err == nil {
		in.units.note(f.Name, stored)
	}
	return err
}

func (f *storedFile) columns() (columns []row.Column, _ error) {
	names := naming.IndexOf(f.names)
	for i, name := range f.names {
		t, _, err := f.field(i)
		if err == nil {
			_, err = names.Find(name)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w; declare a schema with the columns to read", name, err)
		}
		// Another file may hold nulls where this one forbids them.
		columns = append(columns, row.Column{Name: name, Type: natural(t)})
	}
	return columns, nil
}

// locate returns where a file has each column of a table, or -1 for one that it may lack.
func (in *input) locate(f *format.File, stored *storedFile, table *row.Table) (places []int, _ error) {
	if in.union == nil {
		names := naming.IndexOf(stored.names)
		belongs := slices.ContainsFunc(in.config.Declared, func(c row.Column) bool { return names.Has(c.Name) })
		for _, wanted := range table.Columns {
			i, err := names.Find(wanted.Name)
			if belongs && !names.Has(wanted.Name) {
				if err = format.AdviseOnMissing(err); in.allowMissing || f.Partitions.Has(wanted.Name) {
					err = nil
				}
			}
			if err != nil {
				return nil, fmt.Errorf("a column is missing: %w", err)
			}
			places = append(places, i)
		}
		return places, nil
	}
	columns, err := stored.columns()
	if err != nil {
		return nil, err
	}
	all, err := in.union.Locate(columns)
	if err != nil {
		return nil, err
	}
	whole := row.Table{Columns: in.union.Columns()}
	for _, wanted := range table.Columns {
		places = append(places, all[whole.Index(wanted.Name)])
	}
	return places, nil
}

// Cut implements [format.Divider]. It cuts between row groups.
func (in *input) Cut(f *format.File, part format.Part, size int64) (rest format.Part, before int64, err error) {
	stored, err := open(f)
	if err != nil {
		return rest, 0, err
	}
	for _, group := range stored.meta.RowGroups {
		if before >= size && rest.Start > part.Start && group.NumRows > 0 {
			return rest, before, nil
		}
		if rest.Start >= part.Start {
			for _, chunk := range group.Columns {
				if chunk.MetaData != nil {
					before += chunk.MetaData.TotalCompressedSize
				}
			}
		}
		rest.Start += group.NumRows
	}
	return format.Part{}, 0, nil
}

// Open implements [format.Input].
func (in *input) Open(f *format.File, part format.Part, table *row.Table) (format.Decoder, error) {
	stored, err := open(f)
	if err != nil {
		return nil, err
	}
	places, err := in.locate(f, stored, table)
	if err != nil {
		return nil, err
	}
	d := &decoder{file: stored, config: in.config, part: part, group: -1, step: 1, leaves: map[int]bool{}}
	for w, wanted := range table.Columns {
		if places[w] < 0 {
			f.Partitions.Take(wanted.Name)
			d.columns = append(d.columns, &column{field: -1})
			continue
		}
		if err := in.units.check(f.Name, stored, stored.names[places[w]]); err != nil {
			return nil, err
		}
		t, leaves, err := stored.field(places[w])
		c := &column{field: places[w], stored: row.NewVector(t), calendar: stored.calendar}
		if err == nil && (!t.Equal(wanted.Type) || stored.calendar.concerns(t)) {
			c.convert, err = conversion{widened: in.union != nil, allowMissing: in.allowMissing}.converter(t, wanted.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", wanted.Name, err)
		}
		for _, leaf := range leaves {
			d.leaves[leaf] = true
		}
		d.columns = append(d.columns, c)
	}
	return d, nil
}
