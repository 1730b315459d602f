package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/hdfsfile"
	"github.com/culvert/culvert/runtime/connectors/s3file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs/hdfs"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

// stateFlag is --state-dir.
type stateFlag struct{ location string }

func (f *stateFlag) declare(command *cobra.Command) {
	command.PersistentFlags().StringVar(&f.location, "state-dir", ".culvert",
		"keep checkpoints in `DIR`, a local path, or an hdfs:// or s3:// URL")
}

// with calls use on the state directory, and then closes the connection to it, if it needed one.
func (f *stateFlag) with(use func(engine.State) error) error {
	// An unset shell variable must not send a job to the default directory, where it would start over.
	if f.location == "" {
		return badUsage(errors.New("--state-dir is empty"))
	}
	state, connection, err := openState(f.location)
	if err != nil {
		return err
	}
	state.Place = remotePlace(f.location)
	err = use(state)
	if connection != nil {
		err = errors.Join(err, connection.Close())
	}
	return err
}

// openState finds the file system of a state directory. The closer is nil for the local disk.
func openState(location string) (engine.State, io.Closer, error) {
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case !isURL:
		return engine.State{Dir: location}, nil, nil
	case scheme == "hdfs":
		fs, dir, err := hdfs.Connect(location, hdfs.Options{Private: true})
		if err != nil {
			return engine.State{}, nil, fmt.Errorf("--state-dir: %w", err)
		}
		return engine.State{FS: fs, Dir: dir}, fs, nil
	case scheme == "s3" || scheme == "s3a":
		fs, dir, err := s3.Connect(location, s3.Options{})
		if err != nil {
			return engine.State{}, nil, badFlag("state-dir", err)
		}
		return engine.State{FS: fs, Dir: dir}, fs, nil
	default:
		return engine.State{}, nil, badUsage(fmt.Errorf("--state-dir: %s:// is not supported", scheme))
	}
}

// remotePlace returns the place of a state directory's URL as a file connector gives it, and nothing for a local path.
func remotePlace(location string) connector.Place {
	scheme, _, isURL := storage.CutScheme(location)
	if !isURL {
		return connector.Place{}
	}
	kind := storage.Kind(s3file.Storage())
	if scheme == "hdfs" {
		kind = storage.Kind(hdfsfile.Storage())
	}
	path := option.String("path", "")
	block := &option.Value{Kind: option.KindObject, Fields: []option.Field{
		{Key: path.Name(), Value: &option.Value{Kind: option.KindString, Text: location}},
	}}
	return kind.Locate(option.NewSet(block), path).Place()
}
