package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWorkerOnAnotherDirectoryIsRefused(t *testing.T) {
	s := newSite(t, endlessLease, "a")
	status, output := s.runToEnd(append(s.serveArgs(), "--state-dir", "unshared")...)
	assert.Equal(t, 2, status)
	assert.Regexp(t, `--state-dir: not the state directory of this cluster: unshared/clusters/\w+ is missing`, output)
	assert.Len(t, s.members(), 1)
}

func TestStateSaysWhenItLacksTheFlagsOfTheCluster(t *testing.T) {
	const warning = "give its --etcd flags"
	s := newSite(t, endlessLease, "a")
	assert.NotContains(t, s.state("show"), warning)
	status, output := s.runToEnd("state", "show", "--state-dir", "state")
	require.Zero(t, status, output)
	assert.Contains(t, output, warning)
}
