package cluster

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/culvert/culvert/checks/internal/certificates"
	"github.com/culvert/culvert/checks/internal/etcd"
)

func newSecureSite(t *testing.T) site {
	secure, err := etcd.Start(etcd.Options{TLS: true, Auth: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, secure.Stop()) })
	s := newSite(t, endlessLease)
	s.Etcd, s.Prefix = secure, ""
	return s
}

func TestEtcdWithTLSAndAUser(t *testing.T) {
	s := newSecureSite(t)
	s.Flags = []string{"--log-level", "debug"}
	s.join("a", "b")
	st := s.stream(keyedStream, 1)
	require.NoError(t, s.owner(streamID, 1).Terminate())
	st.finish()

	stored, err := s.Etcd.Client.Get(t.Context(), "", clientv3.WithPrefix())
	require.NoError(t, err)
	require.NotEmpty(t, stored.Kvs)
	logs, err := s.Stop()
	require.NoError(t, err)
	assert.NotContains(t, logs+fmt.Sprint(stored.Kvs), etcd.Password)
}

func TestWrongCredentialsAreRefusedClearly(t *testing.T) {
	const wrongPassword = "not-the-s3cret"
	s := newSecureSite(t)
	require.NoError(t, s.write("wrong-password", wrongPassword))
	strangers, err := certificates.New(s.Dir)
	require.NoError(t, err)
	key, err := os.ReadFile(strangers.Client.Key)
	require.NoError(t, err)

	// Each may wait out a timeout, so they run side by side. The last of a repeated flag counts.
	var attempts sync.WaitGroup
	for cause, flags := range map[string][]string{
		`invalid user ID or password`: {"--etcd-password-file", "wrong-password"},
		`permission denied`:           {"--etcd-prefix", "/other"},
		`unknown authority`:           {"--etcd-cacert", strangers.Authority},
		`(tls:|refuses).*certificate`: {"--etcd-cert", strangers.Client.Cert, "--etcd-key", strangers.Client.Key},
		`wants TLS`:                   {"--etcd-cacert=", "--etcd-cert=", "--etcd-key="},
		`does not match`:              {"--etcd-key", strangers.Client.Key},
		`missing-file`:                {"--etcd-password-file", "missing-file"},
	} {
		attempts.Go(func() {
			status, output := s.runToEnd(append(s.serveArgs(), flags...)...)
			assert.Contains(t, []int{1, 2}, status, output)
			assert.Regexp(t, "(?s)etcd.*"+cause, output)
			for _, secret := range []string{etcd.Password, wrongPassword, strings.Split(string(key), "\n")[1]} {
				assert.NotContains(t, output, secret)
			}
		})
	}
	attempts.Wait()
}
