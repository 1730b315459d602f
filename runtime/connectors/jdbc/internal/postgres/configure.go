package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

func configure(endpoint dialect.Endpoint) (*pgconn.Config, error) {
	var hosts, ports []string
	for address := range strings.SplitSeq(endpoint.Address, ",") {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, errors.New("a host must be written as name or name:port")
		}
		hosts, ports = append(hosts, host), append(ports, port)
	}
	given := endpoint.Parameters
	keywords := map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "dbname": endpoint.Database,
		"user": endpoint.User, "sslmode": given["sslmode"], "sslrootcert": given["sslrootcert"],
		"sslcert": given["sslcert"], "sslkey": given["sslkey"], "channel_binding": given["channelbinding"],
		"options": given["options"], "search_path": given["currentschema"], "client_encoding": "UTF8",
		"application_name": "culvert",
	}
	if given["ssl"] == "true" && keywords["sslmode"] == "" {
		keywords["sslmode"] = "verify-full"
	}
	keywords["target_session_attrs"] = map[string]string{
		"primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
		"prefersecondary": "prefer-standby", "preferslave": "prefer-standby",
	}[strings.ToLower(given["targetservertype"])]

	// The parser quotes its input in errors, so the passwords stay out of it.
	var text strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for keyword, value := range keywords {
		if value != "" {
			fmt.Fprintf(&text, "%s='%s' ", keyword, escape.Replace(value))
		}
	}
	config, err := pgconn.ParseConfigWithOptions(text.String(), pgconn.ParseConfigOptions{
		GetSSLPassword: func(context.Context) string { return given["sslpassword"] },
	})
	if err != nil {
		return nil, err
	}
	if endpoint.Password != "" {
		config.Password = endpoint.Password
	}
	config.ConnectTimeout = endpoint.ConnectTimeout
	return config, nil
}
