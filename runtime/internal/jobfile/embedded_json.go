package jobfile

import (
	"encoding/json"
	"slices"
	"strings"
)

// embeddedJSON recognises JSON in a string whose inner quotes were not escaped, as in "{"a": "b"}". HOCON joins those
// pieces without their quotes. SeaTunnel's jobs get away with that only because its JsonPath reads such text too.
func embeddedJSON(pieces []*node, joined string) (text string, found bool) {
	if !strings.HasPrefix(joined, "{") && !strings.HasPrefix(joined, "[") || json.Valid([]byte(joined)) {
		return "", false
	}
	// Without a bare word, it is a substitution that was put between brackets, as in "["${name}"]".
	isBareWord := func(piece *node) bool { return piece.spelling == spelledBare && !piece.filler }
	if pieces[0].spelling != spelledQuoted || pieces[len(pieces)-1].spelling != spelledQuoted ||
		!slices.ContainsFunc(pieces, isBareWord) {
		return "", false
	}
	var written strings.Builder
	for _, piece := range pieces {
		if piece.spelling == spelledQuoted {
			written.WriteString(`"` + piece.text + `"`)
		} else {
			written.WriteString(piece.text)
		}
	}
	text = written.String()[1 : written.Len()-1]
	return text, json.Valid([]byte(text))
}
