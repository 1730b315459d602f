package hdfs

import (
	"io/fs"
	"reflect"

	client "github.com/colinmarc/hdfs/v2"

	"github.com/culvert/culvert/runtime/vfs"
)

// Stat describes the file as it was opened, which is all of it that this reader gives.
func (r *reader) Stat() (fs.FileInfo, error) {
	c := <-r.idle
	defer func() { r.idle <- c }()
	return c.file.Stat(), nil
}

// Inspect uses the file's id for its birth, since the NameNode gives none twice.
func (r *reader) Inspect() vfs.Inspection {
	c := <-r.idle
	defer func() { r.idle <- c }()
	return vfs.Inspection{Birth: int64(vfs.IdentityOf(c.file.Stat()).Node), Writers: writersOf(c.file)}
}

// writersOf reads what the NameNode said along with the file's blocks. The client keeps that to itself, and offers no
// other way to ask that would not take the lease away from a writer.
func writersOf(file *client.FileReader) vfs.Writers {
	switch leased := reflect.ValueOf(file).Elem().FieldByName("underConstruction"); {
	case leased.Kind() != reflect.Bool:
		return vfs.WritersUnknown
	case leased.Bool():
		return vfs.WritersPresent
	}
	return vfs.WritersNone
}
