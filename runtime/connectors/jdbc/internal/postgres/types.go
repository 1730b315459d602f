package postgres

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// scalars holds the types that are read in binary form. All others are read as text.
var scalars = map[uint32]row.TypeID{
	pgtype.BoolOID: row.Boolean, pgtype.Int2OID: row.SmallInt, pgtype.Int4OID: row.Int, pgtype.Int8OID: row.BigInt,
	pgtype.Float4OID: row.Float, pgtype.Float8OID: row.Double, pgtype.NumericOID: row.Decimal,
	pgtype.ByteaOID: row.Bytes, pgtype.DateOID: row.Date, pgtype.TimeOID: row.Time,
	pgtype.TimestampOID: row.Timestamp, pgtype.TimestamptzOID: row.TimestampTZ,
	pgtype.TextOID: row.String, pgtype.VarcharOID: row.String, pgtype.BPCharOID: row.String, pgtype.UUIDOID: row.String,
	moneyOID: row.Decimal,
}

// elements maps the arrays of scalars to their elements.
var elements = map[uint32]uint32{
	pgtype.BoolArrayOID: pgtype.BoolOID, pgtype.Int2ArrayOID: pgtype.Int2OID, pgtype.Int4ArrayOID: pgtype.Int4OID,
	pgtype.Int8ArrayOID: pgtype.Int8OID, pgtype.Float4ArrayOID: pgtype.Float4OID,
	pgtype.Float8ArrayOID: pgtype.Float8OID, pgtype.NumericArrayOID: pgtype.NumericOID,
	pgtype.ByteaArrayOID: pgtype.ByteaOID, pgtype.DateArrayOID: pgtype.DateOID, pgtype.TimeArrayOID: pgtype.TimeOID,
	pgtype.TimestampArrayOID: pgtype.TimestampOID, pgtype.TimestamptzArrayOID: pgtype.TimestamptzOID,
	pgtype.TextArrayOID: pgtype.TextOID, pgtype.VarcharArrayOID: pgtype.VarcharOID,
	pgtype.BPCharArrayOID: pgtype.BPCharOID, pgtype.UUIDArrayOID: pgtype.UUIDOID, moneyArrayOID: moneyOID,
}

// textElements does the same for those arrays that are read as text, and whose elements could be cut to fit.
var textElements = map[uint32]uint32{
	pgtype.JSONBArrayOID: pgtype.JSONBOID, pgtype.NameArrayOID: pgtype.NameOID, pgtype.QCharArrayOID: pgtype.QCharOID,
	pgtype.TimetzArrayOID: pgtype.TimetzOID, pgtype.IntervalArrayOID: pgtype.IntervalOID,
}

// columnOf takes the scale of money for its modifier.
func columnOf(code uint32, modifier int32) dialect.Column {
	column := dialect.Column{Code: code, BaseCode: code}
	if element, isArray := elements[code]; isArray {
		column.Element = new(columnOf(element, modifier))
		column.Type = row.ArrayOf(column.Element.Type)
		return column
	}
	if element, isArray := textElements[code]; isArray {
		column.Element = new(columnOf(element, modifier))
	}
	id, known := scalars[code]
	if !known {
		id = row.String
	}
	column.Type.ID = id
	const header = 4 // The modifiers of lengths and numerics count the header of a value.
	switch {
	case modifier < 0:
	case code == pgtype.VarcharOID || code == pgtype.BPCharOID:
		column.Length, column.Padded = int64(modifier-header), code == pgtype.BPCharOID
	case id == row.Time || id == row.Timestamp || id == row.TimestampTZ || code == pgtype.TimetzOID:
		column.Scale = new(int(modifier))
	case code == pgtype.IntervalOID:
		// The upper half names the fields. The lower is all ones if no digits are declared.
		column.Scale = new(min(int(uint16(modifier)), 6))
	case code == moneyOID:
		column.Type, column.Scale = row.DecimalOf(moneyDigits, int(modifier)), new(int(modifier))
	case id == row.Decimal:
		// The scale is eleven bits with a sign. One that is negative or above the precision has no row type.
		precision, scale := int(modifier-header)>>16, int(int16(modifier-header)<<5>>5)
		if column.Precision, column.Scale = precision, &scale; scale >= 0 && scale <= precision {
			column.Type = row.DecimalOf(precision, scale)
		}
	}
	return column
}
