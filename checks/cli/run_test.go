package cli

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/binary"
)

func TestRunStatesItsGuaranteeFirstAndItsSummaryLast(t *testing.T) {
	s := newCopy(t)
	out := s.run(0, "run job.conf")
	assert.Empty(t, out.stdout)
	assert.Regexp(t, `^Sink\[0\]-LocalFile.*: exactly-once .*\n`+
		`Finished after .*: 5,000 rows read, 5,000 written, 5,000 committed, \d+ checkpoints?\.\n$`, out.stderr)
	s.requireEveryRow(1)
}

func TestDataAndJSONGoToStdoutAndLogsToStderr(t *testing.T) {
	s := newCopy(t)
	s.toConsole("")
	out := s.run(0, "run job.conf --json --log-level debug")
	lines := strings.Split(strings.TrimSuffix(out.stdout, "\n"), "\n")
	require.Len(t, lines, inputRows+1)
	assert.Equal(t, summary{Status: "FINISHED", RowsRead: inputRows, RowsCommitted: inputRows},
		s.summary(output{stdout: lines[inputRows]}))
	assert.Contains(t, lines[0], "0, name 0")
	assert.Contains(t, out.stderr, "at-least-once")
	assert.Regexp(t, `msg=transition job=job\S* machine=task name=\S+ from=\w+ to=\w+ event=`, out.stderr)
	assert.NotContains(t, out.stderr, "name 0")
}

func TestManualNamesEveryFlagAndSummaryField(t *testing.T) {
	s := newCopy(t)
	root, err := binary.Root()
	require.NoError(t, err)
	manual, err := os.ReadFile(filepath.Join(root, "docs", "cli.md"))
	require.NoError(t, err)

	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(s.run(0, quickly+" --json").stdout), &fields))
	names := slices.Collect(maps.Keys(fields))
	for _, command := range []string{
		"run", "check", "preview", "schema", "connectors", "state show", "state verify", "state prune", "state abandon",
	} {
		_, flags, _ := strings.Cut(s.run(0, command+" --help").stdout, "Flags:")
		for word := range strings.FieldsSeq(flags) {
			if strings.HasPrefix(word, "--") {
				names = append(names, word)
			}
		}
	}
	require.Subset(t, names, []string{"rows_read", "--fresh", "--older-than"})
	for _, name := range names {
		assert.True(t, strings.Contains(string(manual), "`"+name), "docs/cli.md does not mention %s", name)
	}
}

func TestBadUsageExits2(t *testing.T) {
	s := newCopy(t)
	before := s.files(".")
	for line, complaint := range map[string]string{
		"rnu job.conf":                       "Did you mean this?\n\trun",
		"run":                                "culvert run --help",
		"run job.conf --jsno":                "--jsno",
		"run missing.conf":                   "missing.conf",
		"run job.conf --parallelism 0":       "from 1 to 1024",
		"run job.conf --parallelism 1025":    "from 1 to 1024",
		"run job.conf --job-id=":             "--job-id is empty",
		"run job.conf --stop-timeout 0s":     "--stop-timeout",
		"run job.conf --log-level loud":      "loud",
		"run job.conf -i rate":               "key=value",
		"run job.conf --state-dir ftp://a/b": "ftp://",
		"run job.conf --state-dir=":          "--state-dir",
		"state shwo":                         "shwo",
		"state verify":                       "no jobs in .culvert",
		"state abandon nightly":              `no job "nightly"`,
	} {
		out := s.run(2, line)
		assert.Contains(t, out.stderr, complaint, line)
		assert.Empty(t, out.stdout, line)
	}
	assert.Equal(t, before, s.files("."))
}

func TestBadJobFileNamesPlaceAndFixBeforeAnythingIsWritten(t *testing.T) {
	s := newCopy(t)
	for _, mistake := range []struct{ right, wrong, complaint string }{
		{"LocalFile { path", "LocalFiel { path", `job\.conf:16:.*LocalFiel(?s:.*)LocalFile`},
		{"id = int", "id = bigitn", `job\.conf:12:.*bigitn(?s:.*)bigint`},
		{`"csv"`, `"cvs"`, `job\.conf:10:.*cvs(?s:.*)csv`},
		{`"in.csv"`, `"in.csv`, `job\.conf:9:.*quot`},
		{`"${rate:0}"`, "${culvert_rate}", `job\.conf:3:.*culvert_rate(?s:.*)-i `},
	} {
		s.edit(mistake.right, mistake.wrong)
		for _, command := range []string{"run", "check"} {
			out := s.run(2, command+" job.conf")
			assert.Regexp(t, mistake.complaint, out.stderr)
			assert.Empty(t, out.stdout)
		}
		assert.Len(t, s.glob("*"), 2, "only the job file and its input are there")
	}
}

func TestUnknownOptionIsAnErrorUnlessAllowed(t *testing.T) {
	s := newCopy(t)
	s.edit("job.retry.times", "job.retry.tims")
	assert.Contains(t, s.run(2, "run job.conf").stderr, "--allow-unknown-options")
	assert.Regexp(t, `warning: .*job\.conf:5:.*job\.retry\.tims(?s:.*)job\.retry\.times`,
		s.run(0, "run job.conf --allow-unknown-options").stderr)
}

func TestBadRowFailsAtOnceAndNamesItsPlace(t *testing.T) {
	s := newCopy(t)
	s.edit("job.retry.times = 0", "job.retry.times = 3")
	s.write("in.csv", "id,name\n1,\"two\nlines\"\nseven,bad\n")
	out := s.run(1, "run job.conf --json")
	place := `in\.csv.*\b4\b.*\bid\b.*seven`
	assert.Regexp(t, "culvert: .*"+place, out.stderr)
	assert.NotContains(t, out.stderr, "restarting")
	assert.Equal(t, "FAILED", s.summary(out).Status)
	assert.Regexp(t, place, s.summary(out).Error)
	assert.Regexp(t, "FAILED(?s:.*)error: .*"+place, s.run(0, "state show").stdout)
}

func TestClosedStdoutFailsTheJobThatPrintsToIt(t *testing.T) {
	s := newCopy(t)
	s.toConsole("")
	cmd := s.command("run job.conf")
	cmd.Stdout = s.closedPipe()
	assert.Contains(t, s.start(cmd).wait(1).stderr, "broken pipe")
	assert.Contains(t, s.run(0, "state show").stdout, "FAILED")
}

func TestSummaryThatCannotBePrintedIsAFailure(t *testing.T) {
	s := newCopy(t)
	cmd := s.command(quickly + " --json")
	cmd.Stdout = s.closedPipe()
	assert.Regexp(t, "FINISHED.*broken pipe", s.start(cmd).wait(1).stderr)
	s.requireEveryRow(1)
}

func TestClosedStderrDoesNotStopTheJob(t *testing.T) {
	s := newCopy(t)
	cmd := s.command("run job.conf")
	cmd.Stderr = s.closedPipe()
	require.NoError(t, cmd.Run())
	s.requireEveryRow(1)
}

// closedPipe is what a command writes to once `head` has had enough.
func (s shell) closedPipe() *os.File {
	reader, writer, err := os.Pipe()
	require.NoError(s, err)
	require.NoError(s, reader.Close())
	s.Cleanup(func() { _ = writer.Close() })
	return writer
}

func TestSecretsReachNoOutputAndNoState(t *testing.T) {
	s := newCopy(t)
	s.edit(`LocalFile { path = "out", file_format_type = "json" }`, `Jdbc {
    url = "jdbc:sqlite:out.db", password = ${password}, table = names, generate_sink_sql = true }`)
	// The error about this row would quote the password.
	const secret, job = "correct-horse", "job.conf --log-level debug -i password="
	s.write("in.csv", "id,name\n"+secret+",bad\n")
	failed := s.run(1, "run --json "+job+secret)
	assert.Contains(t, failed.stderr, "******")
	said := []output{failed, s.run(0, "check "+job+secret), s.run(0, "state show")}
	stored := s.files(".culvert")

	s.write("in.csv", "id,name\n1,good\n")
	resumed := s.run(0, "run --json "+job+secret+"-2")
	assert.True(t, s.summary(resumed).Resumed, "a password is no part of a run's identity")
	for _, out := range append(said, resumed) {
		assert.NotContains(t, out.stdout+out.stderr, secret)
	}
	for _, files := range []map[string]string{stored, s.files(".culvert")} {
		require.NotEmpty(t, files)
		for name, content := range files {
			assert.False(t, strings.Contains(content, secret), "%s holds the password", name)
		}
	}
}

func TestCheckPrintsThePlanAndWritesNothing(t *testing.T) {
	s := newCopy(t)
	s.alsoToConsole("")
	out := s.run(0, "check job.conf --parallelism 3")
	assert.Regexp(t, `^job\S* \(batch\)
pipeline 1
  Source\[0\]-LocalFile, parallelism 3
    \S+ .*id.*name.*
  Sink\[0\]-Console\S* <- Source\[0\]-LocalFile, parallelism 3
    at-least-once \(.+\)
  Sink\[1\]-LocalFile\S* <- Source\[0\]-LocalFile, parallelism 3
    exactly-once \(.+\)
$`, out.stdout)
	assert.Empty(t, out.stderr)
	assert.Len(t, s.glob("*"), 2, "only the job file and its input are there")
}
