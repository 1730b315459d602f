package lake

import (
	"github.com/culvert/culvert/runtime/connector"
	filestorage "github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/internal/storage/remote"
	"github.com/culvert/culvert/runtime/vfs"
)

// elsewhere lists the properties by which a table keeps files outside its location.
var elsewhere = []string{
	"write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path",
}

// Places returns the directories that hold the table's files, as a file connector would name them.
func (t *Table) Places() []connector.Place {
	places := []connector.Place{t.Files.place(t.Location)}
	for _, property := range elsewhere {
		if location := t.Properties[property]; location != "" {
			places = append(places, t.Files.place(location))
		}
	}
	// A table that was copied is found in another place than the one it records.
	if t.file != "" {
		places = append(places, t.Files.place(t.file))
	}
	return places
}

func (disk) place(location string) connector.Place {
	_, _, path := splitLocation(location)
	return filestorage.PlaceIn(vfs.Local(), path)
}

func (b *buckets) place(location string) connector.Place {
	_, bucket, path := splitLocation(location)
	canonical := remote.Bucket(b.options, bucket)
	return filestorage.Location{System: "s3://" + bucket, Path: path, Canonical: canonical}.Place()
}

func (c cluster) place(location string) connector.Place {
	_, _, path := splitLocation(location)
	return filestorage.Location{System: "hdfs://" + c.host, Path: path, Canonical: c.canonical}.Place()
}
