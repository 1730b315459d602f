package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/binary"
)

func TestPreviewPrintsRowsAndWritesNothing(t *testing.T) {
	s := newCopy(t)
	before := s.files(".")
	out := s.run(0, "preview job.conf -n 2 -i rate=1")
	assert.Regexp(t, `^# Sink\[0\]-LocalFile.*: 2 rows\n{"id":0,"name":"name 0"}\n{"id":1,"name":"name 1"}\n$`,
		out.stdout)
	assert.Equal(t, before, s.files("."))
	assert.Len(t, s.glob("*"), 2)

	s.write("in.csv", "id,name\nseven,x\n")
	assert.Contains(t, s.run(1, "preview job.conf").stderr, `in.csv:2: column "id"`)
}

func printingJob(file, options string) string {
	return fmt.Sprintf("source { LocalFile {\npath = %q\n%s} }\nsink { Console {} }", file, options)
}

func TestProposedSchemaReadsItsFile(t *testing.T) {
	const want = `{"zip code":"01234","amount":7.50,"on":"2025-03-04","ok":true}`
	for name, content := range map[string]string{
		"plain.csv":  "zip code,amount,on,ok\n01234,7.5,2025-03-04,true\n99999,10.25,,false\n",
		"export.CSV": "\ufeffSales;;;\r\n\r\nzip code;amount;on;ok\r\n01234;7.5;2025/03/04;TRUE\r\n99999;10.25;;FALSE",
		"rows.jsonl": `{"zip code":"01234","amount":7.5,"on":"2025-03-04","ok":true}` + "\n" + `{"amount":10.25}`,
		"spaced.csv": "Made on,Monday\nzip code, amount, on, ok\n" +
			"01234, 7.5, \"2025-03-04\", true\n99999, 10.25, , false\n",
		"rows.json": "[{\"zip code\":\"01234\",\"amount\":7.5,\n\"on\":\"2025-03-04\",\"ok\":true}," +
			"{\"amount\":10.25}]",
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.write(name, content)
			proposal := s.run(0, "schema "+name).stdout
			s.write("job.conf", printingJob(name, proposal))
			out := s.run(0, "preview job.conf")
			assert.Contains(t, out.stdout, want, proposal)
			assert.NotContains(t, out.stderr, "warning")
		})
	}
}

func TestSchemaReadsWhatAJobReadsAndGuessesNothingAmbiguous(t *testing.T) {
	s := newShell(t)
	for _, c := range []struct{ name, content, remark, want string }{
		{"nan.jsonl", `{"v":NaN}`, "v = double", `{"v":"NaN"}`},
		{"stock.csv", "qty;price\n1.200;19,99\n", `may mark thousands: "qty"`, `{"qty":"1.200","price":"19,99"}`},
		{"shop.xml", `<shop><head on="x"/><all><item id="1"><cost unit="EUR">2.5</cost><part><n>1</n></part></item>
<item><part><n>2</n></part><part><n>3</n></part></item></all></shop>`, `xml_row_tag = "item"`,
			`{"id":1,"cost":2.5,"cost_unit":"EUR","part":[{"n":1}]}`},
	} {
		s.write(c.name, c.content)
		proposal := s.run(0, "schema "+c.name).stdout
		assert.Contains(t, proposal, c.remark)
		s.write("job.conf", printingJob(c.name, proposal))
		assert.Contains(t, s.run(0, "preview job.conf").stdout, c.want, proposal)
	}
	s.write("total.csv", "id,n\n1,2\n3,4\nTotal\n")
	assert.Regexp(t, `(?s)id = bigint.*a job stops at a bad row: "total.csv:4`, s.run(0, "schema total.csv").stdout)
	s.write("bare.csv", "1,2\n3,4\n")
	assert.Contains(t, s.run(2, "schema bare.csv").stderr, `column 1 of the header is named "1"`)
}

func TestSchemaOfTypedFiles(t *testing.T) {
	for format, options := range map[string]string{"excel": "enable_header_write = true", "parquet": ""} {
		t.Run(format, func(t *testing.T) {
			s := newCopy(t)
			s.edit(`file_format_type = "json"`, "file_format_type = "+format+"\n"+options)
			s.run(0, quickly)
			name, err := filepath.Rel(s.dir, s.glob("out/T*")[0])
			require.NoError(t, err)
			s.write("back.conf", printingJob(name, s.run(0, "schema "+name).stdout))
			assert.Contains(t, s.run(0, "preview back.conf").stdout, `{"id":1,"name":"name 1"}`)
		})
	}
}

func TestSeaTunnelFlagsWithoutAServer(t *testing.T) {
	s := newCopy(t)
	assert.Contains(t, s.run(2, "-c job.conf -m local -r 999").stderr, "no run of this job to restore")
	assert.Empty(t, s.glob("out"))
	s.suspend("-c job.conf -m local --set-job-id 999 -i rate=100")
	assert.Contains(t, s.run(0, "-c job.conf -m local -r 999").stderr, "5,000 committed since the run began")

	s.write("clear.conf",
		"env { shade.identifier = base64 }\nsource { Jdbc { password = secret, user = me } }\nsink { Console {} }")
	encoded := s.run(0, "--encrypt --config clear.conf").stdout
	assert.Contains(t, encoded, `{"plugin_name":"Jdbc","password":"c2VjcmV0","user":"me"}`)
	s.write("encoded.json", encoded)
	assert.Contains(t, s.run(0, "--decrypt --config encoded.json").stdout, `"password":"secret"`)
}

func TestSchemaIsTheSameForAnyLineEnd(t *testing.T) {
	s := newShell(t)
	const lines = "id,note,qty\r1,\"two\nlines\",5\r2,plain,6\r"
	s.write("mac.csv", lines)
	s.write("unix.csv", strings.ReplaceAll(lines, "\r", "\n"))
	want := s.run(0, "schema unix.csv").stdout
	assert.Regexp(t, `qty = \w*int\n`, want)
	assert.Equal(t, want, s.run(0, "schema mac.csv").stdout)
}

func TestSchemaCoversTheFilesOfADirectory(t *testing.T) {
	s := newShell(t)
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, "in/.cache"), 0o700))
	s.write("in/.cache/a.json", "{}")
	s.write("in/a.csv", "id\n1\n")
	s.write("in/b.csv", "id,y\n2,3\n")
	proposal := s.run(0, "schema in").stdout
	s.write("job.conf", printingJob("in", proposal))
	assert.Contains(t, s.run(0, "preview job.conf").stdout, `{"id":1,"y":null}`+"\n"+`{"id":2,"y":3}`, proposal)
}

func TestSchemaSaysWhyItCannotPropose(t *testing.T) {
	s := newShell(t)
	s.write("data.bin", "x")
	s.write("latin.csv", "name\nJos\xe9\n")
	assert.Contains(t, s.run(2, "schema missing.csv").stderr, "missing.csv: no such file")
	assert.Contains(t, s.run(2, "schema data.bin").stderr, "--format")
	assert.Contains(t, s.run(2, "schema latin.csv").stderr, "encoding")
	assert.Contains(t, s.run(0, "schema latin.csv --encoding windows-1252").stdout, `encoding = "windows-1252"`)
}

func TestConnectorsListsOptions(t *testing.T) {
	s := newShell(t)
	assert.Regexp(t, `(?m)^LocalFile +sink +Writes files`, s.run(0, "connectors").stdout)
	assert.Regexp(t, `(?m)^  row\.num +\w+ +5 +\w`, s.run(0, "connectors fakesource").stdout)
	assert.Contains(t, s.run(2, "connectors Jbdc").stderr, "did you mean Jdbc?")

	root, err := binary.Root()
	require.NoError(t, err)
	reference, err := os.ReadFile(filepath.Join(root, "docs", "options.md"))
	require.NoError(t, err)
	assert.True(t, string(reference) == s.run(0, "connectors --markdown").stdout,
		"docs/options.md is stale: run go generate ./...")
}

func TestCheckSaysWhichJobsOfAFolderRun(t *testing.T) {
	s := newCopy(t)
	require.NoError(t, os.MkdirAll(s.path("jobs/more"), 0o700))
	s.write("jobs/good.conf", strings.Replace(copyJob, "checkpoint.interval", "checkpoint.intreval", 1))
	s.write("jobs/more/cdc.conf", "source { MySQL-CDC {} }\nsink { Doris {} }")
	s.write("jobs/notes.txt", "not a job")
	assert.Contains(t, s.run(2, "check jobs").stdout, "0 of 2 jobs can run here.")
	out := s.run(2, "check jobs --allow-unknown-options").stdout
	assert.Regexp(t, `jobs/good.conf: runs\n    warning: .*checkpoint.intreval`, out)
	assert.Regexp(t, `(?s)jobs/more/cdc.conf: does not run\n    .*MySQL-CDC.*Doris`, out)
	assert.Contains(t, out, "1 of 2 jobs can run here.")
	assert.Contains(t, s.run(0, "check job.conf jobs/good.conf --allow-unknown-options").stdout, "2 of 2 jobs")
}

func TestSummaryCountsDeadLetters(t *testing.T) {
	s := newCopy(t)
	s.write("in.csv", "id,name\n1,a\ntwo,b\n3,\xff\n")
	s.edit("job.retry.times = 0", `dead_letter.path = "rejected"`)
	assert.Contains(t, s.run(0, "preview job.conf").stdout, ": 1 row\n")
	assert.Empty(t, s.glob("rejected"))
	assert.Contains(t, s.run(0, quickly).stderr, "1 committed, 2 bad rows set aside")
	var letters string
	for _, content := range s.files("rejected") {
		letters += content
	}
	assert.Regexp(t, `"origin":"in.csv","line":3,"column":"id","reason":".+","content":"two,b"}\n`, letters)
	assert.Contains(t, letters, `"content_base64":"Myz/"`)
}

func TestEngineConfigPicksTheLane(t *testing.T) {
	s := newCopy(t)
	s.write("off.yaml", "managed-source-runtime:\n  enabled: false\n")
	s.write("slip.yaml", "managed-source-runtime:\n  enabeld: false\n")
	assert.Contains(t, s.run(2, quickly+" --engine-config slip.yaml").stderr, "enabeld")
	s.suspend(slowly)
	assert.Contains(t, s.run(2, quickly+" --engine-config off.yaml").stderr, "managed-source-runtime.enabled")
	assert.Contains(t, s.run(0, quickly+" --engine-config off.yaml --fresh").stderr, "5,000 committed")
}
