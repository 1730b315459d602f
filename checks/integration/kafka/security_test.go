//go:build integration

package kafka_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

const storePassword, userPassword = "st0re-pass", "Tr0ub4dor-3"

// makeStores has Java's keytool make one key in every kind of store, and returns the broker's properties. Broker and
// client both present that key.
func makeStores() ([]string, error) {
	for _, command := range []string{
		"-genkeypair -keyalg EC -dname CN=check -ext san=ip:127.0.0.1 -keystore key.jks -storetype JKS " +
			"-keypass " + storePassword,
		"-exportcert -rfc -keystore key.jks -file trust.pem",
		"-importcert -file trust.pem -keystore trust.jks -storetype JKS",
		"-importcert -file trust.pem -keystore trust.p12 -storetype PKCS12",
		"-importkeystore -srckeystore key.jks -destkeystore key.p12 -deststoretype PKCS12 " +
			"-srcstorepass " + storePassword,
	} {
		args := append(strings.Fields(command), "-noprompt", "-J-XX:TieredStopAtLevel=1", "-storepass", storePassword)
		cmd := exec.Command("keytool", args...)
		cmd.Dir = stores
		if output, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	const login = "listener.name.secure.%s.sasl.jaas.config=org.apache.kafka.common.security.%sLoginModule required %s;"
	return []string{
		"ssl.keystore.location=" + filepath.Join(stores, "key.jks"), "ssl.keystore.password=" + storePassword,
		"ssl.truststore.location=" + filepath.Join(stores, "trust.jks"), "ssl.truststore.password=" + storePassword,
		"listener.name.secure.ssl.client.auth=required",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		fmt.Sprintf(login, "plain", "plain.Plain", `user_ada="`+userPassword+`"`),
		fmt.Sprintf(login, "scram-sha-256", "scram.Scram", ""), fmt.Sprintf(login, "scram-sha-512", "scram.Scram", ""),
	}, nil
}

func secureJob(t *testing.T, mechanism, password, trust, key string) job {
	options := fmt.Sprintf(`bootstrap.servers = %q, kafka.config {
		security.protocol = SASL_SSL, sasl.mechanism = %s
		sasl.jaas.config = "LoginModule required username=\"ada\" password=\"%s\";"
		ssl.keystore.location = %q, ssl.keystore.password = %q
	`, server.SecureAddress, mechanism, password, filepath.Join(stores, key), storePassword)
	if trust != "" {
		options += fmt.Sprintf("ssl.truststore.location = %q, ssl.truststore.password = %q",
			filepath.Join(stores, trust), storePassword)
	}
	// Jobs that differ only in how they log in are one job, which would otherwise take the message once.
	text := copyJob("secret", "secret-copy", "start_mode = earliest")
	return newJob(t, strings.ReplaceAll(text, "BROKER", options+"}"))
}

func TestSASLAndTLS(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := newAdmin(t).AlterUserSCRAMs(t.Context(), nil,
			[]kadm.UpsertSCRAM{{User: "ada", Mechanism: mechanism, Iterations: 4096, Password: userPassword}})
		require.NoError(t, err)
		require.NoError(t, altered.Error())
	}
	createTopic(t, "secret", 1)
	produce(t, "secret", "a")

	for _, c := range []struct {
		job
		status int
		says   string
	}{
		{secureJob(t, "PLAIN", userPassword, "trust.pem", "key.jks"), 0, "exactly-once"},
		{secureJob(t, "SCRAM-SHA-256", userPassword, "trust.jks", "key.p12"), 0, "exactly-once"},
		{secureJob(t, "SCRAM-SHA-512", userPassword, "trust.p12", "key.jks"), 0, "exactly-once"},
		{secureJob(t, "PLAIN", userPassword+"x", "trust.pem", "key.jks"), 1, "SASL_AUTHENTICATION_FAILED"},
		{secureJob(t, "PLAIN", userPassword, "", "key.jks"), 1, "certificate signed by unknown authority"},
	} {
		seen := c.run(c.status)
		assert.Contains(t, seen, c.says)
		state := filepath.Join(c.dir, ".culvert")
		require.NoError(t, filepath.WalkDir(state, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			seen += string(content)
			return err
		}))
		assert.NotContains(t, seen, userPassword)
		assert.NotContains(t, seen, storePassword)
	}
	assert.Equal(t, []string{"a", "a", "a"}, consume(t, "secret-copy", "%s"))
}
