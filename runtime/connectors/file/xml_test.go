package file_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/culvert/culvert/runtime/connector"
)

const fromXML = "path = in.xml, file_format_type = xml, xml_row_tag = r\n"

func TestXMLReadsAlikeHoweverItIsWritten(t *testing.T) {
	for _, text := range []string{
		`<a><r><id>1</id><name>Zoë</name></r></a>`,
		"\ufeff<?xml version='1.0'?>\r\n<!DOCTYPE a><a><b><r id=' 1 ' name='Zo&#235;' other='x'/></b></a>",
		`<x:a xmlns:x="urn:x"><x:r ID="1"><!-- c --><x:Name>Z<![CDATA[oë]]></x:Name></x:r></x:a>`,
		"<?xml version='1.0' encoding='ISO-8859-1'?><r><name>Zo\xeb</name><id>1</id></r>",
	} {
		rows := goodRows(t, disk(t, files{"in.xml": text}), fromXML+schemaOf("id = int, name = string"))
		assert.Equal(t, []string{`{"id":1,"name":"Zoë"}`}, rows)
	}
}

func TestXMLIsDecodedOnce(t *testing.T) {
	const text = "<?xml version='1.0' encoding='ISO-8859-1'?><r><name>Zoë</name></r>"
	for name, content := range map[string]string{
		"as declared":         saveAs(t, charmap.ISO8859_1, text),
		"saved again, UTF-8":  "\ufeff" + text,
		"saved again, UTF-16": saveAs(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text),
		"wrongly UTF-16":      strings.Replace(text, "ISO-8859-1", "utf-16", 1),
	} {
		for _, policy := range []string{"fail", "replace"} {
			rows := goodRows(t, disk(t, files{"in.xml": content}), fromXML+"encoding_errors = "+policy)
			assert.Equal(t, []string{`{"name":"Zoë"}`}, rows, "%s, %s", name, policy)
		}
	}
	unknown := strings.Replace(text, "ISO-8859-1", "klingon", 1)
	_, err := readAll(t, disk(t, files{"in.xml": unknown}), fromXML)
	assert.ErrorContains(t, err, `in.xml: it declares the unknown encoding "klingon"`)
}

func TestXMLReadsNestedValuesAndNulls(t *testing.T) {
	fsys := disk(t, files{"in.xml": `<a xmlns:i="http://www.w3.org/2001/XMLSchema-instance">
<r><l><n>1</n> <n/></l><m><k>v</k></m><p x="1"><y>b</y></p><s i:nil="true"/></r>
<r><l>[1, null]</l><m>{"k":"v"}</m><p>1;b</p></r></a>`})
	const want = `{"l":[1,null],"m":{"k":"v"},"p":{"x":1,"y":"b"},"s":null}`
	assert.Equal(t, []string{want, want}, goodRows(t, fsys, fromXML+`field_delimiter = ";"`+
		schemaOf(`l = "array<int>", m = "map<string, string>", p = { x = int, y = string }, s = string`)))
}

func TestXMLWithoutASchemaHasTheColumnsOfAllItsRows(t *testing.T) {
	fsys := disk(t, files{"in.xml": `<a><r id="1"/><r><name/></r></a>`})
	assert.Equal(t, []string{`{"id":"1","name":null}`, `{"id":null,"name":""}`}, goodRows(t, fsys, fromXML))

	put(t, fsys, files{"in.xml": "<a>" + strings.Repeat(`<r id="1"/>`, 1500) + `<r late="x"/></a>`})
	assert.Equal(t, `{"id":null,"late":"x"}`, goodRows(t, fsys, fromXML)[1500])
}

func TestXMLWithoutASchemaKeepsAttributesNestingAndRepeats(t *testing.T) {
	fsys := disk(t, files{
		"in/a": `<a><r id="1"><price cur="EUR">3.5</price><at/><tag>[x]</tag><tel kind="home">1</tel></r></a>`,
		"in/b": `<a><r id="2"><price>4</price><at zip="9"><city lang="de">Ulm</city></at><tag>x</tag><tag/>
<tel>2</tel><tel kind="fax"/></r><r id="3">text</r></a>`,
	})
	const options = "path = in, file_format_type = xml, xml_row_tag = r\n"
	assert.Equal(t, []string{
		`{"id":"1","price":"3.5","price_cur":"EUR","at":null,"tag":["[x]"],"tel":[{"kind":"home","value":"1"}],` +
			`"value":null}`,
		`{"id":"2","price":"4","price_cur":null,"at":{"zip":"9","city":"Ulm","city_lang":"de"},"tag":["x",""],` +
			`"tel":[{"kind":null,"value":"2"},{"kind":"fax","value":null}],"value":null}`,
		`{"id":"3","price":null,"price_cur":null,"at":null,"tag":null,"tel":null,"value":"text"}`,
	}, goodRows(t, fsys, options))

	j, err := planRead(t, fsys, options, connector.SourceConfig{})
	require.NoError(t, err)
	put(t, fsys, files{"in/c": `<a><r><price vat="7">1</price></r><r><at><street/></at></r></a>`})
	require.NoError(t, errors.Join(j.discover(), j.read(-1)))
	require.Len(t, j.rejected, 2)
	assert.Regexp(t, `in/c:1: column "price_vat": .* such as in/a`, j.rejected[0].Error())
	assert.Regexp(t, `in/c:1: column "at": field street: .* such as in/a`, j.rejected[1].Error())
}

func TestXMLAttributesAndTextGoToTheirOwnFields(t *testing.T) {
	const price = `<p cur="EUR">3.5</p>`
	for _, c := range []struct{ fields, content, want, leftOut string }{
		{"p = { cur = string }", price, `{"p":{"cur":"EUR"}}`, "p.value"},
		{"p = { cur = string, value = double }", price, `{"p":{"cur":"EUR","value":3.5}}`, ""},
		{"p = { cur = string, value = double }", "<p>3.5</p>", `{"p":{"cur":null,"value":3.5}}`, ""},
		{"p = double, p_cur = string", price, `{"p":3.5,"p_cur":"EUR"}`, ""},
		{"p = double", price, `{"p":3.5}`, "p_cur"},
		{"p_cur = string", price + "<p_cur>own</p_cur>", `{"p_cur":"own"}`, "p"},
		{`p = "map<string, string>"`, price, `{"p":{"cur":"EUR","value":"3.5"}}`, ""},
		{`p = "array<double>"`, "<p>1</p>", `{"p":[1.0]}`, ""},
		{`p = "array<double>"`, "<p>1</p><p>2</p>", `{"p":[1.0,2.0]}`, ""},
		{`p = "array<{n = int}>"`, "<p><n>1</n></p>", `{"p":[{"n":1}]}`, ""},
		{`p = "array<{n = int}>"`, `<p><i><n>1</n></i><i n="2"/></p>`, `{"p":[{"n":1},{"n":2}]}`, ""},
	} {
		text := "<r>" + c.content + "</r>"
		j, err := readAll(t, disk(t, files{"in.xml": "<a>" + text + text + "</a>"}), fromXML+schemaOf(c.fields))
		require.NoError(t, err)
		assert.Equal(t, []string{c.want, c.want}, j.rows, c.fields)
		assert.Equal(t, c.leftOut,
			strings.TrimPrefix(regexp.MustCompile(`field=\S+`).FindString(j.log.String()), "field="))
	}
	j, err := readAll(t, disk(t, files{"in.xml": "<r><p>3.5</p></r>"}), fromXML+schemaOf("p = { cur = string }"))
	require.NoError(t, err)
	require.Len(t, j.rejected, 1)
	assert.ErrorContains(t, j.rejected[0], "declare the field value")
}

func TestXMLWhoseRowsGoByAnotherNameFails(t *testing.T) {
	for _, text := range []string{`<a><item><id>1</id></item></a>`, `<a><item id="1"/></a>`, `<a><R/></a>`} {
		_, err := readAll(t, disk(t, files{"in.xml": text}), fromXML+schemaOf("id = int"))
		assert.ErrorContains(t, err, "but no row <r>; set xml_row_tag", text)
	}
}

func TestXMLBadRowsAreNamed(t *testing.T) {
	j, err := readAll(t, disk(t, files{"in.xml": `<a>
<r><id>x</id></r>
<r><id>1</id><id>2</id></r>
<r><id><b/></id></r>
<r id="1"/>
<r><id>5</id></r></a>`}), fromXML+"xml_use_attr_format = false"+schemaOf("id = int"))
	require.NoError(t, err)
	assert.Equal(t, []string{`{"id":5}`}, j.rows)
	require.Len(t, j.rejected, 4)
	for i, cause := range []string{`in.xml:2: column "id"`, "twice", "<b>", "xml_use_attr_format"} {
		assert.ErrorContains(t, j.rejected[i], cause)
	}
	assert.Equal(t, "<r><id>x</id></r>", j.rejected[0].Content)
}

func TestXMLThatIsUnsafeOrBrokenIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		`<!DOCTYPE a [<!ENTITY e SYSTEM "secret">]><a><r><id>&e;</id></r></a>`: "&e;",
		`<a><r><id>1</id></r>`:                "unexpected EOF",
		"id\n1\n":                             "not XML",
		"<r><id>\xe9</id></r>":                "UTF-8",
		"<r>" + strings.Repeat("<a>", 600):    "512 deep",
		"<r>" + strings.Repeat("<a/>", 1<<14): "max_row_bytes",
	} {
		fsys := disk(t, files{"in.xml": text, "secret": "1"})
		_, err := readAll(t, fsys, fromXML+"max_row_bytes = 10000"+schemaOf("id = string"))
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzXML(f *testing.F) {
	f.Add(`<a><r s="&#65;"><l><n>1</n></l><m><k>v</k></m><p x="1"><y>b</y></p></r><r><p>{"x":1}</p></r></a>`)
	f.Fuzz(func(t *testing.T, text string) {
		checkReadable(t, files{"in.xml": text}, fromXML)
		checkReadable(t, files{"in.xml": text},
			fromXML+schemaOf(`l = "array<int>", m = "map<string, string>", p = { x = int, y = string }, s = string`))
	})
}
