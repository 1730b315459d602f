package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/minio/minio-go/v7"
)

var errNoConditions = fmt.Errorf("the server does not honour conditional writes (If-None-Match, If-Match): %w",
	errors.ErrUnsupported)

func notImplemented(err error) bool {
	response := minio.ToErrorResponse(err)
	return response.Code == minio.NotImplemented || response.StatusCode == http.StatusNotImplemented
}

// conflicted reports whether a conditional write met another to the same key. It must then be begun again.
func conflicted(err error) bool {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.StatusCode == http.StatusConflict || response.Code == "ConditionalRequestConflict"
}

// mustBeRefused judges the outcome of a write whose condition is false.
func mustBeRefused(outcome error) error {
	switch {
	case outcome == nil:
		return errNoConditions
	case errors.Is(outcome, fs.ErrExist):
		return nil
	}
	return outcome
}

// checkGuard finds out, once, whether the server keeps a write from replacing an object. It tries that on the name of
// the new file, so a crash leaves nothing that the caller does not know of.
func (u *upload) checkGuard() error {
	if u.fs.unconditional || u.fs.guards.Load() {
		return nil
	}
	if err := u.whole(inMemory(nil)); err != nil {
		return err
	}
	ctx, cancel := u.fs.request()
	defer cancel()
	_, err := u.fs.put(ctx, u.key, inMemory(nil), u.guarded(u.options()))
	if err := errors.Join(withRemedy(mustBeRefused(err)), u.fs.delete(u.key)); err != nil {
		return err
	}
	u.fs.guards.Store(true)
	return nil
}

func withRemedy(err error) error {
	if errors.Is(err, errNoConditions) {
		return fmt.Errorf("%w, so one file could replace another; if nothing else writes files of the same names, an "+
			"S3File may set fs.s3a.create.conditional.enabled = false in hadoop_s3_properties", err)
	}
	return err
}
