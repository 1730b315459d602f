package hdfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	client "github.com/colinmarc/hdfs/v2"
)

// checkReplicated refuses a file or a directory that is erasure-coded. The library takes a group of striped blocks for
// replicas of one, so its reads fail and its writes hang.
func checkReplicated(info fs.FileInfo) error {
	status, _ := info.Sys().(*client.FileStatus)
	// The id 0 is the policy that exempts a directory from its parent's.
	if status.GetEcPolicy().GetId() != 0 {
		return fmt.Errorf("it is under erasure coding, and only replicated files can be read or written; use a "+
			"directory set with `hdfs ec -setPolicy -replicate`, and copy existing files there: %w",
			errors.ErrUnsupported)
	}
	return nil
}

// create makes a file, which takes the policy of its directory.
func (f *FS) create(name string) (*client.FileWriter, error) {
	dir, err := f.client.Stat(path.Dir(name))
	if err != nil {
		return nil, err
	}
	if err := checkReplicated(dir); err != nil {
		return nil, &fs.PathError{Op: "create", Path: name, Err: err}
	}
	return f.client.CreateFile(name, f.replication, f.blockBytes, f.fileMode)
}
