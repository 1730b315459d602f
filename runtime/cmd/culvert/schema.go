package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/internal/infer"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/row"
)

// sampleRows is how many rows a proposal rests on.
const sampleRows = 10_000

var formatByExtension = map[string]string{
	".csv": "csv", ".tsv": "csv", ".txt": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json",
	".parquet": "parquet", ".xlsx": "excel", ".xml": "xml",
}

// sampledFile is a file to propose a schema for.
type sampledFile struct {
	path, format, encoding string
	// sheet and rowTag choose among the tables in the file.
	sheet, rowTag string
}

func schemaCommand() *cobra.Command {
	var sampled sampledFile
	command := &cobra.Command{
		Use:   "schema PATH",
		Short: "Propose a schema block from a sample of a file or a directory",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(command *cobra.Command, args []string) error {
			sampled.path = args[0]
			proposal, err := sampled.propose(command.Context())
			if inJob, ok := errors.AsType[*option.Error](err); ok {
				// Its position is in a job that the user never wrote.
				err = inJob.Err
			}
			if err != nil {
				if !strings.Contains(err.Error(), sampled.path) {
					err = fmt.Errorf("%s: %w", sampled.path, err)
				}
				return badUsage(err)
			}
			_, err = io.WriteString(command.OutOrStdout(), proposal)
			return err
		}),
	}
	command.Flags().StringVar(&sampled.format, "format", "",
		"csv, json, xml, parquet or excel (default: by the file's extension)")
	command.Flags().StringVar(&sampled.encoding, "encoding", "", "the encoding of a text file (default: UTF-8)")
	command.Flags().StringVar(&sampled.sheet, "sheet", "", "the sheet of a workbook (default: the first with a table)")
	command.Flags().StringVar(&sampled.rowTag, "row-tag", "",
		"the XML element that is a row (default: the outermost that repeats)")
	return command
}

// proposal is options of LocalFile, with remarks as comments.
type proposal struct{ strings.Builder }

func (p *proposal) set(name, value string) {
	if value != "" {
		fmt.Fprintf(p, "%s = %s\n", name, schema.Quote(value))
	}
}

func (p *proposal) remark(format string, names ...string) {
	fmt.Fprintf(p, "# "+format+"\n", strings.Join(convert(names, schema.Quote), ", "))
}

// propose returns the options that read the file, ready to paste into a LocalFile block. It reads the file as a job
// without a schema does, and then tries the proposal as a job too.
func (f sampledFile) propose(ctx context.Context) (string, error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if f.format == "" {
		f.format = formatAt(f.path)
	}
	if !slices.Contains(slices.Collect(maps.Values(formatByExtension)), f.format) {
		return "", errors.New("say what it holds with --format csv, json, xml, parquet or excel")
	}
	p := &proposal{}
	p.set("file_format_type", f.format)
	p.set("encoding", f.encoding)
	if info.IsDir() && f.format != "json" && f.format != "xml" {
		// The columns are those of all the files.
		p.WriteString("allow_missing_columns = true\n")
	}
	layout, err := f.chooseLayout(ctx, p)
	if err != nil {
		return "", err
	}
	fields, err := f.fields(ctx, p, layout)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(p, "schema {\n  fields %s}\n", schema.Spell(fields, "  "))
	_, err = f.sample(ctx, "", p.String())
	if bad, ok := errors.AsType[*connector.BadRow](err); ok && !errors.Is(err, delimited.ErrNotUTF8) {
		p.remark("Unless it sets dead_letter, a job stops at a bad row: %s", bad.Error())
		err = nil
	}
	return p.String(), err
}

// formatAt goes by the name of a file, or of the first in a directory that has a known one and is not hidden.
func formatAt(root string) (format string) {
	// Whatever cannot be listed is for the job to report.
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			format = formatOfName(root)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir():
			format = formatOfName(name)
		}
		if format != "" {
			return fs.SkipAll
		}
		return nil
	})
	return format
}

func formatOfName(name string) string {
	return formatByExtension[filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst"))]
}

// chooseLayout adds the options that find the table in the file.
func (f sampledFile) chooseLayout(ctx context.Context, p *proposal) (none file.Layout, _ error) {
	switch {
	case f.format == "json" || f.format == "parquet":
		return none, nil
	case f.format == "xml" && f.rowTag != "":
		p.set("xml_row_tag", f.rowTag)
		return none, nil
	case f.format != "xml":
		fmt.Fprintf(p, "%s_use_header_line = true\n", f.format)
	}
	var given proposal
	given.set("path", f.path)
	given.set("sheet_name", f.sheet)
	options, err := jobfile.Options(given.String() + p.String())
	if err != nil {
		return none, err
	}
	layouts, err := file.Local().Layouts(ctx, options)
	if err != nil || len(layouts) == 0 {
		return none, cmp.Or(err, errors.New("it has no header, and no rows"))
	}
	if others := convert(layouts[1:], func(l file.Layout) string { return l.Value }); len(others) > 0 {
		flag := map[string]string{"excel": "--sheet", "xml": "--row-tag"}[f.format]
		p.remark("The file also has %s; "+flag+" proposes a schema for another.", others...)
	}
	p.set(layouts[0].Option, layouts[0].Value)
	return layouts[0], nil
}

// fields reads the file without a schema, and proposes one.
func (f sampledFile) fields(ctx context.Context, p *proposal, layout file.Layout) ([]row.Field, error) {
	options := p.String()
	if layout.SkipRows > 0 {
		options += fmt.Sprintf("skip_header_row_number = %d\n", layout.SkipRows)
	}
	// A preview keeps its dead letters in memory.
	found, err := f.sample(ctx, fmt.Sprintf("dead_letter { path = unused, max_rows = %d }", sampleRows), options)
	if err != nil {
		return nil, err
	}
	rows := convert(found.Rows, func(r json.RawMessage) []byte { return r })
	switch f.format {
	case "parquet":
		return infer.WithoutNulls(found.Table.RowType()).Children, nil
	case "json":
		for i, text := range rows {
			var value struct{ Content string }
			if err := json.Unmarshal(text, &value); err != nil {
				return nil, err
			}
			rows[i] = []byte(value.Content)
		}
		fields, err := infer.Objects(rows)
		if err != nil {
			// A job may know a better reason, such as the encoding.
			_, stop := f.sample(ctx, "", options)
			err = cmp.Or(stop, err)
		}
		return fields, err
	}
	if i := slices.IndexFunc(found.Table.Names(), infer.IsValue); i >= 0 {
		return nil, fmt.Errorf("column %d of the header is named %q; "+
			"the first row must give each column a name of its own", i+1, found.Table.Columns[i].Name)
	}
	// Semicolons separate fields where commas are taken for decimals.
	fields, unsure, err := infer.Cells(found.Table.RowType(), rows, layout.Value == ";")
	if len(unsure) > 0 {
		p.remark("Left as text, since a point before three digits may mark thousands: %s. "+
			`If it does, set thousands_separator = "." and declare numbers.`, unsure...)
	}
	return fields, err
}

// sample returns the first rows that a job with these options reads.
func (f sampledFile) sample(ctx context.Context, env, options string) (engine.Sample, error) {
	text := fmt.Sprintf(`env { %s }
source { LocalFile {
path = %s, parse_partition_from_path = false
%s
} }
sink { Console {} }`, env, schema.Quote(f.path), options)
	job, err := engine.Parse(ctx, f.path, []byte(text), engine.LoadOptions{
		Plugins: plugins(io.Discard), Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return engine.Sample{}, err
	}
	samples, err := job.Preview(ctx, sampleRows)
	if err != nil {
		return engine.Sample{}, err
	}
	return samples[0], nil
}
