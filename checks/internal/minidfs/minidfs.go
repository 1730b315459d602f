// Package minidfs runs Hadoop's MiniDFSCluster on loopback: a real NameNode and one DataNode.
// checks/integration/install/hdfs.sh installs it.
package minidfs

import (
	"bufio"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/culvert/culvert/checks/internal/installed"
)

// SoftLease is how long a silent client keeps its leases from others. Real clusters allow 60 s.
const SoftLease = 5 * time.Second

// ErasureCoded is a directory of the policy RS-6-3-1024k. It holds "file", and the exempt directory "replicated".
const ErasureCoded = "/erasure-coded"

const startLimit = 3 * time.Minute

//go:embed Cluster.java
var source []byte

// Cluster is a running cluster. The user of this process is its superuser. It ends when this process does.
type Cluster struct {
	// URL is hdfs://127.0.0.1:PORT.
	URL string

	dir      string
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

// Start starts an empty cluster and waits until it is ready.
func Start() (*Cluster, error) {
	dir, err := os.MkdirTemp("", "culvert-minidfs-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start HDFS (has checks/integration/install/hdfs.sh run?): %w", err),
			os.RemoveAll(dir))
	}
	return c, nil
}

func (c *Cluster) start() (err error) {
	program := filepath.Join(c.dir, "Cluster.java")
	if err := os.WriteFile(program, source, 0o600); err != nil {
		return err
	}
	c.cmd = exec.Command("java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.io.tmpdir="+c.dir,
		"-cp", installed.Path("hdfs/lib/*"), program, c.dir, fmt.Sprint(SoftLease.Milliseconds()), ErasureCoded)
	var stderr bytes.Buffer
	c.cmd.Dir, c.cmd.Stderr = c.dir, &stderr
	if c.requests, err = c.cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	c.replies = bufio.NewReader(stdout)
	if err := c.cmd.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(startLimit, func() { _ = c.cmd.Process.Kill() }).Stop()
	var port int
	if _, err := fmt.Fscanln(c.replies, &port); err != nil {
		_ = c.cmd.Process.Kill()
		return errors.Join(err, c.cmd.Wait(), errors.New(stderr.String()))
	}
	c.URL = fmt.Sprintf("hdfs://127.0.0.1:%d", port)
	return nil
}

// Syncs returns how often the DataNode has synced a block to its disk.
func (c *Cluster) Syncs() (count int64, err error) {
	if _, err = fmt.Fprintln(c.requests); err == nil {
		_, err = fmt.Fscanln(c.replies, &count)
	}
	return count, err
}

// Stop ends the cluster and removes its data.
func (c *Cluster) Stop() error {
	return errors.Join(c.requests.Close(), c.cmd.Wait(), os.RemoveAll(c.dir))
}
