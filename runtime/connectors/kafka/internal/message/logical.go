package message

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

const (
	connectDecimal = "org.apache.kafka.connect.data.Decimal"
	// These bound the work on one decimal. PostgreSQL's own limits are lower.
	maxUnscaledBytes = 1 << 16
	maxScale         = 1 << 17

	day = 24 * time.Hour
	// endOf9999 is in milliseconds.
	endOf9999 = 253_402_300_800_000
)

// logicalColumn reads a column that Debezium may spell as a count of time units, or as the bytes of a decimal.
type logicalColumn struct {
	column row.Column
	parse  scalar.Parser
	// declared is what the event's schema says of the column, if it has one.
	declared connectSchema
}

// newLogicalColumn returns nil for a column that is spelled as in any JSON.
func newLogicalColumn(column row.Column) (*logicalColumn, error) {
	switch column.Type.ID {
	case row.Date, row.Time, row.Timestamp, row.TimestampTZ, row.Decimal:
		parse, err := scalar.NewParser(column.Type, scalar.Settings{})
		return &logicalColumn{column: column, parse: parse}, err
	default:
		return nil, nil
	}
}

// appendValue converts text, which is the column's member of image without any quotes.
func (c *logicalColumn) appendValue(to *row.Vector, text, image []byte) error {
	switch {
	case len(text) == 0:
		to.AppendNull()
		return nil
	case c.column.Type.ID == row.Decimal:
		return c.appendDecimal(to, text, image)
	}
	count, isCount := asCount(text)
	if !isCount {
		return c.parse(to, text)
	}
	unit := c.unit(count)
	if unit == 0 {
		return fmt.Errorf("%d may count milliseconds, microseconds or nanoseconds; "+
			"set the column's columnScale to 3, 6 or 9, or send events with their schema", count)
	}
	var moment time.Time
	if unit == day {
		moment = time.Unix(max(-1<<40, min(count, 1<<40))*int64(day/time.Second), 0).UTC()
	} else {
		perSecond := int64(time.Second / unit)
		moment = time.Unix(count/perSecond, count%perSecond*int64(unit)).UTC()
	}
	layout := time.RFC3339Nano
	switch c.column.Type.ID {
	case row.Date:
		layout = time.DateOnly
	case row.Timestamp:
		layout = "2006-01-02T15:04:05.999999999"
	case row.Time:
		if layout = "15:04:05.999999999"; count < 0 || count >= int64(day/unit) {
			return fmt.Errorf("%d is not a time of day", count)
		}
	}
	// Going through text leaves the range of each type to its parser.
	var buffer [48]byte
	return c.parse(to, moment.AppendFormat(buffer[:0], layout))
}

func asCount(text []byte) (int64, bool) {
	if len(text) > 4 && (text[2] == ':' || text[4] == '-') {
		return 0, false
	}
	count, err := strconv.ParseInt(string(text), 10, 64)
	return count, err == nil
}

// unit returns what a count counts, or 0 if that is uncertain.
func (c *logicalColumn) unit(count int64) time.Duration {
	id, name := c.column.Type.ID, strings.TrimPrefix(path.Ext(c.declared.Name), ".")
	switch scale := c.column.Scale; {
	case name == "Date" || name == "" && id == row.Date:
		return day
	case name == "Time" || name == "Timestamp" || count == 0:
		return time.Millisecond
	case strings.HasPrefix(name, "Micro"):
		return time.Microsecond
	case strings.HasPrefix(name, "Nano"):
		return time.Nanosecond
	case scale != nil && *scale <= 3:
		return time.Millisecond
	case scale != nil && *scale <= 6:
		return time.Microsecond
	case scale != nil:
		return time.Nanosecond
	}
	// Each unit has a range of plausible counts to itself: times after 00:01:26.4, and the years 1972 to 2286. The year
	// 9999 often stands for "never", and in the next unit it is 1978, so that unit's range starts after it.
	least, most := int64(63_072_000_000), int64(10_000_000_000_000)
	units := []time.Duration{time.Millisecond, time.Microsecond, time.Nanosecond}
	if id == row.Time {
		least, most, units = day.Milliseconds(), day.Microseconds(), units[1:]
	}
	for _, unit := range units {
		if count >= least && count < most {
			return unit
		}
		if count /= 1000; id != row.Time {
			least = endOf9999 / 1000
		}
	}
	return 0
}

func (c *logicalColumn) appendDecimal(to *row.Vector, text, image []byte) error {
	var packed struct {
		Scale json.Number
		Value []byte
	}
	var err error
	switch {
	case text[0] == '{':
		err = json.Unmarshal(text, &packed)
	case c.declared.Name == connectDecimal && c.isBase64(text, image):
		packed.Scale = c.declared.Parameters.Scale
		packed.Value, err = base64.StdEncoding.AppendDecode(nil, text)
	default:
		if err := c.parse(to, text); err != nil {
			return fmt.Errorf("%w; for events without a schema, set Debezium's decimal.handling.mode to string", err)
		}
		return nil
	}
	scale, badScale := packed.Scale.Int64()
	if err != nil || badScale != nil || scale > maxScale || scale < -maxScale ||
		len(packed.Value) == 0 || len(packed.Value) > maxUnscaledBytes {
		return fmt.Errorf("cannot read %s as a decimal", scalar.Quote(text))
	}
	unscaled := new(big.Int).SetBytes(packed.Value)
	if packed.Value[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(packed.Value))))
	}
	return c.parse(to, fmt.Appendf(nil, "%de%d", unscaled, -scale))
}

// isBase64 tells the two spellings of a Connect decimal apart. With decimal.format = NUMERIC it is a JSON number, and
// one such as 1234 is also valid base64, so then only the quotes in the image can tell.
func (c *logicalColumn) isBase64(text, image []byte) bool {
	if len(text)%4 != 0 || bytes.IndexByte(text, '.') >= 0 {
		return false
	}
	if !json.Valid(text) {
		return true
	}
	var members map[string]json.RawMessage
	return json.Unmarshal(image, &members) == nil && bytes.HasPrefix(members[c.column.Name], []byte(`"`))
}
