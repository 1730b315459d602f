package cluster

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
	"github.com/culvert/culvert/runtime/vfs"
)

const keyBytes = 32

// storedFile is a job's file in etcd. What is deleted there stays in etcd's history, its log and its backups. So the
// file is encrypted, and it is the key, in the state directory, that goes with the job.
type storedFile struct {
	// Key names the key among those of the job. Each submission has its own.
	Key    string `json:"key,omitempty"`
	Sealed []byte `json:"sealed,omitempty"`
	// Submission is set instead in a file that an earlier release stored.
	*jobs.Submission
}

// keyring holds the keys of one job's files.
type keyring struct {
	fs  vfs.FS
	dir string
}

func keyringOf(config jobs.Config, job string) keyring {
	dir := runs.At(config.Run.State.FS, config.Run.State.Dir)
	return keyring{dir.FS, path.Join(dir.Path, "keys", job)}
}

// seal returns the value for etcd, and a key that is not stored yet.
func seal(sent jobs.Submission) (value string, key sealingKey, _ error) {
	packed, err := pack(sent)
	if err != nil {
		return "", key, err
	}
	key = sealingKey{rand.Text(), make([]byte, keyBytes)}
	_, _ = rand.Read(key.secret) // It never fails.
	sealer, err := key.cipher()
	if err != nil {
		return "", key, err
	}
	value, err = pack(storedFile{Key: key.name, Sealed: sealer.Seal(nil, nil, []byte(packed), nil)})
	return value, key, err
}

type sealingKey struct {
	name   string
	secret []byte
}

func (k sealingKey) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.secret)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (r keyring) add(key sealingKey) error {
	if err := r.fs.MkdirAll(r.dir); err != nil {
		return err
	}
	return vfs.WriteFile(r.fs, path.Join(r.dir, key.name), key.secret)
}

func (r keyring) open(from *entry) (*jobs.Submission, error) {
	stored, err := unpack[storedFile](from)
	if err != nil || stored.Key == "" {
		return stored.Submission, err
	}
	secret, err := vfs.ReadFile(r.fs, path.Join(r.dir, stored.Key))
	if err != nil {
		return nil, fmt.Errorf("read the key to the job's file: %w", err)
	}
	opener, err := sealingKey{secret: secret}.cipher()
	var packed []byte
	if err == nil {
		packed, err = opener.Open(nil, nil, stored.Sealed, nil)
	}
	if err != nil {
		return nil, damaged(from, err)
	}
	return unpack[*jobs.Submission](&entry{Key: from.Key, Value: packed})
}

// drop removes the key to a file that etcd no longer holds, which may be nil. Another submission's key stays.
func (r keyring) drop(gone *entry) error {
	if gone == nil {
		return nil
	}
	// A damaged file has no secret left to give away, and must not keep its job from being forgotten.
	stored, _ := unpack[storedFile](gone)
	if stored.Key == "" {
		return nil
	}
	if err := vfs.RemoveAll(r.fs, path.Join(r.dir, stored.Key)); err != nil {
		return err
	}
	if err := r.fs.Remove(r.dir); !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// destroy removes every key, for a job that has finished and so is never submitted again.
func (r keyring) destroy() error {
	if err := vfs.RemoveAll(r.fs, r.dir); err != nil {
		return err
	}
	if err := r.fs.SyncDir(path.Dir(r.dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
