// Package iceberg is the Iceberg source, which reads a snapshot of a table, or what is appended to it.
package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/iceberg/internal/lake"
	"github.com/culvert/culvert/runtime/row"
)

const name = "Iceberg"

// Source returns the Iceberg plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Name:    name,
		Summary: "Reads a snapshot of an Iceberg table, or streams the rows that are appended to it.",
		Options: specs,
		New:     newSource,
	}
}

type source struct {
	catalog *lake.Catalog
	tables  []*plannedTable
	failed  []connector.FailedTable

	streaming             bool
	interval              time.Duration
	chunkRows, chunkBytes int
}

func newSource(ctx context.Context, config connector.SourceConfig) (connector.Source, error) {
	options := config.Options
	s := &source{
		catalog: readCatalog(options), streaming: config.Streaming, interval: scanInterval.Get(options),
		chunkRows:  min(cmp.Or(config.ChunkRows, row.TargetRows), row.TargetRows),
		chunkBytes: min(cmp.Or(config.ChunkBytes, row.TargetBytes), row.TargetBytes),
	}
	var requests []request
	for _, block := range tableBlocks(options) {
		r := readRequest(block, config.Streaming)
		if slices.ContainsFunc(requests, func(other request) bool { return other.id == r.id }) {
			tableName.Errorf(block.own, "%s is listed twice", r.id)
		}
		requests = append(requests, r)
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	if err := s.describe(ctx, requests, config.Log); err != nil {
		return nil, err
	}
	return s, options.Err()
}

func (s *source) describe(ctx context.Context, requests []request, log *slog.Logger) error {
	session := s.catalog.Open()
	defer session.Close()
	defer session.Follow(ctx)()
	for _, r := range requests {
		planned, err := r.plan(session, log)
		switch {
		case err == nil:
			s.tables = append(s.tables, planned)
		case len(requests) > 1 && lake.IsPermanent(err):
			s.failed = append(s.failed, connector.FailedTable{ID: r.id, Err: connector.Permanent(err)})
		default:
			return failure(r.id, err)
		}
	}
	return nil
}

func (s *source) Describe() connector.SourceInfo {
	info := connector.SourceInfo{Failed: s.failed, Unbounded: s.streaming, StateVersion: 1}
	for _, t := range s.tables {
		info.Tables = append(info.Tables, t.described)
		for _, place := range t.places {
			info.Reads = append(info.Reads, connector.Input{Place: place, Spared: onlyAdds})
		}
	}
	return info
}

// onlyAdds spares a table, since it has no file that its manifests do not list.
func onlyAdds(output connector.Output) bool { return !output.Erases }

// Partition names the data file of a split.
func (s *source) Partition(split connector.Split) (file string, number int) {
	var at position
	if err := json.Unmarshal(split.Position, &at); err != nil {
		// Its reader reports the damage.
		return split.ID, -1
	}
	return at.File.Path, -1
}

// failure ties an error to its table, unless it may be an outage, which concerns them all.
func failure(id row.TableID, err error) error {
	if lake.IsPermanent(err) {
		return &connector.TableError{Table: id.String(), Err: connector.Permanent(err)}
	}
	return fmt.Errorf("table %s: %w", id, err)
}

func permanentf(format string, args ...any) error {
	return connector.Permanent(fmt.Errorf(format, args...))
}
