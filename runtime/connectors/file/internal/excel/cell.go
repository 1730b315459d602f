package excel

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/culvert/culvert/runtime/row"
)

// spell appends a cell that does not hold text, in the standard spelling that suits a column of type id.
func (w *workbook) spell(dst []byte, c cell, id row.TypeID) ([]byte, error) {
	switch c.kind {
	case errorCell:
		return dst, fmt.Errorf("it holds the error %s", c.text)
	case pendingCell:
		return dst, errors.New(
			"its formula was never calculated; open the workbook in a spreadsheet, recalculate it and save it")
	case booleanCell:
		if !id.IsNumeric() {
			return strconv.AppendBool(dst, string(c.text) == "1" || string(c.text) == "true"), nil
		}
	case numberCell:
		value, err := strconv.ParseFloat(string(c.text), 64)
		switch {
		case err != nil:
			return dst, fmt.Errorf("%.40q is not a number", c.text)
		case (c.style.date || c.style.clock) && !id.IsNumeric():
			return w.appendMoment(dst, value, c.style, id)
		case id != row.Double && id != row.Float:
			return appendNumber(dst, c, value), nil
		}
	}
	return append(dst, c.text...), nil
}

// appendNumber leaves out the digits that Excel does not show, as in 129.90000000000001.
func appendNumber(dst []byte, c cell, value float64) []byte {
	digits := c.text
	if bytes.ContainsAny(digits, ".eE") {
		// Java writes 501.0, and 1.234567890123456E15 for an identifier that a double holds exactly.
		if digits = nil; value == math.Trunc(value) && math.Abs(value) <= 1<<53 {
			var room [20]byte
			digits = strconv.AppendInt(room[:0], int64(value), 10)
		}
	}
	if digits != nil {
		for width := len(digits); width < c.style.width && value >= 0; width++ {
			dst = append(dst, '0')
		}
		return append(dst, digits...)
	}
	shown, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', maxDigits-1, 64), 64)
	return strconv.AppendFloat(dst, shown, 'f', -1, 64)
}

// appendMoment spells a count of days, to the millisecond, which is as fine as Excel goes.
func (w *workbook) appendMoment(dst []byte, days float64, s style, id row.TypeID) ([]byte, error) {
	if !(days >= 0 && days < serialYear10K) {
		return dst, fmt.Errorf("%v is out of range for a date or a time", days)
	}
	millis := int64(math.Round(days * millisPerDay))
	clock := time.UnixMilli(millis).UTC()
	if s.elapsed || millis < millisPerDay && (!s.date || !w.from1904) {
		return clock.AppendFormat(fmt.Appendf(dst, "%02d", millis/3_600_000), ":04:05.999"), nil
	}
	day := millis / millisPerDay
	switch {
	case w.from1904:
		day += serial1904
	case day == serialMarch1-1:
		return dst, errors.New("29 February 1900 exists only in Excel")
	case day < serialMarch1:
		day++
	}
	layout := "2006-01-02 15:04:05.999"
	if millis%millisPerDay == 0 && (!s.clock || id == row.Date) {
		layout = time.DateOnly
	}
	return time.UnixMilli((day-serial1970)*millisPerDay+millis%millisPerDay).UTC().AppendFormat(dst, layout), nil
}

// shown returns a cell as text, for a header or a message.
func (w *workbook) shown(c cell) string {
	if c.kind != textCell {
		if text, err := w.spell(nil, c, row.String); err == nil {
			return string(text)
		}
	}
	return string(c.text)
}

func (c cell) isBlank() bool { return c.kind == textCell && len(bytes.TrimSpace(c.text)) == 0 }
