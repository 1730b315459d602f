package file_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWorkOfOtherProgramsIsPassedOver(t *testing.T) {
	rows := goodRows(t, disk(t, files{
		"in/part-0": "committed", "in/_data": "the user's", "in/_day=1/a": "a partition",
		"in/_temporary/0/_temporary/attempt_1/part-0": "x", "in/__magic_job-7/part-0": "x", "in/_tmp.-ext-1/0_0": "x",
		"in/_common_metadata": "x", "in/_committed_42": "x", "in/_started_42": "x", "in/part-1._COPYING_": "x",
	}), wholeLines+"parse_partition_from_path = false")
	assert.Equal(t, contents("the user's", "a partition", "committed"), rows)
}

func TestPartitionsCoverEveryFile(t *testing.T) {
	rows := goodRows(t, disk(t, files{"in/a": "0", "in/year=2024/a": "1", "in/year=2025/month=01/a": "2"}), wholeLines)
	assert.Equal(t, []string{
		`{"content":"0","year":null,"month":null}`,
		`{"content":"1","year":"2024","month":null}`,
		`{"content":"2","year":"2025","month":"01"}`,
	}, rows)
}

func TestPartitionThatComesLaterNamesBothFiles(t *testing.T) {
	fsys := disk(t, files{"in/year=2024/a": "1"})
	j := startRead(t, fsys, atOnce, streaming)
	put(t, fsys, files{"in/year=2025/month=01/b": "2"})
	assert.ErrorContains(t, j.discover(), `in/year=2025/month=01/b lies in a partition "month", but in/year=2024/a`)
}

func TestPartitionsOutliveTheirClearedFiles(t *testing.T) {
	const options = atOnce + "post_sync_action = delete"
	fsys := disk(t, files{"in/day=1/a": "1", "in/other=2/b": "2"})
	j := startRead(t, fsys, options, streaming)
	before := j.source.Describe().Tables[0].Names()
	require.Equal(t, []string{"content", "day", "other"}, before)
	require.NoError(t, fsys.Remove("in/day=1/a"))
	j.replan(fsys, options, streaming)
	assert.Equal(t, before, j.source.Describe().Tables[0].Names())
}
