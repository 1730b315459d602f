package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// The server's error numbers.
const (
	errDatabaseDenied         = 1044
	errLoginDenied            = 1045
	errNoDatabase             = 1049
	errDuplicateEntry         = 1062
	errNoSuchThread           = 1094
	errRowTooLarge            = 1118
	errTableDenied            = 1142
	errColumnDenied           = 1143
	errNoTable                = 1146
	errUnknownVariable        = 1193
	errTooManyUserConnections = 1203
	errLockWaitTimeout        = 1205
	errWrongArguments         = 1210
	errDeadlock               = 1213
	errUserLimitReached       = 1226
	errTruncated              = 1265
	errCollationsClash        = 1267
	errUnknownCollation       = 1273
	errNotUpdatable           = 1288
	errInvalidText            = 1300
	errInvalidView            = 1356
	errNoDefault              = 1364
	errWrongValue             = 1366
	errNotInsertable          = 1471
	errNoPartition            = 1526
	errSignal                 = 1644
	errOtherPartition         = 1748
	errOtherSRID              = 3643
	errDropsReferenced        = 3730
	errCheckViolated          = 3819
	errUnconvertible          = 3854
	errUnconvertibleValue     = 3988
)

func errorNumber(err error) uint16 {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return server.Number
	}
	return 0
}

func isDenial(err error) bool {
	number := errorNumber(err)
	return number == errDatabaseDenied || number == errTableDenied || number == errColumnDenied
}

// classify goes by SQLSTATE, after the errors whose state says too little or misleads.
func classify(err error) dialect.Class {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		if errors.Is(err, mysql.ErrPktTooLarge) {
			return dialect.Refusal
		}
		return dialect.Outage
	}
	switch server.Number {
	case errLoginDenied:
		return dialect.Fatal
	case errNoDatabase:
		return dialect.NoDatabase
	case errLockWaitTimeout, errDeadlock:
		return dialect.Contention
	case errDuplicateEntry:
		return dialect.Duplicate
	case errTruncated, errWrongValue, errNoPartition, errSignal, errCheckViolated, errRowTooLarge,
		errCollationsClash, errInvalidText, errOtherPartition, errOtherSRID, errUnconvertible, errUnconvertibleValue:
		return dialect.Misfit
	case errUnknownCollation, errNoDefault, errWrongArguments, errNotUpdatable, errNotInsertable, errInvalidView:
		return dialect.Refusal
	case errTooManyUserConnections, errUserLimitReached:
		return dialect.Outage
	}
	switch string(server.SQLState[:2]) {
	case "22", "23", "44":
		return dialect.Misfit
	case "0A", "21", "3D", "42":
		return dialect.Refusal
	default:
		return dialect.Outage
	}
}

// duplicateKey finds the key's name, before which MySQL puts the table's, at the end of an errDuplicateEntry.
var duplicateKey = regexp.MustCompile(`'([^']*)'$`)

// Load adds the columns of a key that refuses a row, since the server calls every primary key PRIMARY.
func (c *conn) Load(
	ctx context.Context, load *dialect.Load, operation dialect.Operation, rows dialect.Blocks,
) (int64, error) {
	changed, err := c.Conn.Load(ctx, load, operation, rows)
	if errorNumber(err) != errDuplicateEntry {
		return changed, err
	}
	key := duplicateKey.FindStringSubmatch(err.Error())
	if key == nil {
		return changed, err
	}
	// Without the columns the refusal is still the error to report.
	columns, _ := dialect.FirstColumn(ctx, c, "SELECT COLUMN_NAME FROM information_schema.STATISTICS"+ofTable+
		" AND INDEX_NAME = ? ORDER BY SEQ_IN_INDEX", dialect.Text(load.Name.Schema), dialect.Text(load.Name.Table),
		dialect.Text(strings.TrimPrefix(key[1], load.Name.Table+".")))
	if len(columns) > 0 {
		err = fmt.Errorf("%w, which is on (%s)", err, strings.Join(columns, ", "))
	}
	return changed, err
}
