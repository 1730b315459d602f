//go:build integration

package databases_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/certificates"
	"github.com/culvert/culvert/checks/internal/databases"
)

// What becomes of a connection, if it is not the text of an error.
const encrypted, plain = "encrypted", "plain"

// checkConnections tries each URL, in which SERVER is 127.0.0.1 and ALIAS the same server by a name that its
// certificate lacks. OURS is the file of its authority, and THEIRS that of another.
func checkConnections(t *testing.T, server *databases.Server, authority, query string, outcomes map[string]string) {
	strangers, err := certificates.New(t.TempDir())
	require.NoError(t, err)
	fill := strings.NewReplacer("OURS", authority, "THEIRS", strangers.Authority,
		"SERVER", fmt.Sprint("127.0.0.1:", server.Port), "ALIAS", fmt.Sprint("localhost:", server.Port))
	for url, want := range outcomes {
		target := newDatabase(t, postgres)
		text := plainEnv + fmt.Sprintf("source { Jdbc { url = %q, username = %q, password = %q, query = %q } }\n",
			fill.Replace(url), databases.User, databases.Password, query) + target.sink("table = seen")
		if _, err := load(t, text); want != encrypted && want != plain {
			assert.ErrorContains(t, err, want, url)
		} else if assert.NoError(t, err, url) {
			mustRun(t, text)
			assert.Equal(t, []string{want}, target.rows("SELECT * FROM seen"), url)
		}
	}
}

func startWithTLS(t *testing.T, start func() (*databases.Server, error)) (_ *databases.Server, authority string) {
	server, err := start()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	authority, err = server.OfferTLS()
	require.NoError(t, err)
	return server, authority
}

func TestPostgresIsReachedAsSafelyAsTheURLAsks(t *testing.T) {
	const query = "SELECT CASE WHEN ssl THEN 'encrypted' ELSE 'plain' END AS how FROM pg_stat_ssl " +
		"WHERE pid = pg_backend_pid()"
	const at = "jdbc:postgresql://SERVER/postgres?"
	checkConnections(t, postgres, "", query, map[string]string{
		at: plain, at + "ssl=FALSE": plain, at + "sslmode=require": "refused TLS",
	})
	server, authority := startWithTLS(t, databases.StartPostgres)
	checkConnections(t, server, authority, query, map[string]string{
		at:                                 encrypted,
		at + "sslmode=disable":             plain,
		at + "ssl&sslrootcert=OURS":        encrypted,
		at + "ssl=True&sslrootcert=THEIRS": "unknown authority",

		"jdbc:postgresql://ALIAS/postgres?ssl=true&sslrootcert=OURS":          "wanted to match localhost",
		"jdbc:postgresql://ALIAS/postgres?sslmode=verify-ca&sslrootcert=OURS": encrypted,
	})
}

func TestMariaDBIsReachedAsSafelyAsTheURLAsks(t *testing.T) {
	const query = "SELECT IF(variable_value = '', 'plain', 'encrypted') AS how " +
		"FROM information_schema.session_status WHERE variable_name = 'Ssl_cipher'"
	const mysql, maria, alias = "jdbc:mysql://SERVER/mysql?", "jdbc:mariadb://SERVER/mysql?", "jdbc:mysql://ALIAS/mysql?"
	checkConnections(t, mariadb, "", query, map[string]string{
		mysql: plain, mysql + "requireSSL=TRUE": "TLS requested", mysql + "useSSL=ture": "useSSL must be true or false",
	})
	server, authority := startWithTLS(t, databases.StartMariaDB)
	checkConnections(t, server, authority, query, map[string]string{
		mysql:                                   encrypted,
		mysql + "useSSL=False":                  plain,
		mysql + "useSSL=true":                   encrypted,
		mysql + "verifyServerCertificate=Yes":   "unknown authority",
		mysql + "serverSslCert=OURS":            encrypted,
		mysql + "serverSslCert=THEIRS":          "unknown authority",
		maria + "useSsl=true":                   "unknown authority",
		maria + "useSsl&trustServerCertificate": encrypted,

		alias + "serverSslCert=OURS":                                     "wanted to match localhost",
		alias + "serverSslCert=OURS&disableSslHostnameVerification=true": encrypted,
		alias + "serverSslCert=OURS&sslMode=VERIFY_CA":                   encrypted,
		alias + "serverSslCert=THEIRS&sslMode=verify-ca":                 "unknown authority",
	})
}

func TestCurrentSchemaIsWhereBareNamesAre(t *testing.T) {
	d := newDatabase(t, postgres, "CREATE SCHEMA sales; CREATE TABLE sales.t AS SELECT 7 AS n")
	const properties = "properties { currentSchema = sales }, "
	mustRun(t, plainEnv+d.source(properties+"table_path = t")+d.sink(properties+"table = copy"))
	assert.Equal(t, []string{"7"}, d.rows("SELECT n FROM sales.copy"))
}
