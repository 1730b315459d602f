package expression

import (
	"fmt"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/internal/transform/expression/elementary"
)

// function defines a function or an operator: how many arguments it takes, and how it compiles.
type function struct {
	least, most int
	build       func(*call) *node
}

const many = math.MaxInt

func (f function) arity() string {
	switch {
	case f.most == many:
		return fmt.Sprintf("%d or more arguments", f.least)
	case f.least < f.most:
		return fmt.Sprintf("%d to %d arguments", f.least, f.most)
	case f.most == 1:
		return "1 argument"
	default:
		return fmt.Sprintf("%d arguments", f.most)
	}
}

var functions = map[string]function{
	"+": {2, 2, arithmetic}, "-": {2, 2, arithmetic}, "*": {2, 2, arithmetic}, "/": {2, 2, arithmetic},
	"%": {2, 2, arithmetic}, "UNARY -": {1, 1, negate},
	"UNARY +": {1, 1, func(c *call) *node { return c.numberArg(0) }},
	"=":       {2, 2, comparison}, "<>": {2, 2, comparison}, "!=": {2, 2, comparison},
	"<": {2, 2, comparison}, "<=": {2, 2, comparison}, ">": {2, 2, comparison}, ">=": {2, 2, comparison},
	"AND": {2, 2, connective(false)}, "OR": {2, 2, connective(true)}, "NOT": {1, 1, not},
	"IS NULL": {1, 1, isNull}, "IS TRUE": {1, 1, isTruth(true)}, "IS FALSE": {1, 1, isTruth(false)},
	"IN": {2, many, in}, "BETWEEN": {3, 3, between}, "LIKE": {2, 3, like},
	"WHERE": {1, 1, func(c *call) *node { return c.booleanArg(0) }},
	"[]":    {2, 2, func(c *call) *node { return c.member(c.args[0], c.args[1]) }},

	"CASE": {3, many, searchedCase}, "MULTI_IF": {3, many, searchedCase}, "IF": {3, 3, searchedCase},
	"CASE OF": {4, many, simpleCase}, "COALESCE": {1, many, coalesce}, "IFNULL": {2, 2, coalesce},
	"NULLIF": {2, 2, nullIf}, "UUID": {0, 0, randomUUID},

	"||": {2, 2, join}, "CONCAT": {1, many, concat}, "CONCAT_WS": {1, many, concatWithSeparator},
	"ASCII": {1, 1, firstCodePoint}, "CHAR": {1, 1, character}, "CHR": {1, 1, character},
	"BIT_LENGTH":   {1, 1, measure(func(text []byte) int { return 8 * len(text) })},
	"OCTET_LENGTH": {1, 1, measure(func(text []byte) int { return len(text) })},
	"CHAR_LENGTH":  {1, 1, measure(utf8.RuneCount)}, "LENGTH": {1, 1, measure(utf8.RuneCount)},
	"LOWER": {1, 1, mapCase(unicode.ToLower)}, "LCASE": {1, 1, mapCase(unicode.ToLower)},
	"UPPER": {1, 1, mapCase(unicode.ToUpper)}, "UCASE": {1, 1, mapCase(unicode.ToUpper)},
	"LEFT": {2, 2, left}, "RIGHT": {2, 2, right}, "SUBSTRING": {2, 3, substring}, "SUBSTR": {2, 3, substring},
	"LOCATE": {2, 3, locate(1, 0)}, "POSITION": {2, 2, locate(1, 0)}, "INSTR": {2, 3, locate(0, 1)},
	"LPAD": {2, 3, pad(leading)}, "RPAD": {2, 3, pad(trailing)}, "INSERT": {4, 4, insert},
	"LTRIM": {1, 2, trim(leading)}, "RTRIM": {1, 2, trim(trailing)}, "TRIM": {1, 2, trim(leading | trailing)},
	"REPEAT": {2, 2, repeat}, "SPACE": {1, 1, space}, "REPLACE": {2, 3, replace}, "TRANSLATE": {3, 3, translate},
	"HEXTORAW": {1, 1, hexToRaw}, "RAWTOHEX": {1, 1, rawToHex}, "SOUNDEX": {1, 1, soundex}, "TO_CHAR": {1, 2, toChar},
	"REGEXP_LIKE": {2, 3, regexpLike}, "REGEXP_REPLACE": {3, 4, regexpReplace},
	"REGEXP_SUBSTR": {2, 6, regexpSubstring}, "MURMUR64": {1, 1, murmur64},

	"ABS": {1, 1, absolute}, "SIGN": {1, 1, sign}, "MOD": {2, 2, modulus}, "PI": {0, 0, pi},
	"TRIM_SCALE": {1, 1, trimScale},
	"ROUND":      {1, 2, round(halfUp)}, "TRUNC": {1, 2, round(towardZero)}, "TRUNCATE": {1, 2, round(towardZero)},
	"CEIL": {1, 2, roundToInt(ceiling)}, "CEILING": {1, 2, roundToInt(ceiling)}, "FLOOR": {1, 2, roundToInt(floor)},
	"ACOS": real1(elementary.Acos), "ASIN": real1(elementary.Asin), "ATAN": real1(elementary.Atan),
	"COS": real1(elementary.Cos), "SIN": real1(elementary.Sin), "TAN": real1(elementary.Tan),
	"COSH": real1(elementary.Cosh), "SINH": real1(elementary.Sinh), "TANH": real1(elementary.Tanh),
	"ATAN2": real2(elementary.Atan2), "COT": real1(elementary.Cot), "RADIANS": real1(radians),
	"EXP": real1(elementary.Exp), "LN": real1(elementary.Ln), "LOG10": real1(elementary.Log10),
	"LOG":  {1, 2, logarithm},
	"SQRT": real1(math.Sqrt), "POWER": real2(elementary.Pow), "RAND": {0, 1, random}, "RANDOM": {0, 1, random},

	"CURRENT_DATE": {0, 0, current(dateType)}, "CURRENT_TIME": {0, 0, current(timeType)},
	"CURRENT_TIMESTAMP": {0, 0, current(timestampType)}, "NOW": {0, 0, current(timestampType)},
	"DATEADD": {2, 3, dateAdd}, "TIMESTAMPADD": {2, 3, dateAdd}, "DATEDIFF": {2, 3, dateDiff},
	"DATE_TRUNC": {1, 2, dateTrunc}, "EXTRACT": {2, 2, extract}, "AT TIME ZONE": {2, 2, atTimeZone},
	"YEAR": part("YEAR"), "QUARTER": part("QUARTER"), "MONTH": part("MONTH"), "WEEK": {1, 1, week},
	"DAY_OF_MONTH": part("DAY"), "DAY_OF_WEEK": part("ISODOW"), "DAY_OF_YEAR": part("DOY"),
	"HOUR": part("HOUR"), "MINUTE": part("MINUTE"), "SECOND": part("SECOND"),
	"DAYNAME": {1, 1, dayName}, "MONTHNAME": {1, 1, monthName}, "FORMATDATETIME": {2, 2, formatDateTime},
	"PARSEDATETIME": {2, 2, parseDateTime}, "TO_DATE": {2, 2, parseDateTime}, "IS_DATE": {2, 2, isDate},
	"FROM_UNIXTIME": {1, 3, fromUnixTime},

	"ARRAY": {0, many, array}, "ARRAY_MAX": {1, 1, extreme(1)}, "ARRAY_MIN": {1, 1, extreme(-1)},
	"SPLIT": {2, 2, split},

	"VECTOR_DIMS": {1, 1, vectorDimension}, "VECTOR_NORM": {1, 1, vectorNorm},
	"VECTOR_NORMALIZE": {1, 1, vectorNormalize}, "VECTOR_REDUCE": {3, 3, vectorReduce},
	"INNER_PRODUCT": distance(dot), "COSINE_DISTANCE": distance(cosineDistance),
	"L1_DISTANCE": distance(manhattan), "L2_DISTANCE": distance(euclidean),
}
