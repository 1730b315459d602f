package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

func configure(endpoint dialect.Endpoint) (*mysql.Config, error) {
	if strings.Contains(endpoint.Address, ",") {
		return nil, errors.New("a list of hosts is not supported for MySQL")
	}
	given := endpoint.Parameters
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", endpoint.Address, endpoint.Database
	config.User, config.Passwd, config.Timeout = endpoint.User, endpoint.Password, endpoint.ConnectTimeout
	config.MultiStatements = given["allowmultiqueries"] == "true"
	config.Logger = &mysql.NopLogger{}
	config.MaxAllowedPacket = 0 // Ask the server.
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	return config, configureTLS(config, cmp.Or(given["sslmode"], impliedMode(endpoint)), given["serversslcert"])
}

// impliedMode is the sslMode that the older parameters stand for. MariaDB's Java driver verifies under useSSL, and
// MySQL's does not.
func impliedMode(endpoint dialect.Endpoint) string {
	given := endpoint.Parameters
	on := func(key string) bool { return given[key] == "true" }
	verifies := given["serversslcert"] != "" || endpoint.Scheme == "mariadb" && on("usessl")
	switch {
	case given["usessl"] == "false":
		return "disabled"
	case verifies && !on("trustservercertificate"):
		if on("disablesslhostnameverification") {
			return "verify_ca"
		}
		return "verify_identity"
	case on("verifyservercertificate"):
		return "verify_ca"
	case verifies || on("usessl") || on("requiressl"):
		return "required"
	default:
		return "preferred"
	}
}

func configureTLS(config *mysql.Config, mode, authorityFile string) error {
	var roots *x509.CertPool
	if authorityFile != "" {
		pem, err := os.ReadFile(authorityFile)
		if roots = x509.NewCertPool(); err != nil || !roots.AppendCertsFromPEM(pem) {
			return fmt.Errorf("serverSslCert: %w", cmp.Or(err, errors.New("the file holds no PEM certificate")))
		}
	}
	switch strings.ToLower(strings.ReplaceAll(mode, "-", "_")) {
	case "disabled", "disable":
	case "preferred":
		config.TLSConfig = "preferred"
	case "required", "trust":
		config.TLSConfig = "skip-verify"
	case "verify_identity", "verify_full":
		config.TLS = &tls.Config{RootCAs: roots}
	case "verify_ca":
		// The standard check would compare the host's name too.
		config.TLS = &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}}
	default:
		return errors.New("sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	return nil
}
