// Package mysql is the dialect of MySQL and MariaDB.
package mysql

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/sqldriver"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stall"
)

var syntax = dialect.Dialect{
	Catalog: dialect.MySQL, TableOptions: []string{"charset", "collate", "engine"}, Classify: classify,
	Decode:    sqldriver.Decode,
	QuoteMark: "`", BackslashEscapes: true, DuplicateKeyClause: true,
	ShareLock: " LOCK IN SHARE MODE", Truncate: "TRUNCATE TABLE ", TransactionalTable: " ENGINE = InnoDB",
}

// Dialect returns the dialect.
func Dialect() *dialect.Dialect {
	return dialect.New(syntax, configure, connect, createDatabase, counts)
}

// settings makes the server refuse what it would otherwise cut to fit, keep a key of 0, and wait for a reader that a
// slow sink holds back.
const settings = `SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, net_write_timeout = 86400,
	sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION')`

// readSettings overrides what would make a result other than the table: a limit on its rows, a sort that looks only at
// the start of a key, and IS NULL finding the row that was inserted last.
const readSettings = `SET sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0,
	max_sort_length = CAST(GREATEST(@@max_sort_length, 8192) AS UNSIGNED)`

// maxTagged is the number of connections that can carry one tag.
const maxTagged = 16

type conn struct {
	sqldriver.Conn
	socket net.Conn
	watch  stall.Watch
	// id is the server's number for the session.
	id, identity string

	database  string
	maria     bool
	maxPacket int
	lockWait  string
	impatient bool
	// narrow reads TINYINT(1) as a boolean, and zeroIsNull reads the date 0000-00-00 as a null.
	narrow, zeroIsNull bool
	// repertoires holds the characters of each character set that has been asked about.
	repertoires map[string][]bool
}

func connect(ctx context.Context, endpoint dialect.Endpoint) (dialect.Conn, error) {
	c, err := dial(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	c.startWatch(endpoint)
	return c, nil
}

func dial(ctx context.Context, endpoint dialect.Endpoint) (*conn, error) {
	config, err := configure(endpoint)
	if err != nil {
		return nil, dialect.Errorf(dialect.Fatal, "%w", err)
	}
	given := endpoint.Parameters
	c := &conn{
		Conn:     sqldriver.Conn{Syntax: &syntax, RowsPerStatement: 256},
		database: endpoint.Database, narrow: given["tinyint1isbit"] != "false",
		zeroIsNull: strings.EqualFold(strings.ReplaceAll(given["zerodatetimebehavior"], "_", ""), "convertToNull"),
	}
	config.DialFunc = c.dialWatched
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, dialect.Errorf(dialect.Fatal, "%w", err)
	}
	if config.Timeout > 0 {
		// The driver's own timeout does not cover the handshake.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Timeout)
		defer cancel()
	}
	opened, err := connector.Connect(ctx)
	if err != nil {
		if errorNumber(err) == errDatabaseDenied {
			return nil, dialect.Errorf(dialect.Fatal, "%w", err)
		}
		return nil, err
	}
	c.Driver = opened.(sqldriver.Driver)
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) start(ctx context.Context) error {
	if err := dialect.ExecAll(ctx, c, settings, readSettings); err != nil {
		return err
	}
	rows, err := c.Texts(ctx,
		"SELECT @@version, @@sql_mode, @@max_allowed_packet, @@innodb_lock_wait_timeout, CONNECTION_ID()")
	if err != nil {
		return err
	}
	facts := rows[0]
	c.maria = strings.Contains(facts[0], "MariaDB")
	c.maxPacket, c.lockWait = int(dialect.Number(facts[2])), strconv.FormatInt(dialect.Number(facts[3]), 10)
	if err := c.dropLossyModes(ctx, facts[1]); err != nil {
		return err
	}
	// A statement lasts as long as the slowest sink makes it.
	limit := "max_execution_time"
	if c.id = facts[4]; c.maria {
		limit = "max_statement_time"
	}
	if _, err := c.Exec(ctx, "SET "+limit+" = 0"); err != nil {
		return err
	}
	return c.identify(ctx)
}

func createDatabase(ctx context.Context, endpoint dialect.Endpoint, _ string) error {
	name := endpoint.Database
	endpoint.Database = ""
	c, err := connect(ctx, endpoint)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+syntax.Quote(name)+" CHARACTER SET utf8mb4")
	return err
}

func (c *conn) Begin(ctx context.Context, impatient bool) error {
	if impatient != c.impatient {
		wait := c.lockWait
		if impatient {
			wait = "2"
		}
		if _, err := c.Exec(ctx, "SET innodb_lock_wait_timeout = "+wait); err != nil {
			return err
		}
		c.impatient = impatient
	}
	_, err := c.Exec(ctx, "BEGIN")
	return err
}

// Tag takes a named lock, which the server can trace to its holder. Each has one holder, so they are numbered.
func (c *conn) Tag(ctx context.Context, tag string) error {
	for i := range maxTagged {
		rows, err := c.Texts(ctx, "SELECT GET_LOCK(?, 0)", dialect.Text(tag+"-"+strconv.Itoa(i)))
		if err != nil || rows[0][0] == "1" {
			return err
		}
	}
	return nil
}

func (c *conn) Evict(ctx context.Context, tag string) error {
	for i := range maxTagged {
		rows, err := c.Texts(ctx, "SELECT IS_USED_LOCK(?)", dialect.Text(tag+"-"+strconv.Itoa(i)))
		if err == nil && rows[0][0] != "" {
			_, err = c.Exec(ctx, "KILL CONNECTION ?", dialect.Int(dialect.Number(rows[0][0])))
		}
		if err != nil && errorNumber(err) != errNoSuchThread {
			return err
		}
	}
	return nil
}
