package datafile

import (
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
)

// isLocalTimestamp reports whether a date can be promoted to the type.
func isLocalTimestamp(t iceberg.Type) bool {
	return t.Equals(iceberg.PrimitiveTypes.Timestamp) || t.Equals(iceberg.PrimitiveTypes.TimestampNs)
}

// midnights counts in seconds, in which no date overflows.
func midnights(dates *array.Date32) arrow.Array {
	const secondsPerDay = 24 * 60 * 60
	times := array.NewTimestampBuilder(memory.DefaultAllocator, &arrow.TimestampType{Unit: arrow.Second})
	times.Reserve(dates.Len())
	for i, days := range dates.Date32Values() {
		if dates.IsNull(i) {
			times.AppendNull()
		} else {
			times.Append(arrow.Timestamp(days) * secondsPerDay)
		}
	}
	return times.NewArray()
}

// convert is the library's conversion, with the promotion of dates, and with an error for a value out of range.
func convert(value iceberg.Literal, to iceberg.Type) (iceberg.Literal, error) {
	converted, err := value.To(to)
	if date, ok := value.(iceberg.DateLiteral); ok && isLocalTimestamp(to) {
		midnight := iceberg.Date(date).ToTime()
		if to.Equals(iceberg.PrimitiveTypes.Timestamp) {
			return iceberg.NewLiteral(iceberg.Timestamp(midnight.UnixMicro())), nil
		}
		if nanos := midnight.UnixNano(); time.Unix(0, nanos).Equal(midnight) {
			return iceberg.NewLiteral(iceberg.TimestampNano(nanos)), nil
		}
	}
	switch converted.(type) {
	case iceberg.AboveMaxLiteral, iceberg.BelowMinLiteral:
		return nil, fmt.Errorf("%s is out of range for %s", value, to)
	}
	return converted, err
}
