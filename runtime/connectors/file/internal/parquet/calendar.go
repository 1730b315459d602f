package parquet

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/culvert/culvert/runtime/row"
)

const (
	// reformDay is 15 October 1582, the first day of the Gregorian calendar.
	reformDay = -141_427
	// day1900 is where the old time zones of Java begin to agree with the new.
	day1900 = -25_567
)

// calendar says which values of a file count their days in the Julian calendar before the reform, as Java's old
// classes do. Spark and Hive note that in the footer.
type calendar struct {
	dates, timestamps, int96 bool
	// zone is the one in which the writer reckoned its timestamps, unless that is UTC or unknown.
	zone string
}

var utcNames = []string{
	"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00", "GMT+00:00", "UTC+00:00", "Universal", "Zulu",
}

func calendarOf(notes metadata.KeyValueMetadata) calendar {
	has := func(key string) bool { return slices.Contains(notes.Keys(), key) }
	value := func(key string) string { return *cmp.Or(notes.FindValue(key), new("")) }
	var major, minor int
	// Spark began to note its version in 2.4.6.
	bySpark := has("org.apache.spark.sql.parquet.row.metadata")
	if n, _ := fmt.Sscanf(value("org.apache.spark.version"), "%d.%d", &major, &minor); n == 2 {
		bySpark = true
	}
	c := calendar{
		timestamps: bySpark && major < 3 || has("org.apache.spark.legacyDateTime"),
		int96:      bySpark && (major < 3 || major == 3 && minor < 1) || has("org.apache.spark.legacyINT96"),
		zone:       value("org.apache.spark.timeZone"),
	}
	c.dates = c.timestamps || value("writer.date.proleptic") == "false"
	if slices.Contains(utcNames, c.zone) {
		c.zone = ""
	}
	return c
}

// concerns reports whether a type has values that may have to be rebased.
func (c calendar) concerns(t row.Type) bool {
	return t.ID == row.Date && c.dates || t.ID == row.TimestampTZ && c.timestamps ||
		t.Equal(packedTimestamp) && c.int96 ||
		slices.ContainsFunc(t.Children, func(part row.Field) bool { return c.concerns(part.Type) })
}

// rebase gives every value of a vector the day that has its writer's year, month and day in the Gregorian calendar.
func (c calendar) rebase(v *row.Vector) error {
	if !c.concerns(v.Type) {
		return nil
	}
	switch v.Type.ID {
	case row.Date:
		for i, day := range v.Ints {
			v.Ints[i] = gregorianDay(day)
		}
	case row.TimestampTZ:
		for i := range v.Instants {
			shift, err := c.daysToAdd(v.Instants[i])
			if err != nil {
				return err
			}
			v.Instants[i].Seconds += shift * secondsPerDay
		}
	case row.Bytes:
		for i, packed := range v.Bytes {
			if v.IsNull(i) {
				continue
			}
			shift, err := c.daysToAdd(instantOf(packed))
			if err != nil {
				return err
			}
			binary.LittleEndian.PutUint32(packed[8:], binary.LittleEndian.Uint32(packed[8:])+uint32(shift))
		}
	}
	for i := range v.Children {
		if err := c.rebase(&v.Children[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c calendar) daysToAdd(at row.Instant) (int64, error) {
	day := floorDivide(at.Seconds, secondsPerDay)
	if c.zone != "" && day < day1900 {
		return 0, fmt.Errorf("a time before 1900 is in Spark's legacy calendar for the zone %.40q, whose "+
			"offsets the file does not hold; write the file again with the rebase modes set to CORRECTED", c.zone)
	}
	return gregorianDay(day) - day, nil
}

func floorDivide(value, by int64) int64 { return (value - (value%by+by)%by) / by }

// gregorianDay takes a count of days from 1970. As in Spark, a 29 February that only the Julian calendar has becomes
// 1 March.
func gregorianDay(day int64) int64 {
	if day >= reformDay {
		return day
	}
	// Julian years from March on, in cycles of four, have their leap day last.
	const marchOfYear0, daysPerCycle = -719_470, 4*365 + 1
	cycle := floorDivide(day-marchOfYear0, daysPerCycle)
	inCycle := day - marchOfYear0 - cycle*daysPerCycle
	year := min(inCycle/365, 3)
	march := time.Date(int(4*cycle+year), time.March, 1, 0, 0, 0, 0, time.UTC)
	return march.Unix()/secondsPerDay + inCycle - 365*year
}
