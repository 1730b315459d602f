package jdbc

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/mysql"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/postgres"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/sqlite"
)

var (
	urlOption = option.String("url",
		"jdbc:postgresql://host/database, jdbc:mysql://host/database, jdbc:mariadb://host/database or "+
			"jdbc:sqlite:file.",
	).Required().Path()
	userOption       = option.String("username", "The account.").Aliases("user").Tuning()
	passwordOption   = option.String("password", "The account's password.").Secret()
	propertiesOption = option.StringMap("properties", "Connection parameters, which override those in url.").Tuning()
	timeoutOption    = option.Seconds("connection_check_timeout_sec", "How long to wait for a connection.").
				Default(30 * time.Second).Check(option.AtLeast(time.Duration(0))).Tuning()
	dialectOption = option.String("dialect", "Postgres, MySQL or Sqlite. It must agree with url.")
	modeOption    = option.String("compatible_mode", "As dialect.")
	kerberos      = option.Bool("use_kerberos", "Only false is supported.").Check(func(wanted bool) error {
		if wanted {
			return errors.New("logging in by Kerberos is not supported")
		}
		return nil
	})
)

func connectionOptions() []option.Spec {
	return []option.Spec{
		urlOption, userOption, passwordOption, propertiesOption, timeoutOption, dialectOption, modeOption, kerberos,
		option.Ignored("kerberos_*"), option.Ignored("krb5_path"), option.Ignored("catalog"),
		option.Ignored("access_key_id"), option.Ignored("secret_access_key"), option.Ignored("region"),
		option.Ignored("driver"), option.Ignored("connect_timeout_ms"), option.Ignored("socket_timeout_ms"),
	}
}

// unsupportedParameters would leave a connection less safe, or its session other than the job says, if ignored.
var unsupportedParameters = []string{
	"sslfactory", "socketfactory", "sessionvariables", "initsql", "truststore", "keystore",
	"trustcertificatekeystoreurl", "clientcertificatekeystoreurl",
}

// switchParameters are on or off. The dialects find them as "true" or "false", however they were written.
var switchParameters = []string{
	"ssl", "useSSL", "requireSSL", "verifyServerCertificate", "trustServerCertificate",
	"disableSslHostnameVerification", "allowMultiQueries", "tinyInt1isBit", "foreign_keys",
}

func settleSwitches(parameters map[string]string) error {
	for _, name := range switchParameters {
		key := strings.ToLower(name)
		value, set := parameters[key]
		if !set {
			continue
		}
		switch strings.ToLower(strings.TrimSpace(value)) {
		case "true", "yes", "on", "1", "":
			parameters[key] = "true"
		case "false", "no", "off", "0":
			parameters[key] = "false"
		default:
			return fmt.Errorf("the parameter %s must be true or false", name)
		}
	}
	return nil
}

// database is a database of some dialect, and the way into it.
type database struct {
	dialect *dialect.Dialect
	dialect.Endpoint
}

// named returns another database of the same server.
func (d database) named(name string) database {
	if name != "" && !d.dialect.Embedded {
		d.Database = name
	}
	return d
}

func (d database) String() string {
	if d.dialect.Embedded {
		return d.Address
	}
	return d.Address + "/" + d.Database
}

// readDatabase records its mistakes in options, and then returns false.
func readDatabase(options *option.Set) (database, bool) {
	text := urlOption.Get(options)
	kerberos.Get(options)
	d, err := parseURL(text)
	if err != nil {
		if urlOption.IsSet(options) {
			urlOption.Errorf(options, "%w", err)
		}
		return d, false
	}
	for key, value := range propertiesOption.Get(options) {
		d.Parameters[strings.ToLower(key)] = value
	}
	d.User = cmp.Or(userOption.Get(options), d.Parameters["user"], d.User)
	d.Password = cmp.Or(passwordOption.Get(options), d.Parameters["password"], d.Password)
	d.ConnectTimeout = timeoutOption.Get(options)
	for _, named := range []option.Option[string]{dialectOption, modeOption} {
		name := strings.ReplaceAll(strings.ToLower(named.Get(options)), "mariadb", "mysql")
		if name != "" && !strings.HasPrefix(name, strings.ToLower(d.dialect.Catalog)) {
			named.Errorf(options, "%q is not supported; the dialect of this url is %s", name, d.dialect.Catalog)
		}
	}
	for _, key := range unsupportedParameters {
		if _, set := d.Parameters[key]; set {
			urlOption.Errorf(options, "the parameter %s is not supported", key)
		}
	}
	if err := errors.Join(settleSwitches(d.Parameters), d.dialect.Check(d.Endpoint)); err != nil {
		urlOption.Errorf(options, "%w", err)
		return d, false
	}
	return d, true
}

// parseURL quotes no part of the URL that could hold a password.
func parseURL(text string) (d database, err error) {
	parts := strings.SplitN(strings.TrimSpace(text), ":", 3)
	if len(parts) < 3 || !strings.EqualFold(parts[0], "jdbc") {
		return d, errors.New("must start with jdbc:postgresql, jdbc:mysql, jdbc:mariadb or jdbc:sqlite")
	}
	location, query, _ := strings.Cut(parts[2], "?")
	d.Parameters = map[string]string{}
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if d.Parameters[strings.ToLower(key)], err = url.QueryUnescape(value); err != nil {
			return d, errors.New("a parameter has a % that starts no escape; write it as %25")
		}
	}
	switch d.Scheme = strings.ToLower(parts[1]); d.Scheme {
	case "postgresql":
		d.dialect = postgres.Dialect()
		err = d.parseServer(location, "5432")
	case "mysql", "mariadb":
		d.dialect = mysql.Dialect()
		err = d.parseServer(location, "3306")
	case "sqlite":
		d.dialect = sqlite.Dialect()
		err = d.parseFile(location)
	default:
		err = fmt.Errorf("%.20s is not supported; Culvert has drivers for postgresql, mysql, mariadb and sqlite",
			d.Scheme)
	}
	return d, err
}

var errHost = errors.New("expected //host[:port]/database; in a password, write / ? and % as %2F %3F and %25")

func (d *database) parseServer(location, defaultPort string) (err error) {
	hosts, name := "", location
	if rest, found := strings.CutPrefix(location, "//"); found {
		hosts, name, _ = strings.Cut(rest, "/")
	}
	if at := strings.LastIndex(hosts, "@"); at >= 0 {
		login, err := url.Parse("//" + hosts[:at] + "@host")
		if err != nil || login.User == nil {
			return errHost
		}
		d.User, hosts = login.User.Username(), hosts[at+1:]
		d.Password, _ = login.User.Password()
	}
	if d.Database, err = url.PathUnescape(name); err != nil || strings.ContainsAny(name, "@;&=") {
		return errHost
	}
	var addresses []string
	for address := range strings.SplitSeq(hosts, ",") {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			if host, port, err = net.SplitHostPort(address + ":" + defaultPort); err != nil {
				return errHost
			}
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || strings.ContainsAny(host, "=;&()") {
			return errHost
		}
		addresses = append(addresses, net.JoinHostPort(cmp.Or(host, "localhost"), port))
	}
	d.Address = strings.Join(addresses, ",")
	return nil
}

func (d *database) parseFile(location string) (err error) {
	if uri, found := strings.CutPrefix(location, "file:"); found {
		if location, err = url.PathUnescape(uri); err != nil {
			return errors.New("the file's name has a % that starts no escape")
		}
	}
	if location == "" || location == ":memory:" || d.Parameters["mode"] == "memory" {
		return errors.New("must name a file; a database in memory would vanish with each connection")
	}
	d.Database = sqlite.Schema
	d.Address, err = filepath.Abs(location)
	return err
}
