package file

import (
	"context"
	"log/slog"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/row"
)

// Layout is a way to find a table in a file: a value of field_delimiter, sheet_name or xml_row_tag, and the rows of
// title above its header.
type Layout struct {
	Option, Value string
	SkipRows      int
}

// Layouts examines the first file that the options of a source name. It returns a layout for each table in it, the
// likeliest first, and none if the format needs none or the file has no table.
func (s Storage) Layouts(ctx context.Context, options *option.Set) (found []Layout, _ error) {
	config := connector.SourceConfig{Options: options, Log: slog.New(slog.DiscardHandler)}
	t := s.newSourceTable(options, config, &row.Table{})
	examiner, ok := t.input.(format.Examiner)
	if !ok || options.Err() != nil {
		return nil, options.Err()
	}
	systems := mounts{}
	defer systems.Close()
	fsys, err := systems.get(ctx, t.location)
	if err != nil {
		return nil, err
	}
	t.filter.firstOnly = true
	files, err := t.filter.list(ctx, fsys, t.location.Path, config.Log)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	err = t.eachMember(ctx, fsys, files[0], func(content *format.File) error {
		layouts, err := examiner.Layouts(content)
		for _, layout := range layouts {
			found = append(found, Layout(layout))
		}
		return err
	})
	return found, err
}
