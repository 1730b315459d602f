package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/vfs"
)

// ErrOtherDirectory is matched by the error for a state directory that the cluster's workers do not share.
var ErrOtherDirectory = errors.New("not the state directory of this cluster")

// ClaimDirectory makes a state directory the cluster's if it has none yet, and otherwise checks that it is that one.
// A worker on another would store checkpoints that nobody else can restore.
func (c *Cluster) ClaimDirectory(ctx context.Context, state engine.State) error {
	dir := runs.At(state.FS, state.Dir)
	for {
		found, err := c.read(ctx, clientv3.OpGet(directoryKey))
		if err != nil {
			return err
		}
		if len(found[0]) > 0 {
			return c.findMark(dir, string(found[0][0].Value))
		}
		if err := c.offerMark(ctx, dir); err != nil {
			return err
		}
	}
}

// offerMark writes the file before etcd names it, so that a crash between the two shuts no worker out.
func (c *Cluster) offerMark(ctx context.Context, dir runs.Directory) error {
	name := rand.Text()
	mark := path.Join(dir.ClusterMarks(), name)
	if err := dir.FS.MkdirAll(dir.ClusterMarks()); err != nil {
		return err
	}
	if err := vfs.WriteFile(dir.FS, mark, []byte(c.Prefix+"\n")); err != nil {
		return err
	}
	reply, err := c.txn(ctx, when(absent(directoryKey)), clientv3.OpPut(directoryKey, name))
	if err != nil || reply.Succeeded {
		return err
	}
	return dir.FS.Remove(mark)
}

func (c *Cluster) findMark(dir runs.Directory, name string) error {
	mark := path.Join(dir.ClusterMarks(), name)
	_, err := dir.FS.Stat(mark)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing, which the first worker under %s made. "+
			"Give the same directory. If that worker had the wrong one, stop it and copy its content to this one",
			ErrOtherDirectory, mark, c.Prefix)
	}
	return err
}
