package format

// Layout is a way to find a table in a file.
type Layout struct {
	// Option is the one that chooses the table, and Value its value.
	Option, Value string
	// SkipRows counts the rows of title above the header.
	SkipRows int
}

// Examiner is an [Input] that can tell which options a file needs.
type Examiner interface {
	// Layouts returns one for each table in the file, the likeliest first.
	Layouts(file *File) ([]Layout, error)
}
