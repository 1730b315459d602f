package iceberg_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// threeAppends returns a table whose snapshots each added the row of their index.
func threeAppends(t *testing.T, properties ...string) (f *fixture, ids, times []int64) {
	f = newPeople(t, properties...)
	for i := range 3 {
		ids, times = append(ids, f.append(persons(i)...)), append(times, f.CurrentSnapshot().TimestampMs)
	}
	return f, ids, times
}

func TestReadsARange(t *testing.T) {
	for _, version := range []string{"1", "2"} {
		// Merging puts older files in the manifests that a snapshot adds.
		f, ids, times := threeAppends(t, "format-version", version,
			"commit.manifest-merge.enabled", "true", "commit.manifest.min-count-to-merge", "2")
		for options, want := range map[string][]int{
			fmt.Sprint("start_snapshot_id = ", ids[0]):                                       {1, 2},
			fmt.Sprint("start_snapshot_id = ", ids[2]):                                       nil,
			fmt.Sprint("start_snapshot_id = ", ids[0], ", end_snapshot_id = ", ids[1]):       {1},
			fmt.Sprint("end_snapshot_id = ", ids[1]):                                         {0, 1},
			fmt.Sprint("start_snapshot_timestamp = ", times[1]):                              {1, 2},
			fmt.Sprint("start_snapshot_timestamp = ", times[1]+1):                            {2},
			fmt.Sprint("start_snapshot_timestamp = 0, end_snapshot_id = ", ids[0]):           {0},
			fmt.Sprint("start_snapshot_timestamp = ", times[2], ",end_snapshot_id=", ids[1]): nil,
		} {
			require.Equal(t, persons(want...), read(t, f.options("%s", options)), options)
		}
		requirePermanent(t,
			readError(t, f.options("start_snapshot_id = %d, end_snapshot_id = %d", ids[2], ids[1]), false),
			"is not in the history")
	}
}

func TestBatchEndsAtTheSnapshotItBeganWith(t *testing.T) {
	f, ids, _ := threeAppends(t)
	j := mustPlan(t, f.options("start_snapshot_id = %d", ids[0]), false)
	enumerator, err := j.source.NewEnumerator(t.Context(), j.attempt(), nil)
	require.NoError(t, err)
	found, err := enumerator.Discover(t.Context())
	require.NoError(t, err)
	require.NoError(t, enumerator.Close())
	j.state = found.State
	f.append(persons(3)...)
	require.Equal(t, persons(2), j.mustPoll())
	require.Empty(t, j.mustPoll())
}

func TestStartsAStream(t *testing.T) {
	f, ids, times := threeAppends(t)
	var jobs []*job
	for options, want := range map[string][]int{
		"FROM_LATEST_SNAPSHOT":                                                         {2},
		"FROM_EARLIEST_SNAPSHOT":                                                       {0, 1, 2},
		"TABLE_SCAN_THEN_INCREMENTAL":                                                  {0, 1, 2},
		fmt.Sprint("FROM_SNAPSHOT_ID, start_snapshot_id = ", ids[1]):                   {1, 2},
		fmt.Sprint("FROM_SNAPSHOT_TIMESTAMP, start_snapshot_timestamp = ", times[1]):   {1, 2},
		fmt.Sprint("FROM_SNAPSHOT_TIMESTAMP, start_snapshot_timestamp = ", times[2]+1): nil,
	} {
		j := mustPlan(t, f.options("stream_scan_strategy = %s", options), true)
		require.ElementsMatch(t, persons(want...), j.mustPoll(), options)
		require.Empty(t, j.mustPoll(), options)
		jobs = append(jobs, j)
	}
	tomorrow := mustPlan(t, f.options("stream_scan_strategy = FROM_SNAPSHOT_TIMESTAMP, start_snapshot_timestamp = %d",
		time.Now().Add(24*time.Hour).UnixMilli()), true)
	require.Empty(t, tomorrow.mustPoll())

	f.append(persons(3)...)
	f.append(persons(4)...)
	for _, j := range jobs {
		require.Equal(t, persons(3, 4), j.mustPoll())
	}
	require.Empty(t, tomorrow.mustPoll())
}

func TestStreamOfAnEmptyTableMissesNothing(t *testing.T) {
	f := newPeople(t)
	j := mustPlan(t, f.options(""), true)
	require.Empty(t, j.mustPoll())
	f.append(persons(1)...)
	f.append(persons(2)...)
	f.expireAllButLast()
	require.ElementsMatch(t, persons(1, 2), j.mustPoll())
}

// following returns a table of the rows 1 and 2, and a stream that has read them.
func following(t *testing.T, options string, properties ...string) (*fixture, *job) {
	f := newPeople(t, properties...)
	f.append(persons(1, 2)...)
	j := mustPlan(t, f.options("%s", options), true)
	require.Len(t, j.mustPoll(), 2)
	return f, j
}

func TestStreamPassesOverACompaction(t *testing.T) {
	f, j := following(t, "")
	var merged []ice.DataFile
	for file, err := range table.WriteRecords(t.Context(), f.Table, f.record(people, false).Schema(),
		only(f.record(people, false, persons(1, 2)...))) {
		require.NoError(t, err)
		merged = append(merged, file)
	}
	f.change(func(ctx context.Context, tx *table.Transaction) error {
		return tx.NewRewrite(nil).DeleteFile(f.dataFiles()[0]).AddDataFile(merged[0]).Commit(ctx)
	})
	require.Equal(t, table.OpReplace, f.CurrentSnapshot().Summary.Operation, "the fixture")
	f.append(persons(3)...)
	require.Equal(t, persons(3), j.mustPoll())
}

func TestStreamStopsAtWhatItCannotRepresent(t *testing.T) {
	for name, c := range map[string]struct {
		mode, cause string
		change      func(*fixture)
	}{
		"rewritten file": {"copy-on-write", "removes or changes rows", func(f *fixture) { f.delete(1) }},
		"dropped file":   {"copy-on-write", "removes or changes rows", func(f *fixture) { f.delete(1, 2) }},
		"delete file":    {"merge-on-read", "removes or changes rows", func(f *fixture) { f.delete(1) }},
		"expiry": {"copy-on-write", "expired or was rolled back", func(f *fixture) {
			f.append(persons(3)...)
			f.append(persons(4)...)
			f.expireAllButLast()
		}},
		"dropped column": {"copy-on-write", `the column "name" was dropped`, func(f *fixture) {
			f.alter(func(u *table.UpdateSchema) *table.UpdateSchema { return u.DeleteColumn([]string{"name"}) })
			f.append(`{"id":3}`)
		}},
		"wider column": {"copy-on-write", "changed to 1: id: required long", func(f *fixture) {
			f.alter(func(u *table.UpdateSchema) *table.UpdateSchema {
				return u.UpdateColumn([]string{"id"}, table.ColumnUpdate{
					FieldType: ice.Optional[ice.Type]{Valid: true, Val: ice.PrimitiveTypes.Int64},
				})
			})
			f.append(persons(3)...)
		}},
		"another table": {"copy-on-write", "dropped and created again", func(f *fixture) {
			require.NoError(f.t, os.RemoveAll(f.warehouse+"/db/people"))
			f.create("people", people).append(persons(3)...)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f, j := following(t, "", "write.delete.mode", c.mode)
			c.change(f)
			rows, err := j.poll()
			requirePermanent(t, err, c.cause)
			require.Empty(t, rows)

			if name == "another table" {
				again := mustPlan(t, f.options(""), true)
				again.state = j.state
				_, err = again.poll()
				requirePermanent(t, err, c.cause)
			}
		})
	}
}

// A table that comes to have the columns of an earlier schema takes that schema's id again.
func TestStreamStopsAtAReturnToAnEarlierSchema(t *testing.T) {
	f := newPeople(t)
	first := f.Schema().ID
	f.append(persons(1)...)
	f.alter(addAge)
	j := mustPlan(t, f.options(""), true)
	require.Len(t, j.mustPoll(), 1, "a snapshot from before the column is read with nulls")

	f.alter(func(u *table.UpdateSchema) *table.UpdateSchema { return u.DeleteColumn([]string{"age"}) })
	require.Equal(t, first, f.Schema().ID, "the fixture")
	f.append(persons(2)...)
	_, err := j.poll()
	requirePermanent(t, err, `the column "age" was dropped`)
}

func TestStreamStopsAtARollback(t *testing.T) {
	f, ids, _ := threeAppends(t)
	j := mustPlan(t, f.options(""), true)
	require.Equal(t, persons(2), j.mustPoll())
	f.change(func(_ context.Context, tx *table.Transaction) error { return tx.RollbackToSnapshot(ids[1]) })
	_, err := j.poll()
	requirePermanent(t, err, "expired or was rolled back")
}

func TestRefusesAStartThatHasExpired(t *testing.T) {
	f, ids, times := threeAppends(t)
	f.expireAllButLast()
	requirePermanent(t, readError(t, f.options("start_snapshot_timestamp = %d", times[0]), false), "have expired")
	requirePermanent(t,
		readError(t, f.options("stream_scan_strategy = FROM_SNAPSHOT_ID, start_snapshot_id = %d", ids[0]), true),
		"may have expired")
}

func addAge(u *table.UpdateSchema) *table.UpdateSchema {
	return u.AddColumn([]string{"age"}, ice.PrimitiveTypes.Int32, "", false, nil)
}

func TestStreamStopsBeforeANewColumn(t *testing.T) {
	f, j := following(t, "")
	f.append(persons(3)...)
	f.alter(addAge)
	id := f.append(`{"id":4,"name":"n4","age":9}`)
	rows, err := j.poll()
	requirePermanent(t, err, fmt.Sprintf(`snapshot %d has the new column "age"`, id))
	require.Equal(t, persons(3), rows)

	narrowed := mustPlan(t, f.options("schema { fields { id = int, name = string } }"), true)
	require.Equal(t, j.source.Describe().Tables, narrowed.source.Describe().Tables, "so the engine resumes the run")
	narrowed.state = j.state
	require.Equal(t, persons(4), narrowed.mustPoll())
}

func TestStreamGoesOnPastARenamedColumnAndOneThatCameAndWent(t *testing.T) {
	f, j := following(t, "")
	f.alter(func(u *table.UpdateSchema) *table.UpdateSchema {
		return addAge(u).RenameColumn([]string{"name"}, "label")
	})
	f.append(`{"id":3,"label":"n3","age":9}`)
	f.alter(func(u *table.UpdateSchema) *table.UpdateSchema { return u.DeleteColumn([]string{"age"}) })
	require.Equal(t, persons(3), j.mustPoll())
}
