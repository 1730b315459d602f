//go:build linux

package crash

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/binary"
)

const (
	killedRows     = 150_000
	partitionCount = 4
)

const killedJobFile = `
env {
  checkpoint.interval = ${interval}
  checkpoint.max-retained = 1
  read_limit.rows_per_second = ${rate}
  job.retry.times = 0
}
source { LocalFile {
  path = "in.csv", file_format_type = csv, csv_use_header_line = true, file_split_size = 30000
  schema { fields { id = int, part = int, note = string } }
} }
sink { LocalFile {
  path = "out", file_format_type = json
  have_partition = true, partition_by = [part], is_partition_field_write_in_file = true
} }`

var (
	stagedName    = regexp.MustCompile(`\.e\d+\.s[^.]+$`)
	publishedName = regexp.MustCompile(`_(\d+)_\d+\.json$`)
	pendingLine   = regexp.MustCompile(`pending: ([\d,]+) rows? of .* in checkpoint (\d+) `)
)

type note struct {
	ID   int    `json:"id"`
	Part int    `json:"part"`
	Text string `json:"note"`
}

// killedJob is one job across all its processes, and what has been seen of its output.
type killedJob struct {
	t            *testing.T
	random       *rand.Rand
	program, dir string
	input        []note
	parallelism  int
	// unhurried holds the readers back and checkpoints often, so that the input outlasts the kills.
	unhurried bool

	files   map[string][]byte
	visible map[int]bool
	// rowsOf counts the visible rows by the checkpoint that prepared them.
	rowsOf map[int]int
	aftermath
	hits map[moment]int
}

// aftermath is what the state directory and the target show when no process is running.
type aftermath struct {
	visibleRows, stagedFiles int
	// pendingRows are in a stored checkpoint whose commit is not recorded. publishedRows of them show.
	pendingRows, publishedRows int
}

func newKilledJob(t *testing.T, random *rand.Rand) *killedJob {
	j := &killedJob{
		t: t, random: random, program: binary.Program(t), dir: t.TempDir(), unhurried: true,
		files: map[string][]byte{}, visible: map[int]bool{}, rowsOf: map[int]int{}, hits: map[moment]int{},
	}
	// The second text looks like rows to a reader that starts in the middle of it.
	texts := []string{"plain", "one\n7,3,two\n8,0,three", `a "quote", and a comma`, "Zoë\n\nŁukasz", "a break\n"}
	records := [][]string{{"id", "part", "note"}}
	for id := range killedRows {
		n := note{id, id % partitionCount, texts[random.IntN(len(texts))]}
		j.input = append(j.input, n)
		records = append(records, []string{strconv.Itoa(n.ID), strconv.Itoa(n.Part), n.Text})
	}
	var text bytes.Buffer
	require.NoError(t, csv.NewWriter(&text).WriteAll(records))
	require.NoError(t, os.WriteFile(filepath.Join(j.dir, "in.csv"), text.Bytes(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(j.dir, "job.conf"), []byte(killedJobFile), 0o600))
	for _, dir := range j.partitions() {
		require.NoError(t, os.MkdirAll(dir, 0o700))
	}
	return j
}

func (j *killedJob) partitions() (dirs []string) {
	for part := range partitionCount {
		dirs = append(dirs, filepath.Join(j.dir, "out", fmt.Sprintf("part=%d", part)))
	}
	return dirs
}

// start begins a run, with a parallelism from 1 to 4 that differs from the last.
func (j *killedJob) start() *process {
	j.parallelism = (j.parallelism+j.random.IntN(3))%4 + 1
	pace := "rate=0,interval=3600000"
	if j.unhurried {
		pace = "rate=400,interval=70"
	}
	return startHeld(j.t, j.dir, j.program, "run", "job.conf", "--job-id", "killed", "--json", "--log-level", "debug",
		"--parallelism", strconv.Itoa(j.parallelism), "-i", pace)
}

type runSummary struct {
	Status        string `json:"status"`
	RowsRead      int    `json:"rows_read"`
	RowsCommitted int    `json:"rows_committed"`
}

// finish waits for a run that is not killed.
func (j *killedJob) finish(p *process, status int) (end runSummary) {
	require.Equal(j.t, status, p.wait().cmd.ProcessState.ExitCode(), p.complaints())
	require.NoError(j.t, json.Unmarshal(p.stdout.Bytes(), &end))
	j.look()
	require.Zero(j.t, j.pendingRows)
	return end
}

// storedRows counts the rows that the latest checkpoint lies beyond.
func (j *killedJob) storedRows() int { return j.visibleRows + j.pendingRows - j.publishedRows }

// look checks the visible output against the input, and the state directory against its checksums.
func (j *killedJob) look() {
	files := 0
	err := filepath.WalkDir(filepath.Join(j.dir, "out"), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == j.stagingDir():
			return fs.SkipDir
		case err == nil && !entry.IsDir():
			files++
			j.checkFile(name)
		}
		return err
	})
	require.NoError(j.t, err)
	require.Len(j.t, j.files, files, "a published file has gone")
	j.aftermath = aftermath{visibleRows: len(j.visible), stagedFiles: len(j.staged())}

	show := exec.Command(j.program, "state", "show")
	show.Dir = j.dir
	report, err := show.CombinedOutput()
	require.NoError(j.t, err, "%s", report)
	if pending := pendingLine.FindStringSubmatch(string(report)); pending != nil {
		j.pendingRows, j.publishedRows = j.number(pending[1]), j.rowsOf[j.number(pending[2])]
	}
}

func (j *killedJob) checkFile(name string) {
	content, err := os.ReadFile(name)
	require.NoError(j.t, err)
	if earlier, seen := j.files[name]; seen {
		require.True(j.t, bytes.Equal(earlier, content), "%s changed after it became visible", name)
		return
	}
	j.files[name] = content
	require.True(j.t, bytes.HasSuffix(content, []byte("\n")), "%s is partial", name)
	require.Regexp(j.t, publishedName, name)
	checkpoint := j.number(publishedName.FindStringSubmatch(name)[1])
	for line := range bytes.Lines(content) {
		var n note
		require.NoError(j.t, json.Unmarshal(line, &n), name)
		require.True(j.t, n.ID >= 0 && n.ID < len(j.input) && n == j.input[n.ID],
			"%s holds the unknown row %s", name, line)
		require.False(j.t, j.visible[n.ID], "property EveryRowOnce is violated: %s repeats %s", name, line)
		j.visible[n.ID] = true
		j.rowsOf[checkpoint]++
	}
}

func (j *killedJob) number(digits string) int {
	n, err := strconv.Atoi(strings.ReplaceAll(digits, ",", ""))
	require.NoError(j.t, err)
	return n
}
