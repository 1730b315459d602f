package lake

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	iceio "github.com/apache/iceberg-go/io"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

// storage is where a table's files are.
type storage interface {
	iceio.IO
	// list returns the names in a directory, or at least those that start with prefix.
	list(dir, prefix string) ([]string, error)
	place(location string) connector.Place
}

// splitLocation cuts scheme://host/path. As in Hadoop, the path is taken as it is written, without percent-decoding.
func splitLocation(location string) (scheme, host, path string) {
	scheme, rest, found := strings.Cut(location, ":/")
	if !found || strings.Contains(scheme, "/") {
		return "", "", location
	}
	if rest, found = strings.CutPrefix(rest, "/"); found {
		host, rest, _ = strings.Cut(rest, "/")
	}
	return strings.ToLower(scheme), host, "/" + rest
}

// storage returns the one that holds a location. If a catalog gave the properties for one table, user names that table.
func (s *Session) storage(location, user string, properties map[string]string) (storage, error) {
	scheme, host, _ := splitLocation(location)
	if defaultScheme, defaultHost, _ := splitLocation(s.hadoop["fs.defaultFS"]); defaultScheme == "hdfs" &&
		host == "" && (scheme == "" || scheme == "hdfs") {
		scheme, host = defaultScheme, defaultHost
	}
	switch scheme {
	case "", "file":
		return disk{}, nil
	case "s3", "s3a", "s3n":
		return s.connectS3(user, s3OptionsOf(properties)), nil
	case "hdfs":
		return s.connectHDFS(host)
	}
	return nil, connector.Permanent(fmt.Errorf("%s: only local, s3 and hdfs locations are supported", location))
}

type disk struct{ iceio.LocalFS }

func (disk) list(dir, _ string) ([]string, error) {
	_, _, path := splitLocation(dir)
	entries, err := os.ReadDir(path)
	return namesOf(entries), err
}

func namesOf[T interface{ Name() string }](entries []T) (names []string) {
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// readOnly completes an [iceio.IO].
type readOnly struct{}

func (readOnly) Remove(string) error { return errors.ErrUnsupported }

// remoteFile makes an [iceio.File] of anything that can be read at an offset.
type remoteFile struct {
	*io.SectionReader
	io.Closer
	info fs.FileInfo
}

func newRemoteFile(content vfs.Reader, info fs.FileInfo) remoteFile {
	return remoteFile{io.NewSectionReader(content, 0, info.Size()), content, info}
}

func (f remoteFile) Stat() (fs.FileInfo, error) { return f.info, nil }

// mostWholeBytes bounds what is read into memory whole: metadata, manifests and a catalog's answers.
const mostWholeBytes = 256 << 20

var errTooLarge = connector.Permanent(fmt.Errorf("it has more than the limit of %d MiB", mostWholeBytes>>20))

func readWhole(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, mostWholeBytes+1))
	if len(content) > mostWholeBytes {
		return nil, errTooLarge
	}
	return content, err
}

func readFile(files iceio.IO, location string) ([]byte, error) {
	file, err := files.Open(location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > mostWholeBytes {
		return nil, fmt.Errorf("read %s: %w", location, errTooLarge)
	}
	return readWhole(file)
}
