package s3

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/minio/minio-go/v7"
)

// relayBytes is the most that is copied through this process. Larger objects are copied by the server, in parts.
// Plain CopyObject is not used: it stops at 5 GiB, and many servers ignore a condition on its destination.
const relayBytes = 1 << 20

// Rename implements [vfs.FS], though not in one step.
func (f *FS) Rename(from, to string) error {
	return f.pathError("rename", keyOf(from), f.move(keyOf(from), &upload{fs: f, key: keyOf(to), replace: true}))
}

// Publish implements [vfs.FS]. If a crash has left the file under both names, publishing it again succeeds.
func (f *FS) Publish(staged, final string) error {
	return f.pathError("publish "+staged+" as", keyOf(final), f.move(keyOf(staged), &upload{fs: f, key: keyOf(final)}))
}

func (f *FS) move(from string, to *upload) error {
	source, err := f.head(from)
	if err != nil || from == to.key && to.replace {
		return err
	}
	to.origin = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, from, source.ETag, source.LastModified.Unix())))
	copied := false
	if !to.replace {
		copied, err = to.done()
	}
	if err == nil && !copied {
		err = f.copy(source, to)
	}
	if err != nil {
		return err
	}
	return f.delete(from)
}

func (f *FS) copy(source minio.ObjectInfo, to *upload) error {
	if source.Size <= relayBytes {
		content, r := make([]byte, source.Size), f.newReader(source)
		defer r.Close()
		if _, err := io.ReadFull(io.NewSectionReader(r, 0, source.Size), content); err != nil {
			return err
		}
		return to.whole(inMemory(content))
	}
	return repeatOnConflict(func() error {
		defer to.abort()
		if err := to.copyParts(source, source.Size, f.parts.sizeFor(source.Size, f.parts.copyBytes)); err != nil {
			return err
		}
		return to.complete()
	})
}

// copyParts has the server add the first size bytes of an object to the upload.
func (u *upload) copyParts(source minio.ObjectInfo, size, partBytes int64) error {
	for offset := int64(0); offset < size; offset += partBytes {
		length := min(partBytes, size-offset)
		if length == source.Size {
			length = -1 // no range, which Amazon refuses for a source under 5 MB
		}
		err := u.addPart(func(ctx context.Context, number int) (string, error) {
			part, err := u.fs.client.CopyObjectPart(ctx, u.fs.bucket, source.Key, u.fs.bucket, u.key, u.id, number,
				offset, length, nil)
			return part.ETag, err
		})
		if err != nil {
			return err
		}
	}
	// A condition on each copy would do, but SeaweedFS gets it wrong for an object of one part.
	after, err := u.fs.head(source.Key)
	if err == nil && after.ETag != source.ETag {
		return errReplaced
	}
	return err
}
