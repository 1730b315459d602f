// Package storage says where the paths of a file connector lead. It is what LocalFile, S3File and HdfsFile differ in.
package storage

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/vfs"
)

// Kind is a kind of place that holds files. Its fields are hidden because the public file.Storage is defined as it.
type Kind struct {
	name, place string
	locate      Locator
	options     []option.Spec
}

// New describes a kind of place. Name is that of its source and its sink in a job file, place completes the phrase
// "Reads files ...", and options declares what locate reads.
func New(name, place string, locate Locator, options ...option.Spec) Kind {
	return Kind{name: name, place: place, locate: locate, options: options}
}

// Name is that of the source and of the sink in a job file.
func (k Kind) Name() string { return k.name }

// Place completes the phrase "Reads files ...".
func (k Kind) Place() string { return k.place }

// Options declares what [Kind.Locate] reads.
func (k Kind) Options() []option.Spec { return k.options }

// Locate reads a path option, and records a mistake in it.
func (k Kind) Locate(options *option.Set, o option.Option[string]) Location {
	text := o.Get(options)
	if text == "" {
		if o.IsSet(options) {
			o.Errorf(options, "it is empty")
		}
		return Location{}
	}
	location, err := k.locate(options, text)
	if err != nil {
		o.Errorf(options, "%v", err)
	}
	location.Path = path.Clean(location.Path)
	return location
}

// Locator says where the value of a path option leads. It connects to nothing.
type Locator func(options *option.Set, path string) (Location, error)

// Location is a file or a directory.
type Location struct {
	// System tells the file systems of one storage apart. It is stored in checkpoints, so it holds no secret.
	System string
	// Path is the name within that file system.
	Path string
	// Connect returns the file system. If that is an [io.Closer], it is closed after use.
	Connect func(ctx context.Context) (vfs.FS, error)
	// Canonical spells the file system and a name within it in one way, for [Location.Place]. It may be nil.
	Canonical func(path string) (system, name string)
}

// Within returns a locator that keeps every path in one file system, which is never closed. Name is for messages.
func Within(name string, fsys vfs.FS) Locator {
	if fsys == vfs.Local() || fsys == vfs.LocalPrivate() {
		return OnDisk(name, fsys)
	}
	system := name
	if reflect.ValueOf(fsys).Kind() == reflect.Pointer {
		system = fmt.Sprintf("%T %[1]p", fsys)
	}
	return within(name, fsys, func(path string) (string, string) { return system, path })
}

// OnDisk is [Within] for a file system whose names are those of the local disk.
func OnDisk(name string, fsys vfs.FS) Locator { return within(name, fsys, onDisk) }

func within(name string, fsys vfs.FS, canonical func(string) (string, string)) Locator {
	connect := func(context.Context) (vfs.FS, error) { return struct{ vfs.FS }{fsys}, nil }
	return func(_ *option.Set, path string) (Location, error) {
		if scheme, _, isURL := CutScheme(path); isURL && scheme != "file" {
			return Location{}, fmt.Errorf("%s does not reach %s:// paths", name, scheme)
		}
		if strings.HasPrefix(path, "file:/") {
			path = strings.TrimPrefix(strings.TrimPrefix(path, "file:"), "//")
		}
		return Location{Path: path, Connect: connect, Canonical: canonical}, nil
	}
}

// CutScheme takes a path apart if it is a URL. Nothing is percent-decoded, so net/url will not do.
func CutScheme(path string) (scheme, rest string, isURL bool) {
	scheme, rest, isURL = strings.Cut(path, "://")
	return scheme, rest, isURL && !strings.Contains(scheme, "/")
}
