package s3_test

import (
	"bytes"
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/vfs/s3"
)

// bucket imitates an S3 server, and the habits of particular ones.
type bucket struct {
	// bareETags is Ceph's habit, equalParts Cloudflare R2's, and needsMD5 that of a bucket with Object Lock.
	bareETags, equalParts, needsMD5 bool
	// ignores and lacks name a conditional header that has no effect, or is answered with 501.
	ignores, lacks string
	// versioned keeps what is replaced. idsOnly gives out version ids, and takes no notice of them.
	versioned, idsOnly bool
	// conflicts is how many uploads are yet to end with 409.
	conflicts int
	// copyAnswers are the bodies of the next copies, which fail under the status 200.
	copyAnswers []string

	mu      sync.Mutex
	serial  int
	objects map[string][]object // oldest first
	uploads map[string]*multipart
}

type object struct {
	content    []byte
	id, origin string
	modified   time.Time
	// marker hides the versions before it.
	marker bool
}

func (o object) etag() string { return fmt.Sprintf("%x", md5.Sum(o.content)) }

type multipart struct {
	origin     string
	parts      map[int][]byte
	conflicted bool
}

// serve connects to the bucket, which has the directory d.
func (b *bucket) serve(t *testing.T, options s3.Options) *s3.FS {
	b.objects, b.uploads = map[string][]object{}, map[string]*multipart{}
	fsys := scriptedWith(t, options, b.ServeHTTP)
	require.NoError(t, fsys.MkdirAll("d"))
	return fsys
}

func (b *bucket) versions(key string) []object {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.objects[key])
}

func (b *bucket) find(key, id string) (object, bool) {
	for _, o := range slices.Backward(b.objects[key]) {
		if id == "" || id == o.id || !b.versioned {
			return o, !o.marker
		}
	}
	return object{}, false
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.serial++
	key, query := strings.TrimPrefix(r.URL.Path, "/bucket/"), r.URL.Query()
	copied, origin := r.Header.Get("X-Amz-Copy-Source"), r.Header.Get("X-Amz-Meta-Culvert-Origin")
	switch {
	case b.needsMD5 && r.Method == http.MethodPut && copied == "" && r.Header.Get("Content-Md5") == "":
		refuse(w, http.StatusBadRequest, "InvalidRequest")
	case query.Has("list-type"):
		b.list(w, query.Get("prefix"))
	case query.Has("uploads"):
		b.uploads[strconv.Itoa(b.serial)] = &multipart{origin: origin, parts: map[int][]byte{}}
		fmt.Fprintf(w, "<Result><UploadId>%d</UploadId></Result>", b.serial)
	case query.Has("partNumber"):
		number, _ := strconv.Atoi(query.Get("partNumber"))
		if copied != "" {
			body = b.copyPart(w, r)
		}
		b.uploads[query.Get("uploadId")].parts[number] = body
	case r.Method == http.MethodPost:
		b.complete(w, r, key, body)
	case r.Method == http.MethodDelete:
		delete(b.uploads, query.Get("uploadId"))
		if !query.Has("uploadId") {
			b.remove(key, query.Get("versionId"))
		}
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut:
		b.store(w, r, key, object{content: body, origin: origin})
	default:
		o, exists := b.find(key, query.Get("versionId"))
		if !exists {
			refuse(w, http.StatusNotFound, "NoSuchKey")
		} else if b.admits(w, r, o, true) {
			b.describe(w, o)
			http.ServeContent(w, r, "", o.modified, bytes.NewReader(o.content))
		}
	}
}

func (b *bucket) list(w http.ResponseWriter, prefix string) {
	fmt.Fprint(w, "<ListBucketResult>")
	for _, key := range slices.Sorted(maps.Keys(b.objects)) {
		if _, exists := b.find(key, ""); exists && strings.HasPrefix(key, prefix) {
			fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
		}
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func (b *bucket) copyPart(w http.ResponseWriter, r *http.Request) []byte {
	if len(b.copyAnswers) > 0 {
		fmt.Fprint(w, b.copyAnswers[0])
		b.copyAnswers = b.copyAnswers[1:]
		return nil
	}
	source, _ := b.find(strings.TrimPrefix(r.Header.Get("X-Amz-Copy-Source"), "bucket/"), "")
	first, last := 0, len(source.content)-1
	_, _ = fmt.Sscanf(r.Header.Get("X-Amz-Copy-Source-Range"), "bytes=%d-%d", &first, &last)
	fmt.Fprint(w, " \n<CopyPartResult><ETag>part</ETag></CopyPartResult>")
	return source.content[first : last+1]
}

func (b *bucket) complete(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	upload := b.uploads[r.URL.Query().Get("uploadId")]
	if !upload.conflicted && b.conflicts > 0 {
		upload.conflicted, b.conflicts = true, b.conflicts-1
	}
	if upload.conflicted {
		refuse(w, http.StatusConflict, "ConditionalRequestConflict")
		return
	}
	var listed struct{ Part []struct{ PartNumber int } }
	_ = xml.Unmarshal(body, &listed)
	made := object{origin: upload.origin}
	for i, entry := range listed.Part {
		part, usual := upload.parts[entry.PartNumber], len(upload.parts[1])
		uneven := len(part) > usual || len(part) < usual && i < len(listed.Part)-1
		if part == nil || b.equalParts && uneven || entry.PartNumber > mostParts {
			refuse(w, http.StatusBadRequest, "InvalidPart")
			return
		}
		made.content = append(made.content, part...)
	}
	if b.store(w, r, key, made) {
		delete(b.uploads, r.URL.Query().Get("uploadId"))
		fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>bucket</Bucket></CompleteMultipartUploadResult>")
	}
}

func (b *bucket) admits(w http.ResponseWriter, r *http.Request, current object, exists bool) bool {
	r.Header.Del(b.ignores)
	match := r.Header.Get("If-Match")
	switch {
	case r.Header.Get(b.lacks) != "":
		refuse(w, http.StatusNotImplemented, "NotImplemented")
	case exists && r.Header.Get("If-None-Match") == "*", match != "" && (!exists || match != b.spell(current)):
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	default:
		return true
	}
	return false
}

func (b *bucket) spell(o object) string {
	if b.bareETags {
		return o.etag()
	}
	return strconv.Quote(o.etag())
}

func (b *bucket) describe(w http.ResponseWriter, o object) {
	w.Header().Set("ETag", strconv.Quote(o.etag()))
	w.Header().Set("X-Amz-Meta-Culvert-Origin", o.origin)
	if b.versioned || b.idsOnly {
		w.Header().Set("X-Amz-Version-Id", o.id)
	}
}

func (b *bucket) store(w http.ResponseWriter, r *http.Request, key string, o object) bool {
	if current, exists := b.find(key, ""); !b.admits(w, r, current, exists) {
		return false
	}
	if o.id, o.modified = strconv.Itoa(b.serial), time.Now(); !b.versioned {
		delete(b.objects, key)
	}
	b.objects[key] = append(b.objects[key], o)
	b.describe(w, o)
	return true
}

func (b *bucket) remove(key, id string) {
	switch {
	case !b.versioned:
		delete(b.objects, key)
	case id == "":
		b.objects[key] = append(b.objects[key], object{marker: true})
	default:
		b.objects[key] = slices.DeleteFunc(b.objects[key], func(o object) bool { return o.id == id })
	}
}
