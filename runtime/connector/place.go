package connector

import "slices"

// Place is something outside the job that a connector reads or changes: a table, a topic, a file or a directory.
type Place struct {
	// System is the same for one server or file system, however a job spells its address.
	System string
	// Path leads to the place from the system's root, through directories or through database and schema.
	Path []string
	// Name is what messages call it. It holds no secret.
	Name string
}

// Holds reports whether other is this place, or lies within it.
func (p Place) Holds(other Place) bool {
	return p.System == other.System && len(p.Path) <= len(other.Path) && slices.Equal(p.Path, other.Path[:len(p.Path)])
}

// Overlaps reports whether one of the places holds the other.
func (p Place) Overlaps(other Place) bool { return p.Holds(other) || other.Holds(p) }

// Input is a place that a source reads. The engine refuses a job whose sinks would change what it reads there.
type Input struct {
	Place
	// Spared may be set by a source that reads only part of its place. It is asked about each output that overlaps the
	// place, and reports whether that output neither erases what the source reads nor adds to it.
	Spared func(Output) bool
}

// Output is a place that a sink writes.
type Output struct {
	Place
	// Example is a place that the sink could make within its own, such as a file with the name that it would choose.
	Example Place
	// Identify is set by a sink that contacts nobody while it is planned, so that its System only names the kind of
	// server. It asks the server for its id, for [Input.Spared] to compare, and returns "" if there is no answer.
	Identify func() string
	// Erases is set when what the place holds is deleted or replaced.
	Erases bool
	// Overwrites is set when a row replaces another by a key that the job did not name. That key is unique only among
	// the rows of this sink, so no other sink of the job may write the place.
	Overwrites bool
}
