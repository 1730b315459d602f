package hdfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"github.com/culvert/culvert/runtime/vfs"
)

const holderAttribute = "user.culvert.holder"

// Lock holds an empty file open for writing. A holder that stalls beyond the soft limit can lose the lock without
// noticing, so its successor must call [FS.Revoke] on the files that the lock guards.
func (f *FS) Lock(name string) (io.Closer, error) {
	name = f.resolve(name)
	file, err := f.create(name)
	if errors.Is(err, fs.ErrExist) {
		file, err = f.client.Append(name)
	}
	switch exception(err) {
	case "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
		"org.apache.hadoop.hdfs.protocol.RecoveryInProgressException":
		holder := "a client that gave no name"
		if attributes, err := f.client.GetXAttrs(name, holderAttribute); err == nil {
			holder = attributes[holderAttribute]
		}
		return nil, &fs.PathError{Op: "lock", Path: name,
			Err: fmt.Errorf("%w (%s; if it has died, its lease ends within a minute)", vfs.ErrLocked, holder)}
	}
	if err != nil {
		return nil, err
	}
	// The name is a courtesy, and a cluster may have extended attributes turned off.
	host, _ := os.Hostname()
	_ = f.client.SetXAttr(name, holderAttribute, fmt.Sprintf("pid %d on %s", os.Getpid(), host))
	return &lock{file}, nil
}

type lock struct{ file *client.FileWriter }

// Close acts only once, so that it cannot end a later lock of the same connection.
func (l *lock) Close() error {
	file := l.file
	if l.file = nil; file == nil {
		return fs.ErrClosed
	}
	return complete(file)
}

var errStillRecovering = errors.New("the NameNode has not finished recovering the lease")

// Revoke implements [vfs.Revoker]. It takes a few seconds if the file is open, since recovery waits for a heartbeat.
func (f *FS) Revoke(name string) error {
	name = f.resolve(name)
	return retry(250*time.Millisecond, func() (bool, error) {
		closed, err := f.client.RecoverLease(name)
		if closed || err != nil {
			return true, err
		}
		return false, &fs.PathError{Op: "revoke", Path: name, Err: errStillRecovering}
	})
}
