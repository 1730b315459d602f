package dialect

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/maphash"
	"slices"
)

var (
	errRepeatedKey = errors.New(
		"an object of the JSON has a key twice, and the column would keep one value; use a column that holds text")
	keySeed = maphash.MakeSeed()
)

// NextJSONToken returns the bounds of the first string, number, brace or colon at or after an offset. At the end both
// are the length of the text. What is not JSON is left for the server to refuse.
func NextJSONToken(text []byte, offset int) (start, end int) {
	for start = offset; start < len(text); start++ {
		switch b := text[start]; {
		case b == '{' || b == '}' || b == ':':
			return start, start + 1
		case b == '"':
			for end = start + 1; end < len(text) && text[end] != '"'; end++ {
				if text[end] == '\\' {
					end++
				}
			}
			return start, min(end+1, len(text))
		case b == '-' || b-'0' <= 9:
			for end = start + 1; end < len(text) && isNumeralByte(text[end]); {
				end++
			}
			return start, end
		}
	}
	return len(text), len(text)
}

func isNumeralByte(b byte) bool {
	return b-'0' <= 9 || b == '.' || b|0x20 == 'e' || b == '-' || b == '+'
}

// KeysCheck returns the check for a column that keeps one value for each key of a JSON object.
func KeysCheck(to Column) Check {
	if to.Intake.DistinctKeys {
		return nil
	}
	return TextCheck(distinctKeys)
}

func distinctKeys(text []byte) error {
	// keys holds the hashes of the keys of all open objects, and objects where those of each begin.
	keys, objects := make([]uint64, 0, 64), make([]int, 0, 16)
	var previous []byte
	for start, end := NextJSONToken(text, 0); start < end; start, end = NextJSONToken(text, end) {
		switch last := len(objects) - 1; {
		case text[start] == '{':
			objects = append(objects, len(keys))
		case text[start] == ':':
			keys = append(keys, hashKey(previous))
		case text[start] == '}' && last >= 0:
			own := keys[objects[last]:]
			if slices.Sort(own); len(slices.Compact(own)) < len(own) {
				return errRepeatedKey
			}
			keys, objects = keys[:objects[last]], objects[:last]
		}
		previous = text[start:end]
	}
	return nil
}

func hashKey(quoted []byte) uint64 {
	if bytes.IndexByte(quoted, '\\') >= 0 {
		var key string
		if json.Unmarshal(quoted, &key) == nil {
			return maphash.String(keySeed, `"`+key+`"`)
		}
	}
	return maphash.Bytes(keySeed, quoted)
}
