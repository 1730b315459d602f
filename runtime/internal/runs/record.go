// Package runs keeps the state directory: which runs there are, how far each got, and who owns it.
//
//	DIR/jobs/JOB/                     the store or document of one job, holding the record of its latest run
//	DIR/jobs/JOB/RUN/pipeline-N/      that run's checkpoints
//	DIR/jobs/JOB/RUN/sink-N/          what a sink stages there
//	DIR/series/NAME/                  where the runs of a source have got to, whatever their job ids
//	DIR/unfinished/FILE/JOB           a hint that a run of that job file is unfinished
//	DIR/keys/JOB/                     the key to the file of a cluster's job
package runs

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/internal/plan"
)

// Status is the state of a run, in SeaTunnel's words.
type Status string

// The states of a run. One that is recorded as running may have crashed.
const (
	Running   Status = "RUNNING"
	Finished  Status = "FINISHED"
	Failed    Status = "FAILED"
	Cancelled Status = "CANCELED"
	Suspended Status = "SAVEPOINT_DONE"
)

// recordVersion covers every value in a job's store. The store itself checksums them.
const (
	recordVersion = 1
	recordKey     = "run"
)

// Record describes the latest run of a job.
type Record struct {
	Version int `json:"version"`
	Identity
	Name string `json:"name"`
	// Run names this run in the state directory and in targets.
	Run         string           `json:"run"`
	Status      Status           `json:"status"`
	Error       string           `json:"error,omitempty"`
	Started     time.Time        `json:"started"`
	Updated     time.Time        `json:"updated"`
	Pipelines   int              `json:"pipelines"`
	Fingerprint plan.Fingerprint `json:"fingerprint"`
	// Tables names each source's tables, whether or not they could be described.
	Tables []string `json:"tables,omitempty"`
	// Series names the series of each source that continues from run to run, by its key.
	Series map[string]string `json:"series,omitempty"`
	// Successor is the job id or file that has carried on from this run, which then never resumes.
	Successor string `json:"successor,omitempty"`
	// Stranded is set when a refresh has begun to clear its input away, and has then failed because its target was
	// lost.
	Stranded bool `json:"stranded,omitempty"`
}

// Identity is what a job is known by.
type Identity struct {
	// Job is the name of the job's directory.
	Job string `json:"job"`
	// ID is the job id that the user gave, if any.
	ID string `json:"id,omitempty"`
	// File is the absolute path of the job file.
	File string `json:"file"`
}

var plainID = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)

// Identify names a job by its id or, without one, by its file and variables.
func Identify(id, file string, variables map[string]string) Identity {
	identity := Identity{ID: id, File: file}
	switch {
	case plainID.MatchString(id):
		identity.Job = "id-" + id
	case id != "":
		// Upper case goes here too, since some file systems fold it.
		identity.Job = "idx-" + digest(id)
	default:
		parts := []string{file}
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			parts = append(parts, name, variables[name])
		}
		identity.Job = "file-" + digest(parts...)
	}
	return identity
}

// FirstRun names the first run of a job. With a job id it follows from that alone, so that a target can tell that the
// job has run even when the state directory is lost.
func (i Identity) FirstRun() string {
	if i.ID != "" {
		return digest("run", i.ID)
	}
	return NewRun()
}

// NewRun names a run unlike any other.
func NewRun() string { return digest(rand.Text()) }

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

func readRecord(view Values) (record Record, found bool, err error) {
	value, found := view.Get(recordKey)
	if !found {
		return record, false, nil
	}
	if err := json.Unmarshal(value, &record); err != nil {
		return record, false, fmt.Errorf("the record of the run is unreadable: %w", err)
	}
	if record.Version != recordVersion {
		return record, false, fmt.Errorf("the state has format version %d and this build reads %d: use a newer Culvert",
			record.Version, recordVersion)
	}
	return record, true, nil
}
