package file

import (
	"context"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/row"
)

type sink struct {
	// merges is set when all tables go to one directory, and awaitsOthers when the job lacks some of them for now.
	merges, awaitsOthers bool
	targets              []*target
	streaming            bool
	// nested has, for each destination that holds others, the ways to those.
	nested map[destination][]string
}

// target is how the rows of one table are written.
type target struct {
	location storage.Location
	// table describes the columns in the files, and columns says where they are in the incoming rows.
	table   *row.Table
	pool    *row.Pool
	columns []int
	output  format.Output
	codec   *codec
	naming  naming
	// router is nil unless the rows are partitioned.
	router       *router
	rowsPerFile  int
	maxOpenFiles int
	emptyFile    bool

	schemaMode, dataMode string
	// refreshes is set when the old files stay until the end of the run, and are then replaced.
	refreshes, verifies bool
	// place is the location as it was when the job was planned.
	place connector.Place
}

func (t *target) erases() bool {
	return t.schemaMode == recreateSchema || t.dataMode == dropData || t.dataMode == replacePartitions
}

func (s Storage) newSink(_ context.Context, config connector.SinkConfig) (connector.Sink, error) {
	written := config.Options.Value().Find(sinkPath.Info().Names()...)
	k := &sink{streaming: config.Streaming, merges: written != nil && !strings.Contains(written.Text, "${")}
	k.awaitsOthers = k.merges && config.Incomplete
	for _, upstream := range config.Targets {
		t := s.newTarget(upstream.Options, upstream.Table)
		if t.naming.single && config.Streaming {
			singleFile.Errorf(upstream.Options, "a streaming job has to publish a file at each checkpoint")
		}
		if t.dataMode == replacePartitions {
			t.checkReplacePartitions(upstream.Options, config.Streaming)
		}
		t.refreshes, t.verifies = t.erases() && !config.Streaming, verifyFiles.Get(upstream.Options)
		t.place = t.location.Place()
		k.targets = append(k.targets, t)
	}
	k.findNested()
	return k, config.Options.Err()
}

func (t *target) checkReplacePartitions(options *option.Set, streaming bool) {
	switch {
	case streaming:
		dataMode.Errorf(options, "partitions are replaced when the input ends, and a stream has no end").
			WithFix("run it as a batch job, or use APPEND_DATA")
	case t.router == nil:
		dataMode.Errorf(options, "the rows have no partitions").WithFix("set partition_by, or use DROP_DATA")
	case t.schemaMode == recreateSchema:
		dataMode.Errorf(options, "it keeps the other partitions, and RECREATE_SCHEMA would erase them").
			WithFix("remove schema_save_mode")
	}
}

func (s Storage) newTarget(options *option.Set, upstream *row.Table) *target {
	t := &target{
		location: s.kind().Locate(options, sinkPath), router: routerOf(options, upstream),
		rowsPerFile: rowsPerFile.Get(options), maxOpenFiles: maxOpenFiles.Get(options),
		emptyFile:  emptyFile.Get(options),
		schemaMode: schemaMode.Get(options), dataMode: dataMode.Get(options),
	}
	table, columns, err := project(upstream, sinkColumns.Get(options))
	if err != nil {
		sinkColumns.Errorf(options, "%v", err)
		return t
	}
	if !keepPartition.Get(options) && t.router != nil {
		names := slices.DeleteFunc(table.Names(), func(name string) bool {
			return slices.Contains(t.router.columns, upstream.Index(name))
		})
		if table, columns, err = project(upstream, names); err != nil || len(names) == 0 {
			partitionBy.Errorf(options, "no column is left for the files").
				WithFix("set is_partition_field_write_in_file")
			return t
		}
	}
	t.table, t.pool, t.columns = table, row.NewPool(table), columns
	if f, known := formatOf(options, sinkFormat); known {
		t.output, t.codec = f.NewOutput(options, table), codecOf(options, f)
		suffix := "." + f.Extension
		if t.codec != nil {
			suffix += t.codec.suffix
		}
		if own := nameExtension.Get(options); own != "" {
			suffix = "." + strings.TrimPrefix(own, ".")
		}
		t.naming = namingOf(options, suffix)
		t.checkNamed(options)
	}
	return t
}

func (k *sink) Describe() connector.SinkInfo {
	info := connector.SinkInfo{
		Guarantee: connector.ExactlyOnce, Reason: "files are staged, and published at checkpoints",
		Writes: k.writes(), Merges: k.merges,
	}
	for _, t := range k.targets {
		info.LastCheckpointOnly = info.LastCheckpointOnly || t.naming.single
		if t.refreshes && info.Guarantee == connector.ExactlyOnce {
			info.Reason = "files are staged, and replace the old ones at the end"
		}
		if !t.naming.unique && !t.refreshes {
			info.Guarantee = connector.AtLeastOnce
			info.Reason = "without ${transactionId} or ${uuid} in its name, " +
				"a file may be published twice after a power cut"
		}
	}
	return info
}
