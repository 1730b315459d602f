package file

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/row"
)

// stateVersion 2 knows the files of a drop folder by their identity and content.
const stateVersion = 2

type source struct {
	tables []*sourceTable
	byID   map[string]*sourceTable
	failed []connector.FailedTable
	// undescribed holds the tables of failed.
	undescribed []*sourceTable
	parallelism int
}

// sourceTable is the files of one table, and how they are read.
type sourceTable struct {
	id       string
	location storage.Location
	filter   filter
	packing  packing
	input    format.Input
	shape    shape
	// values spells the values of partitions.
	values scalar.Settings
	// appendable is the input, if its files can be continued.
	appendable format.Appendable
	planned

	// failIfEmpty and mayBeEmpty are both unset if the job leaves it open.
	failIfEmpty, mayBeEmpty bool
	ignoreMissing           bool
	minAge                  time.Duration
	// divide lets readers share a file, in parts of splitSize if that is set.
	divide    bool
	splitSize int64

	continuous  bool
	skipPresent bool
	// followsBusy is set when the rows of a file that never reaches minAge are taken all the same.
	followsBusy bool
	interval    time.Duration
	lastRowWait time.Duration
	// started is when this process took the job up.
	started     time.Time
	afterCommit string
	backup      string
}

func (s Storage) newSource(ctx context.Context, config connector.SourceConfig) (connector.Source, error) {
	sets, listed := tablesOption.Lookup(config.Options)
	if !listed {
		sets = []*option.Set{config.Options}
	} else if len(sets) == 0 {
		tablesOption.Errorf(config.Options, "the list is empty")
	}
	src := &source{byID: map[string]*sourceTable{}, parallelism: config.Parallelism}
	systems, ids := mounts{}, map[row.TableID]bool{}
	defer systems.Close()
	specs := sourceOptions(s.kind().Options())
	for _, options := range sets {
		if listed {
			options = inherit(options, config.Options, specs)
		}
		table := &row.Table{ID: schema.TableID(options, config.Output)}
		// A schema that only names the table leaves the columns to the files.
		block := schema.Option.Get(options)
		if block != nil && (!block.Has("table") || block.Has("fields") || block.Has("columns")) {
			table = cmp.Or(schema.Table(options, config.Output), table)
		}
		table.Catalog = s.kind().Name()
		if ids[table.ID] {
			options.Errorf("", "two tables are named %s", table.ID).WithFix("give each its own schema { table = NAME }")
		}
		ids[table.ID] = true
		t := s.newSourceTable(options, config, table)
		wanted, withPartitions := readColumns.Get(options), partitions.Get(options)
		if options.Err() != nil {
			continue
		}
		t.values = format.Values(options)
		columns, keys, err := t.describe(ctx, systems, wanted, withPartitions, config.Log)
		switch {
		case err != nil && listed:
			src.failed = append(src.failed, connector.FailedTable{ID: table.ID, Err: err})
			src.undescribed = append(src.undescribed, t)
		case errors.Is(err, fs.ErrNotExist):
			if fault := sourcePath.Errorf(options, "%s does not exist", t.location.Path); hasWildcard(t.location.Path) {
				fault.WithFix("path takes no wildcards; name the directory, and " + patternAdvice(filterPattern.Info().Name,
					path.Base(t.location.Path)))
			}
		case err != nil:
			return nil, err
		default:
			if t.shape, err = newShape(table, columns, keys, wanted); err != nil {
				readColumns.Errorf(options, "%v", err)
			}
			src.tables, src.byID[t.id] = append(src.tables, t), t
		}
	}
	return src.orClearing(), config.Options.Err()
}

// inherit gives an entry of tables_configs the options of its block that it does not set itself, by any name.
func inherit(entry, block *option.Set, specs []option.Spec) *option.Set {
	own := map[string]bool{}
	for _, spec := range specs {
		if names := spec.Info().Names(); entry.Value().Find(names...) != nil {
			for _, name := range names {
				own[name] = true
			}
		}
	}
	merged := *entry.Value()
	merged.Fields = slices.Clone(merged.Fields)
	for _, field := range block.Value().Fields {
		if entry.Value().Field(field.Key) == nil && !own[field.Key] {
			merged.Fields = append(merged.Fields, field)
		}
	}
	return entry.Nested(&merged)
}

func (s Storage) newSourceTable(options *option.Set, config connector.SourceConfig, table *row.Table) *sourceTable {
	t := &sourceTable{
		id: table.ID.String(), location: s.kind().Locate(options, sourcePath), filter: filterOf(options),
		failIfEmpty: failIfEmpty.Get(options), minAge: minAge.Get(options), splitSize: splitSize.Get(options),
		skipPresent: startMode.Get(options) == "latest", interval: scanInterval.Get(options),
		afterCommit: afterCommit.Get(options), continuous: config.Streaming, started: time.Now(),
	}
	t.mayBeEmpty, t.ignoreMissing = failIfEmpty.IsSet(options) && !t.failIfEmpty, ignoreMissing.Get(options)
	t.followsBusy, t.lastRowWait = !minAge.IsSet(options), lastRowWait.Get(options)
	syncMode.Get(options)
	if mode, set := discoveryMode.Lookup(options); set {
		t.continuous = mode == "continuous"
	}
	if t.continuous {
		// A file is often still being copied in when it is first seen.
		t.minAge = minAge.Default(time.Second).Get(options)
	}
	if t.afterCommit == moveFile {
		backup := s.kind().Locate(options, backupPath.Required())
		if t.backup = backup.Path; backup.System != t.location.System || liesWithin(backup, t.location) {
			backupPath.Errorf(options, "it must be on the same file system as path, and not within it")
		}
	}
	f, known := formatOf(options, sourceFormat)
	if !known {
		return t
	}
	t.packing = packingOf(options, f)
	t.filter.packing, t.filter.awaitsUploads = t.packing, t.continuous || t.afterCommit != keepFile
	t.input = f.NewInput(format.InputConfig{
		Options: options, Declared: table.Columns, Log: config.Log,
		BatchRows:  min(cmp.Or(config.ChunkRows, row.TargetRows), row.TargetRows),
		BatchBytes: min(cmp.Or(config.ChunkBytes, row.TargetBytes), row.TargetBytes),
	})
	if t.packing.archive == "" {
		t.appendable, _ = t.input.(format.Appendable)
	}
	_, divisible := t.input.(format.Divider)
	// A file that is to be moved or deleted stays one split, so that its end is one event.
	t.divide = splitFiles.Get(options) && divisible && config.Parallelism > 1 && t.afterCommit == keepFile
	return t
}

// describe finds the columns in the files and the keys of their partition directories.
func (t *sourceTable) describe(
	ctx context.Context, systems mounts, wanted []string, withPartitions bool, log *slog.Logger,
) (columns []row.Column, keys []string, err error) {
	fsys, err := systems.get(ctx, t.location)
	if err != nil {
		return nil, nil, err
	}
	found, err := t.filter.walk(ctx, fsys, t.location.Path, log)
	files := found.files
	if err != nil {
		return nil, nil, err
	}
	columns, err = t.input.Columns(t.survey(ctx, fsys, wanted, log))
	switch {
	case err != nil:
		return nil, nil, err
	case len(columns) == 0 && (t.continuous || len(files) > 0):
		return nil, nil, connector.Permanent(fmt.Errorf(
			"%s has no file that tells the columns; declare a schema", t.location.Path))
	case len(columns) == 0:
		columns = []row.Column{{Name: "content", Type: row.Type{ID: row.String}}}
	}
	if primer, ok := t.input.(format.Primer); ok && len(files) > 0 {
		// Its reader reports whatever is wrong with the file.
		_ = t.eachMember(ctx, fsys, files[0], primer.Prime)
	}
	return columns, t.plan(found, columns, withPartitions), nil
}

func (s *source) Describe() connector.SourceInfo {
	info := connector.SourceInfo{Failed: s.failed, StateVersion: stateVersion}
	for _, t := range s.undescribed {
		info.Reads = append(info.Reads, connector.Input{Place: t.location.Place()})
	}
	for _, t := range s.tables {
		info.Tables = append(info.Tables, t.shape.table)
		info.Unbounded = info.Unbounded || t.continuous
		if info.Reads = append(info.Reads, t.reads()...); t.isEmpty {
			info.NoInput = cmp.Or(info.NoInput, t.noInput())
		}
	}
	return info
}

// Partition names the file of a split.
func (s *source) Partition(split connector.Split) (file string, number int) {
	p, err := decode[position](split.Position)
	if err != nil {
		// Its reader reports the damage.
		return split.ID, -1
	}
	name := cmp.Or(p.First, p.Name)
	if t := s.byID[split.Table]; t != nil && p.Serial > 0 && t.afterCommit != keepFile {
		// A file is cleared away by a shard that knows of all its splits.
		hash := sha256.Sum256([]byte(name))
		return t.id, int(binary.BigEndian.Uint32(hash[:]))
	}
	return string(name), -1
}

// blame ties a failure to its table, so that a job of several tables can go on with the others.
func (s *source) blame(t *sourceTable, err error) error {
	if err == nil || len(s.tables)+len(s.failed) == 1 || errors.Is(err, context.Canceled) {
		return err
	}
	return &connector.TableError{Table: t.id, Err: err}
}
