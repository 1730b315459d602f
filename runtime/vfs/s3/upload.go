package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/minio/minio-go/v7"
)

// originKey is the metadata that says which write made an object. By it, a write that is repeated after a lost answer
// or a crash tells its own object from another's.
const originKey = "Culvert-Origin"

// partLimits size the parts of an upload. All but the last have one size, and the last is no larger, as Cloudflare R2
// demands.
type partLimits struct {
	// sendBytes and copyBytes are the least for parts that are sent, and for parts that the server copies.
	sendBytes, copyBytes int64
	most                 int
}

var usualParts = partLimits{sendBytes: 8 << 20, copyBytes: 128 << 20, most: 10_000}

// sizeFor doubles least until an object takes a fifth of the most parts, which leaves it room to grow.
func (p partLimits) sizeFor(objectBytes, least int64) int64 {
	for least*int64(p.most/5) < objectBytes {
		least *= 2
	}
	return least
}

// upload is the making of one object, in one request or in parts.
type upload struct {
	fs      *FS
	key     string
	origin  string
	replace bool

	id    string // of the multipart upload, while one is open
	parts []minio.CompletePart
}

func (u *upload) options() minio.PutObjectOptions {
	return minio.PutObjectOptions{UserMetadata: map[string]string{originKey: u.origin}}
}

func (u *upload) guarded(options minio.PutObjectOptions) minio.PutObjectOptions {
	if !u.replace && !u.fs.unconditional {
		options.SetMatchETagExcept("*")
	}
	return options
}

// done reports whether this write has made the object already, and fails with fs.ErrExist if another has.
func (u *upload) done() (bool, error) {
	object, err := u.fs.head(u.key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err == nil && object.UserMetadata[originKey] != u.origin:
		return false, fs.ErrExist
	}
	return err == nil, err
}

// settle looks at what a failed request has left, for the library may have repeated one that had succeeded.
func (u *upload) settle(failure error) error {
	if failure == nil {
		return nil
	}
	switch done, err := u.done(); {
	case done:
		return nil
	case err != nil && errors.Is(failure, fs.ErrExist):
		// Unless this is fs.ErrExist too, nobody knows whose object has the name.
		return err
	default:
		return failure
	}
}

func (u *upload) whole(content *io.SectionReader) error {
	ctx, cancel := u.fs.request()
	defer cancel()
	_, err := u.fs.put(ctx, u.key, content, u.guarded(u.options()))
	return withRemedy(u.settle(err))
}

// addPart has send make the next part.
func (u *upload) addPart(send func(ctx context.Context, number int) (etag string, err error)) (err error) {
	ctx, cancel := u.fs.request()
	defer cancel()
	if u.id == "" {
		if u.id, err = u.fs.client.NewMultipartUpload(ctx, u.fs.bucket, u.key, u.options()); err != nil {
			return classify(err)
		}
	}
	part := minio.CompletePart{PartNumber: len(u.parts) + 1}
	part.ETag, err = send(ctx, part.PartNumber)
	u.parts = append(u.parts, part)
	return classify(err)
}

func (u *upload) sendPart(content *io.SectionReader) error {
	sum, err := checksum(content)
	if err != nil {
		return err
	}
	return u.addPart(func(ctx context.Context, number int) (string, error) {
		part, err := u.fs.client.PutObjectPart(ctx, u.fs.bucket, u.key, u.id, number, content, content.Size(),
			minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
		return part.ETag, err
	})
}

func (u *upload) complete() error {
	ctx, cancel := u.fs.request()
	defer cancel()
	_, err := u.fs.client.CompleteMultipartUpload(ctx, u.fs.bucket, u.key, u.id, u.parts,
		u.guarded(minio.PutObjectOptions{}))
	switch {
	case err == nil:
		u.id = ""
	case conflicted(err):
		err = fmt.Errorf("another write to the key came between, so the upload must begin again: %w", err)
	case notImplemented(err) && !u.replace && !u.fs.unconditional:
		err = withRemedy(errNoConditions)
	}
	return u.settle(classify(err))
}

// abort discards the parts of an upload that was not completed. What it misses is left to the bucket's lifecycle rule.
func (u *upload) abort() {
	if u.id != "" {
		ctx, cancel := u.fs.request()
		defer cancel()
		_ = u.fs.client.AbortMultipartUpload(ctx, u.fs.bucket, u.key, u.id)
	}
	u.id, u.parts = "", nil
}

// put stores an object in one request. A condition that does not hold is fs.ErrExist.
func (f *FS) put(ctx context.Context, key string, content *io.SectionReader, options minio.PutObjectOptions,
) (stored minio.UploadInfo, err error) {
	sum, err := checksum(content)
	if err != nil {
		return stored, err
	}
	options.DisableContentSha256 = true
	err = repeatOnConflict(func() (err error) {
		stored, err = f.client.PutObject(ctx, f.bucket, key, content, content.Size(), sum, "", options)
		return err
	})
	if notImplemented(err) && (options.Header().Get("If-None-Match") != "" || options.Header().Get("If-Match") != "") {
		return stored, errNoConditions
	}
	return stored, classify(err)
}

func repeatOnConflict(write func() error) error {
	for try := 1; ; try++ {
		if err := write(); !conflicted(err) || try == tries {
			return err
		}
		time.Sleep(time.Duration(try) * 50 * time.Millisecond)
	}
}

// checksum returns the Content-MD5 by which the server checks what it received. Object Lock demands it of every put.
func checksum(content *io.SectionReader) (string, error) {
	sum := md5.New()
	_, err := io.Copy(sum, io.NewSectionReader(content, 0, content.Size()))
	return base64.StdEncoding.EncodeToString(sum.Sum(nil)), err
}

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
