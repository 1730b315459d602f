package storage

import (
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

// PlaceIn returns the place of a name in a file system, as a file connector on that file system gives it.
func PlaceIn(fsys vfs.FS, name string) connector.Place {
	// The locator would take a name that looks like a URL for one.
	location, _ := Within("", fsys)(nil, ".")
	location.Path = name
	return location.Place()
}
