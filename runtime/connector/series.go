package connector

// Series is what a source that sets [SourceInfo.Continues] learns from the earlier runs of its job. The engine tells
// those runs by what they read and where they put it, so a new job id or a moved job file does not break the series.
type Series struct {
	// Reached has the last acknowledged position of each split of the earlier runs. Splits are told apart by their ids,
	// so a source gives the same part of its input the same id in every run.
	Reached []Split
	// Rewound is set when a target has lost the rows of the run before. Reached is then where that run began, and a
	// position at the origin that lies further on does not count.
	Rewound bool
	// Name and Target are for a source that also keeps its position at its origin, where it outlives the state
	// directory. Name is the same for every run of the series. Target only changes with the sinks,
	// and with the variables that select rows. Both hold only letters and digits.
	Name, Target string
	// Previous is the [Attempt.Job] of the run before, if it is known.
	Previous string
	// Refreshes is set when a sink of this source replaces what earlier runs wrote, and Appends when one keeps it.
	Refreshes, Appends bool
}

// SeriesAdviser is a source that sets [SourceInfo.Continues] and can tell a user how to say where a run starts. The
// engine asks when it refuses a run whose start it cannot know.
type SeriesAdviser interface {
	// AdviseStart names the options that choose a start. If job is set, it also says how to carry on from the run
	// with that [Attempt.Job] and [Attempt.Vertex].
	AdviseStart(job, vertex string) string
}
