package file_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
)

const (
	fromJSON = "path = in, file_format_type = json\n"
	idAndTag = "schema { fields { id = int, tag = string } }\n"
)

// readEveryWay reads a file at once, and demands the same when it is divided, read in tiny blocks and resumed.
func readEveryWay(t *testing.T, content, options string) *readJob {
	fsys := disk(t, files{"in": content})
	whole, err := readAll(t, fsys, options)
	require.NoError(t, err, content)
	j := startRead(t, fsys, options+"file_split_size = 9", connector.SourceConfig{Parallelism: 2, ChunkBytes: 5})
	for len(j.splits) > 0 {
		require.NoError(t, j.read(1))
	}
	require.Equal(t, whole.rows, j.rows, content)
	require.Equal(t, whole.lines, j.lines, content)
	require.Equal(t, fmt.Sprint(whole.rejected), fmt.Sprint(j.rejected), content)
	return whole
}

func TestJSONIsReadInAnyLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 150 {
		var tokens, want, wantContent []string
		object := func() {
			id, tag := fmt.Sprint(len(want)), pick(`"a"`, `"}"`, `"]\\"`, `"\"{"`, `"x,\n["`)
			own := []string{"{", `"id"`, ":", id, ",", `"tag"`, ":", tag}
			if random.IntN(2) == 0 {
				own = append(own, strings.Fields(`, "more" : [ { "id" : -1 } , { } , [ ] ]`)...)
			}
			own = append(own, "}")
			tokens, wantContent = append(tokens, own...), append(wantContent, strings.Join(own, ""))
			want = append(want, `{"id":`+id+`,"tag":`+tag+"}")
		}
		for range 1 + random.IntN(4) {
			if random.IntN(3) > 0 {
				object()
				continue
			}
			tokens = append(tokens, "[")
			for i := range random.IntN(4) {
				if i > 0 {
					tokens = append(tokens, ",")
				}
				object()
			}
			tokens = append(tokens, "]")
		}
		content, rarity := "", 1+random.IntN(12)
		for _, token := range tokens {
			if content += token; random.IntN(rarity) == 0 || token == "}" && random.IntN(2) == 0 {
				content += pick("\n", "\n", "\r\n", " ", "\n\n\t ")
			}
		}
		j := readEveryWay(t, content, fromJSON+idAndTag)
		require.Empty(t, j.rejected, content)
		require.Equal(t, want, j.rows, content)

		j = readEveryWay(t, content, fromJSON)
		require.Empty(t, j.rejected, content)
		require.Len(t, j.rows, len(want), content)
		for i, text := range j.rows {
			var got struct{ Content string }
			require.NoError(t, json.Unmarshal([]byte(text), &got))
			require.JSONEq(t, wantContent[i], got.Content, content)
		}
	}
}

func TestJSONRowsMayBeArraysOrFollowOtherSeparators(t *testing.T) {
	const a, b = `{"id":1,"tag":"a"}`, `{"id":2,"tag":"b"}`
	for content, options := range map[string]string{
		"[1,\"a\"]\n[2,\n\"b\"]":           "",
		"[[1,\"a\"],\n [2,\"b\"]]\n":       "",
		"\x1e" + a + "\n\x1e" + b + "\n":   "",
		a + "\r" + b + "\r":                "",
		a + "##" + b:                       "row_delimiter = \"##\"\n",
		a + "," + b:                        "row_delimiter = \",\"\n",
		"title\n[" + a + ",\n" + b + "\n]": "skip_header_row_number = 1\n",
	} {
		j := readEveryWay(t, content, fromJSON+idAndTag+options)
		assert.Empty(t, j.rejected, content)
		assert.Equal(t, []string{a, b}, j.rows, content)
	}
}

func TestBrokenJSONCostsOneRowAndYieldsNoPartOfIt(t *testing.T) {
	const a, b = `{"id":1,"tag":"a"}`, `{"id":2,"tag":"b"}`
	for _, broken := range []string{
		`{"id":7,"tag":`, `{"id":7,"tag":"cut`, `{"id":7,`, `{"id":7`, `{"id":7} x`, `{"id":7},"tag":"x"}`, `words`,
		`null`, `[7,"x",8]`, "{\n  \"id\": 7\n  \"more\": [\n    {\"id\": 8}\n  ]\n}", "{\n  \"id\": 7,\n}",
	} {
		j := readEveryWay(t, a+"\n"+broken+"\n"+b+"\n"+a+"\n", fromJSON+idAndTag)
		assert.Equal(t, []string{a, b, a}, j.rows, broken)
		if assert.Len(t, j.rejected, 1, broken) {
			assert.Equal(t, broken, j.rejected[0].Content)
			assert.EqualValues(t, 2, j.rejected[0].Line)
		}
	}
	for _, broken := range []string{"null", `"x,]"`, `{"id":7,}`, "{\"id\": 7\n   \"more\":\n   {\"id\": 8}}"} {
		j := readEveryWay(t, "[\n "+a+",\n "+broken+",\n "+b+"\n]", fromJSON+idAndTag)
		assert.Equal(t, []string{a, b}, j.rows, broken)
		assert.Len(t, j.rejected, 1, broken)
	}
	for _, cut := range []string{"[", "[" + a, "[" + a + ",", "[" + a + ",\n" + b + "\n", `[[1,"a"],[2,"b"]`} {
		j := readEveryWay(t, cut, fromJSON+idAndTag)
		require.Len(t, j.rejected, 1, cut)
		assert.ErrorContains(t, j.rejected[0], "ends before its array does")
	}
}

func TestJSONResumesFromAPositionJustBeforeAnElement(t *testing.T) {
	const content = "[{\"id\":1},\n{\"id\":2},\n{\"id\":3}\n]"
	for start, want := range map[int][]string{11: {`{"id":2}`, `{"id":3}`}, 21: {`{"id":3}`}} {
		j := startRead(t, disk(t, files{"in": content}), fromJSON+schemaOf("id = int"), connector.SourceConfig{})
		saved := strings.TrimSuffix(string(j.splits[0].Position), "}")
		j.splits[0].Position = fmt.Appendf(nil, `%s,"start":%d,"line":2}`, saved, start)
		require.NoError(t, j.read(-1))
		assert.Empty(t, j.rejected)
		assert.Equal(t, want, j.rows)
	}
}

func TestJSONNamesMatchAsInCSV(t *testing.T) {
	const options = fromJSON + "schema { fields { id = int, at = { city = string } } }\n"
	for text, want := range map[string]string{
		`{"ID":1," At ":{"CITY":"x"}}`: `{"id":1,"at":{"city":"x"}}`,
		`{"id":1,"ID":2}`:              `{"id":1,"at":null}`,
		`{"ID":"x","Id":[],"id":1}`:    `{"id":1,"at":null}`,
		`{"ID":1,"ID":2}`:              `{"id":2,"at":null}`,
		`{}`:                           `{"id":null,"at":null}`,
	} {
		assert.Equal(t, []string{want}, goodRows(t, disk(t, files{"in": text}), options), text)
	}
	for text, want := range map[string]string{
		`{"ID":1,"Id":2}`:     `column "id": the object has it twice, as "ID" and as "Id"`,
		`{"ID":"x"}`:          `column "id": cannot read "x"`,
		`{"data":[{"id":1}]}`: `in:1: the object has none of the columns, and begins with "data"`,
	} {
		j := readEveryWay(t, text, options)
		assert.Empty(t, j.rows)
		require.Len(t, j.rejected, 1, text)
		assert.ErrorContains(t, j.rejected[0], want)
	}
	assert.Equal(t, []string{`{"id":null}`},
		goodRows(t, disk(t, files{"in": `{"AT":{},"x":1}`}), options+"read_columns = [id]"))
}

func TestJSONFieldsThatAreLeftOutAreNamedOnce(t *testing.T) {
	content := strings.Repeat(`{"id":1,"note":2,"unread":3,"at":[{"city":"x","zip":4}]}`+"\n", 3)
	j, err := readAll(t, disk(t, files{"in/a": content, "in/b": content}), fromJSON+"read_columns = [id, at]"+
		schemaOf(`id = int, unread = int, at = "array<{city = string}>"`))
	require.NoError(t, err)
	assert.Equal(t, []string{"field=note", "field=at.zip"},
		regexp.MustCompile(`field=\S+`).FindAllString(j.log.String(), -1))
}

func TestMessagesNameTheRightCause(t *testing.T) {
	const dated = "path = in, file_format_type = csv, schema { fields { day = date, at = timestamp } }"
	for _, c := range []struct{ options, content, want string }{
		{dated, "45720,\n", "spreadsheet's serial number"},
		{dated, ",45720.385\n", "spreadsheet's serial number"},
		{allText, "i\x00d\x00\r\x00\n\x001\x00", `set encoding = "UTF-16LE"`},
		{wholeLines, "\x04\x38\x04\x34\x00\n\x001", `set encoding = "UTF-16BE"`},
		{fromJSON, "{\x00}\x00", `set encoding = "UTF-16LE"`},
	} {
		j, err := readAll(t, disk(t, files{"in": c.content}), c.options)
		if err == nil {
			require.NotEmpty(t, j.rejected, c.want)
			err = j.rejected[0]
		}
		assert.ErrorContains(t, err, c.want)
	}
	assert.Len(t, goodRows(t, disk(t, files{"in": "a\x00b\x00"}), wholeLines+"encoding = UTF-8"), 1)
}

// FuzzJSONLayout demands a row for each element of a valid array of objects, and for any text the same in every way.
func FuzzJSONLayout(f *testing.F) {
	f.Add("[{\"id\":1,\n\"x\":[{},\"]\"]}\n,{}]")
	f.Add("{\"id\":\n{\"id\":2}\n [1,\"a\"],{}]\r")
	f.Add("[{\"id\":1},{\"id\":2}\n{\"id\":3}\n{\"id\":4}\n")
	f.Add("{}{\"}\n0")
	f.Fuzz(func(t *testing.T, content string) {
		content = content[:min(len(content), 200)]
		const options = fromJSON + "encoding = UTF-8\n"
		readEveryWay(t, content, options+idAndTag)
		j := readEveryWay(t, content, options)
		var objects []map[string]json.RawMessage
		if json.Unmarshal([]byte(content), &objects) == nil && len(objects) > 0 && objects[0] != nil {
			require.Equal(t, len(objects), len(j.rows)+len(j.rejected))
		}
	})
}
