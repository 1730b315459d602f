// Package api holds the bodies of the server's requests and replies. Their names are SeaTunnel's, and scripts depend
// on them. openapi.json in the server's package describes them.
package api

import (
	"encoding/json"
	"strings"

	"github.com/culvert/culvert/runtime/engine"
)

// The states of a job that the server adds to those of a run.
const (
	Pending        = "PENDING"
	Running        = "RUNNING"
	DoingSavepoint = "DOING_SAVEPOINT"
	Cancelling     = "CANCELING"
)

// Ended reports whether a job in this state has stopped.
func Ended(status string) bool {
	return status != Pending && status != Running && status != DoingSavepoint && status != Cancelling
}

// Text is a value that SeaTunnel's clients send as a string, a number or a boolean. It is always written as a string.
type Text string

// UnmarshalJSON keeps a number's digits, which a float would not.
func (t *Text) UnmarshalJSON(data []byte) error {
	if text := string(data); text != "null" && !strings.ContainsAny(text[:1], `"[{`) {
		*t = Text(text)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// Failure is the reply to a request that failed.
type Failure struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// Params are the parameters of a submission.
type Params struct {
	JobID        Text `json:"jobId"`
	JobName      Text `json:"jobName"`
	Restore      Text `json:"isStartWithSavePoint"`
	AllowUnknown Text `json:"allowUnknownOptions"`
}

// JobRef names a job.
type JobRef struct {
	JobID   string `json:"jobId"`
	JobName string `json:"jobName,omitempty"`
}

// Stop asks a job to stop. Force cancels, whatever else is asked.
type Stop struct {
	JobID     Text `json:"jobId"`
	Savepoint Text `json:"isStopWithSavePoint,omitempty"`
	Force     Text `json:"force,omitempty"`
}

// Job describes a job. Of an unknown one, only JobID is set.
type Job struct {
	JobID      string `json:"jobId"`
	JobName    string `json:"jobName,omitempty"`
	JobStatus  string `json:"jobStatus,omitempty"`
	CreateTime string `json:"createTime,omitempty"`
	// SeaTunnel replies with finishTime and documents finishedTime.
	FinishTime   string `json:"finishTime,omitempty"`
	FinishedTime string `json:"finishedTime,omitempty"`
	ErrorMsg     string `json:"errorMsg,omitempty"`

	EnvOptions     json.RawMessage `json:"envOptions,omitempty"`
	PluginJarsURLs []string        `json:"pluginJarsUrls,omitzero"`
	Restore        *bool           `json:"isStartWithSavePoint,omitempty"`
	JobDag         *Dag            `json:"jobDag,omitempty"`
	// Metrics holds strings, and for each name that starts with Table an object of strings by table.
	Metrics map[string]json.RawMessage `json:"metrics,omitempty"`

	Progress *Progress `json:"progress,omitempty"`
	// Placement is set for a live job of a cluster.
	Placement []Placement `json:"placement,omitempty"`
}

// Placement is one task: a pipeline on a worker.
type Placement struct {
	PipelineID int    `json:"pipelineId"`
	Worker     string `json:"worker"`
	// Role is active or standby. State is that of the task's lifecycle.
	Role  string `json:"role"`
	State string `json:"state"`
}

// Workers lists those that answer for the same jobs.
type Workers struct {
	Clustered bool     `json:"clustered"`
	Workers   []Worker `json:"workers"`
}

// Worker is one server.
type Worker struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Leader is set for the one that assigns pipelines, and Leaving for one that is handing its own over.
	Leader  bool `json:"leader"`
	Leaving bool `json:"leaving"`
	// Active counts the pipelines that it owns, and Standby those whose state it keeps warm.
	Active  int `json:"active"`
	Standby int `json:"standby"`
}

// Dag is a job's graph.
type Dag struct {
	JobID    string            `json:"jobId"`
	Vertices []Vertex          `json:"vertexInfoMap"`
	Edges    map[string][]Edge `json:"pipelineEdges"`
}

// Vertex is a source, a transform or a sink.
type Vertex struct {
	VertexID   int      `json:"vertexId"`
	Type       string   `json:"type"`
	VertexName string   `json:"vertexName"`
	TablePaths []string `json:"tablePaths"`
	Guarantee  string   `json:"guarantee,omitempty"`
}

// Edge leads from one vertex to another.
type Edge struct {
	Input  int `json:"inputVertexId"`
	Target int `json:"targetVertexId"`
}

// Progress is Culvert's own account of a job.
type Progress struct {
	Streaming     bool    `json:"streaming"`
	Seconds       float64 `json:"seconds"`
	RowsRead      int64   `json:"rowsRead"`
	RowsWritten   int64   `json:"rowsWritten"`
	RowsCommitted int64   `json:"rowsCommitted"`
	DeadLetters   int64   `json:"deadLetters"`
	Restarts      int64   `json:"restarts"`
	// Share is from 0 to 1, or -1 if unknown.
	Share    float64         `json:"share"`
	Stalled  bool            `json:"stalled"`
	Tables   []Table         `json:"tables"`
	Isolated []IsolatedTable `json:"isolated"`
	// Pressure says how full each sink's queues are, from 0 to 1, by vertex name.
	Pressure map[string]float64 `json:"pressure"`
	Notes    []string           `json:"notes"`
}

// Table counts one table at one source or sink.
type Table struct {
	Role      string `json:"role"`
	Vertex    string `json:"vertex"`
	Table     string `json:"table"`
	Rows      int64  `json:"rows"`
	Committed int64  `json:"committed"`
}

// IsolatedTable is a table that failed and was left behind.
type IsolatedTable struct {
	Table  string       `json:"table"`
	Phase  engine.Phase `json:"phase"`
	Vertex string       `json:"vertex"`
	Cause  string       `json:"cause"`
}

// Page is one page of a list of jobs.
type Page struct {
	Data  []Job `json:"data"`
	Total int   `json:"total"`
}

// Overview counts the server's jobs. Its numbers are strings, as SeaTunnel's are.
type Overview struct {
	ProjectVersion  string `json:"projectVersion"`
	GitCommitAbbrev string `json:"gitCommitAbbrev"`
	TotalSlot       int    `json:"totalSlot,string"`
	UnassignedSlot  int    `json:"unassignedSlot,string"`
	Workers         int    `json:"workers,string"`
	Works           int    `json:"works,string"`
	RunningJobs     int    `json:"runningJobs,string"`
	PendingJobs     int    `json:"pendingJobs,string"`
	FinishedJobs    int    `json:"finishedJobs,string"`
	FailedJobs      int    `json:"failedJobs,string"`
	CancelledJobs   int    `json:"cancelledJobs,string"`
	ReadOnly        bool   `json:"readOnly"`
}

// Checkpoints is the checkpoint overview of a job.
type Checkpoints struct {
	JobID     string                `json:"jobId"`
	UpdatedAt int64                 `json:"updatedAt"`
	Pipelines []PipelineCheckpoints `json:"pipelines"`
}

// PipelineCheckpoints is the checkpoint overview of a pipeline. History has the newest first.
type PipelineCheckpoints struct {
	PipelineID      int          `json:"pipelineId"`
	Counts          Counts       `json:"counts"`
	LatestCompleted *Checkpoint  `json:"latestCompleted"`
	LatestFailed    *Checkpoint  `json:"latestFailed"`
	LatestSavepoint *Checkpoint  `json:"latestSavepoint"`
	InProgress      []Checkpoint `json:"inProgress"`
	History         []Historic   `json:"history"`
}

// Counts counts a pipeline's checkpoints.
type Counts struct {
	Triggered  int64 `json:"triggered"`
	Completed  int64 `json:"completed"`
	Failed     int64 `json:"failed"`
	InProgress int   `json:"inProgress"`
	Restored   int64 `json:"restored"`
}

// Historic is a checkpoint that has ended.
type Historic struct {
	PipelineID int        `json:"pipelineId"`
	Checkpoint Checkpoint `json:"checkpoint"`
}

// Checkpoint describes a checkpoint. Times are in milliseconds.
type Checkpoint struct {
	CheckpointID       uint64 `json:"checkpointId"`
	CheckpointType     string `json:"checkpointType"`
	Status             string `json:"status,omitempty"`
	TriggerTimestamp   int64  `json:"triggerTimestamp"`
	CompletedTimestamp int64  `json:"completedTimestamp,omitempty"`
	DurationMillis     int64  `json:"durationMillis"`
	StateSize          int    `json:"stateSize"`
	FailureReason      string `json:"failureReason,omitempty"`
}

// Explanation says why a job is waiting.
type Explanation struct {
	JobID     string    `json:"jobId"`
	JobStatus string    `json:"jobStatus"`
	Machines  []Machine `json:"machines"`
}

// Machine is what one state machine is doing.
type Machine struct {
	Spec string `json:"spec"`
	Name string `json:"name"`
	// Worker is set in a cluster.
	Worker string `json:"worker,omitempty"`
	State  string `json:"state"`
	// Seconds is how long it has been in that state.
	Seconds float64      `json:"seconds"`
	Owed    []Owed       `json:"owed"`
	Recent  []Transition `json:"recent"`
}

// Owed is an event that a machine waits for.
type Owed struct {
	Event string   `json:"event"`
	By    []string `json:"by"`
}

// Transition is a change of state, so many seconds ago.
type Transition struct {
	SecondsAgo float64 `json:"secondsAgo"`
	From       string  `json:"from"`
	To         string  `json:"to"`
	Event      string  `json:"event"`
}

// Health is the reply of the health and readiness routes.
type Health struct {
	Status string `json:"status"`
	// Stalled counts the jobs whose checkpoints have stopped, or that cannot resume.
	Stalled int `json:"stalled"`
}
