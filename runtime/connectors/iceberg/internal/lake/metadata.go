package lake

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/culvert/culvert/runtime/connector"
)

const newestFormat = 3

// Table is what a reader needs of a table's metadata, as it was at one moment.
type Table struct {
	Format     int                     `json:"format-version"`
	UUID       string                  `json:"table-uuid"`
	Location   string                  `json:"location"`
	Properties iceberg.Properties      `json:"properties"`
	Schemas    []*iceberg.Schema       `json:"-"`
	SchemaID   int                     `json:"current-schema-id"`
	Specs      []iceberg.PartitionSpec `json:"partition-specs"`
	Snapshots  []*Snapshot             `json:"snapshots"`
	CurrentID  *int64                  `json:"current-snapshot-id"`
	// Log says which snapshot was current from when.
	Log []Snapshot `json:"snapshot-log"`

	// Files is the table's storage.
	Files storage `json:"-"`
	// Vended is set if the keys to that storage came from the catalog, and so will expire.
	Vended bool `json:"-"`

	// file is where the metadata was read, unless a catalog served it.
	file string
	byID map[int64]*Snapshot
}

// Snapshot is one version of a table's rows.
type Snapshot struct {
	ID           int64              `json:"snapshot-id"`
	Parent       *int64             `json:"parent-snapshot-id"`
	Millis       int64              `json:"timestamp-ms"`
	ManifestList string             `json:"manifest-list"`
	Summary      iceberg.Properties `json:"summary"`
	SchemaID     *int               `json:"schema-id"`
}

func parseTable(content []byte) (*Table, error) {
	var parsed struct {
		Table
		AllSchemas []exactSchema `json:"schemas"`
		// The first format may have only these.
		OnlySchema exactSchema     `json:"schema"`
		OnlySpec   json.RawMessage `json:"partition-spec"`
	}
	if err := json.Unmarshal(content, &parsed); err != nil {
		return nil, err
	}
	t := &parsed.Table
	if t.Format < 1 || t.Format > newestFormat {
		return nil, fmt.Errorf("format version %d is not supported", t.Format)
	}
	for _, schema := range parsed.AllSchemas {
		t.Schemas = append(t.Schemas, schema.Schema)
	}
	if only := parsed.OnlySchema.Schema; len(t.Schemas) == 0 && only != nil {
		t.Schemas, t.SchemaID = []*iceberg.Schema{only}, only.ID
	}
	if len(t.Specs) == 0 && parsed.OnlySpec != nil {
		specs := fmt.Appendf(nil, `[{"spec-id":0,"fields":%s}]`, parsed.OnlySpec)
		if err := json.Unmarshal(specs, &t.Specs); err != nil {
			return nil, err
		}
	}
	if slices.Contains(t.Schemas, nil) || slices.Contains(t.Snapshots, nil) || t.Schema(nil) == nil {
		return nil, fmt.Errorf("the current schema, %d, is missing, or a list holds a null", t.SchemaID)
	}
	t.byID = make(map[int64]*Snapshot, len(t.Snapshots))
	for _, snapshot := range t.Snapshots {
		t.byID[snapshot.ID] = snapshot
	}
	if t.CurrentID != nil && *t.CurrentID != -1 && t.Current() == nil {
		return nil, fmt.Errorf("the current snapshot, %d, is missing", *t.CurrentID)
	}
	return t, nil
}

// Snapshot returns nil if there is no such snapshot, or no longer.
func (t *Table) Snapshot(id int64) *Snapshot { return t.byID[id] }

// Current returns nil if the table has no snapshot.
func (t *Table) Current() *Snapshot {
	if t.CurrentID == nil {
		return nil
	}
	return t.byID[*t.CurrentID]
}

// Schema returns the schema in which a snapshot was written, or else the current one.
func (t *Table) Schema(of *Snapshot) (found *iceberg.Schema) {
	for _, schema := range t.Schemas {
		if of != nil && of.SchemaID != nil && *of.SchemaID == schema.ID {
			return schema
		}
		if schema.ID == t.SchemaID {
			found = schema
		}
	}
	return found
}

func (s *Session) loadMetadata(location string) (*Table, error) {
	files, err := s.storage(location, "", s.properties)
	if err != nil {
		return nil, err
	}
	content, err := readFile(files, location)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(location, ".gz.metadata.json") || strings.HasSuffix(location, ".gz") {
		content, err = gunzip(content)
	}
	var t *Table
	if err == nil {
		t, err = parseTable(content)
	}
	if err != nil {
		return nil, connector.Permanent(fmt.Errorf("read %s: %w", location, err))
	}
	t.Files, t.file = files, location
	return t, nil
}

func gunzip(packed []byte) ([]byte, error) {
	content, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return readWhole(content)
}
