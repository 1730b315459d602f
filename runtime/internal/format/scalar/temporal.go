package scalar

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/culvert/culvert/runtime/row"
)

var (
	errHasClock  = errors.New("it has a time of day, which a date would lose")
	errHasOffset = errors.New("it has a zone offset, which a time would lose")
)

// temporal is how one date, time or timestamp column is spelled.
type temporal struct {
	t row.Type
	// option names the setting that pattern, which may be nil, comes from.
	option  string
	pattern *Pattern
}

func newTemporal(t row.Type, settings Settings) (*temporal, error) {
	column, source := &temporal{t: t, option: "datetime_format"}, settings.DatetimeFormat
	switch t.ID {
	case row.Date:
		column.option, source = "date_format", settings.DateFormat
	case row.Time:
		column.option, source = "time_format", settings.TimeFormat
	}
	if source == "" {
		return column, nil
	}
	var err error
	if column.pattern, err = CompilePattern(source); err != nil {
		return nil, fmt.Errorf("%s: %w", column.option, err)
	}
	return column, nil
}

func temporalParser(t row.Type, settings Settings) (Parser, error) {
	column, err := newTemporal(t, settings)
	if err != nil {
		return nil, err
	}
	if p := column.pattern; p != nil {
		if t.ID == row.Time && !p.HasClock() || t.ID != row.Time && !p.hasAny("yuY") {
			return nil, fmt.Errorf("%s: pattern %q says too little to read a %s", column.option, p.source, t)
		}
		if !p.agreesWithISO() {
			return column.parse, nil
		}
	}
	switch t.ID {
	case row.Date:
		return column.parseDate, nil
	case row.Time:
		return column.parseTime, nil
	default:
		return column.parseTimestamp, nil
	}
}

func (c *temporal) parseDate(to *row.Vector, text []byte) error {
	if len(text) == len("yyyy-MM-dd") {
		if days, ok := plainDate(text); ok {
			to.Ints = append(to.Ints, days)
			return nil
		}
	}
	return c.parse(to, text)
}

func (c *temporal) parseTime(to *row.Vector, text []byte) error {
	if len(text) >= len("HH:mm:ss") {
		if seconds, nanos, rest, ok := plainClock(text); ok && len(rest) == 0 {
			to.Ints = append(to.Ints, seconds*1e9+nanos)
			return nil
		}
	}
	return c.parse(to, text)
}

func (c *temporal) parseTimestamp(to *row.Vector, text []byte) error {
	if len(text) >= len("yyyy-MM-dd HH:mm:ss") && (text[10] == ' ' || text[10] == 'T') {
		days, isDate := plainDate(text)
		seconds, nanos, rest, isClock := plainClock(text[11:])
		var offset int64
		if isClock && len(rest) > 0 {
			zone, read := cursor{rest}, reading{}
			isClock = zone.zone(&read) && zone.done()
			offset = read.offset
		}
		if isDate && isClock {
			at := row.Instant{Seconds: days*secondsPerDay + seconds - offset, Nanos: int32(nanos)}
			if c.t.ID == row.TimestampTZ {
				at.Offset = int32(offset)
			}
			to.Instants = append(to.Instants, at)
			return nil
		}
	}
	return c.parse(to, text)
}

func (c *temporal) parse(to *row.Vector, text []byte) error {
	at, err := c.read(text)
	if err != nil {
		return misfit(text, c.t, err)
	}
	days, clock := splitSeconds(at.Seconds + int64(at.Offset))
	switch c.t.ID {
	case row.Date:
		// A pattern with a time of day in date_format is the user's word that only the date counts.
		if (clock != 0 || at.Nanos != 0) && (c.pattern == nil || !c.pattern.HasClock()) {
			return misfit(text, c.t, errHasClock)
		}
		to.Ints = append(to.Ints, days)
	case row.Time:
		if at.Offset != 0 {
			return misfit(text, c.t, errHasOffset)
		}
		to.Ints = append(to.Ints, int64(clock)*1e9+int64(at.Nanos))
	case row.Timestamp:
		at.Offset = 0
		to.Instants = append(to.Instants, at)
	default:
		to.Instants = append(to.Instants, at)
	}
	return nil
}

// daySerial matches a spreadsheet's count of days, from 1927 to 2173. Its origin is not in the text.
var daySerial = regexp.MustCompile(`^ *[1-9]\d{4}([.,]\d+)? *$`)

var errDaySerial = errors.New("it looks like a spreadsheet's serial number, a count of days from 1900 or 1904; " +
	"format the cells as dates and save the file again")

func (c *temporal) read(text []byte) (row.Instant, error) {
	if c.pattern == nil {
		at, err := readSpelling(text, c.t.ID == row.Time)
		if err != nil && c.t.ID != row.Time && daySerial.Match(text) {
			return at, errDaySerial
		}
		if errors.Is(err, errSpelling) || errors.Is(err, errOrder) {
			err = fmt.Errorf("%w; set %s to its pattern, such as %s", err, c.option, c.example())
		}
		return at, err
	}
	at, err := c.pattern.read(bytes.TrimSpace(text))
	if !errors.Is(err, errMismatch) {
		return at, err
	}
	// SeaTunnel detects the layout whatever is declared, so its jobs declare yyyy-MM-dd and read yyyy/MM/dd.
	if c.pattern.agreesWithISO() {
		if at, err := readSpelling(text, c.t.ID == row.Time); err == nil {
			return at, nil
		}
	}
	return at, fmt.Errorf("it does not match %s %q", c.option, c.pattern.source)
}

func (c *temporal) example() string {
	switch c.t.ID {
	case row.Date:
		return `"dd/MM/yyyy" or "MM/dd/yyyy"`
	case row.Time:
		return `"HH.mm.ss"`
	default:
		return `"dd/MM/yyyy HH:mm:ss" or "MM/dd/yyyy HH:mm:ss"`
	}
}

func temporalFormatter(id row.TypeID, settings Settings) (Formatter, error) {
	column, err := newTemporal(row.Type{ID: id}, settings)
	if err != nil {
		return nil, err
	}
	between := byte(' ')
	if settings.ISO {
		between = 'T'
	}
	var format Formatter
	switch {
	case column.pattern != nil:
		format = func(dst []byte, from *row.Vector, i int) []byte {
			return column.pattern.Append(dst, InstantAt(from, i))
		}
	case id == row.Date:
		format = func(dst []byte, from *row.Vector, i int) []byte { return appendDate(dst, from.Ints[i]) }
	case id == row.Time:
		format = func(dst []byte, from *row.Vector, i int) []byte {
			return appendClock(dst, uint32(from.Ints[i]/1e9), int32(from.Ints[i]%1e9))
		}
	default:
		format = func(dst []byte, from *row.Vector, i int) []byte {
			return appendWallClock(dst, from.Instants[i], between)
		}
	}
	if id != row.TimestampTZ || column.pattern != nil && column.pattern.HasOffset() {
		return format, nil
	}
	// Without its offset the text would name another instant.
	return func(dst []byte, from *row.Vector, i int) []byte {
		return appendZone(format(dst, from, i), 'X', 3, from.Instants[i].Offset)
	}, nil
}
