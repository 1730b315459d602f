package plan

import (
	"time"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

// MaxParallelism bounds the readers of a source, and the replicas of a sink's task.
const MaxParallelism = 1024

const (
	shortFlushInterval = 100 * time.Millisecond
	maxStandbys        = 8
)

var (
	jobMode = option.Enum("job.mode", "Whether the job ends with its input.", "BATCH", "STREAMING").Default("BATCH")
	jobName = option.String("job.name", "The name shown in logs. By default, that of the file.").Tuning()

	parallelism = option.Int("parallelism", "The number of readers of a source.").
			Default(1).Check(option.Between(1, MaxParallelism)).Tuning()

	checkpointInterval = option.Millis("checkpoint.interval", "The time between checkpoints.").
				Default(10 * time.Second).Check(option.AtLeast(time.Millisecond)).Tuning()
	checkpointTimeout = option.Millis("checkpoint.timeout", "The time after which a checkpoint has failed.").
				Default(time.Minute).Check(option.AtLeast(time.Millisecond)).Tuning()
	minPause = option.Millis("min-pause", "The least gap between two checkpoints.").
			Aliases("checkpoint.min-pause").Tuning()
	triggerRetries    = count("checkpoint.trigger-retries", "Further tries at sending a barrier.", 0, 0)
	tolerableFailures = count("checkpoint.tolerable-failures", "Checkpoints that may fail in a row.", 0, 0)
	maxRetained       = count("checkpoint.max-retained", "Stored checkpoints kept per pipeline.", 3, 1)

	retryTimes    = count("job.retry.times", "Restarts of a pipeline after an outage.", 3, 0)
	retryInterval = option.Seconds("job.retry.interval.seconds", "The wait before a restart.").
			Default(3 * time.Second).Check(option.AtLeast(time.Duration(0))).Tuning()

	rowsPerSecond  = option.Int64("read_limit.rows_per_second", "The most rows a second for each reader.").Tuning()
	bytesPerSecond = option.Int64("read_limit.bytes_per_second", "The most bytes a second for each reader.").Tuning()
	flushInterval  = option.Millis("sink.flush.interval", "The time between flushes of at-least-once sinks. 0 is off.").
			Check(option.AtLeast(time.Duration(0))).Tuning()

	shards = option.Int("shards", "The number of pipelines that share each source's splits.").
		Default(1).Check(option.Between(1, MaxParallelism))
	standbys = option.Int("standby.replicas", "The number of other workers that keep a pipeline's keyed state warm.").
			Check(option.Between(0, maxStandbys)).Tuning()

	failurePolicy = option.Enum("multi_table.failure_policy", "Whether other tables go on when one fails.",
		"FAIL_FAST", "CONTINUE_OTHER_TABLES").Default("FAIL_FAST").Tuning()

	deadLetterPath = option.String("dead_letter.path", "The directory in which bad rows are set aside.").Path().Tuning()
	deadLetterRows = option.Int64("dead_letter.max_rows", "How many rows may be set aside before the job fails.").
			Check(option.AtLeast[int64](1)).Tuning()
)

func count(name, help string, fallback, least int) option.Option[int] {
	return option.Int(name, help).Default(fallback).Check(option.AtLeast(least)).Tuning()
}

// EnvOptions declares the options of the env block.
func EnvOptions() []option.Spec {
	specs := []option.Spec{
		jobMode, jobName, parallelism, checkpointInterval, checkpointTimeout, minPause, triggerRetries,
		tolerableFailures, maxRetained, retryTimes, retryInterval, rowsPerSecond, bytesPerSecond, flushInterval,
		shards, standbys, failurePolicy, deadLetterPath, deadLetterRows, jobfile.Shade, jobfile.ShadeOptions,
	}
	for _, name := range []string{
		"spark.*", "flink.*", "execution.*", "jars", "tag_filter", "custom_parameters", "savemode.execute.location",
		"checkpoint.retain-after-job-cancelled", "dag-parsing.mode", "hive.*",
	} {
		specs = append(specs, option.Ignored(name))
	}
	return specs
}

func readEnv(set *option.Set) (Env, []*option.Error) {
	var warnings []*option.Error
	env := Env{
		Streaming:           jobMode.Get(set) == "STREAMING",
		Parallelism:         parallelism.Get(set),
		CheckpointInterval:  checkpointInterval.Get(set),
		CheckpointTimeout:   checkpointTimeout.Get(set),
		MinPause:            max(0, minPause.Get(set)),
		TriggerRetries:      triggerRetries.Get(set),
		TolerableFailures:   tolerableFailures.Get(set),
		MaxRetained:         maxRetained.Get(set),
		RetryTimes:          retryTimes.Get(set),
		RetryInterval:       retryInterval.Get(set),
		RowsPerSecond:       max(0, rowsPerSecond.Get(set)),
		BytesPerSecond:      max(0, bytesPerSecond.Get(set)),
		FlushInterval:       flushInterval.Get(set),
		Shards:              shards.Get(set),
		Standbys:            standbys.Get(set),
		ContinueOtherTables: failurePolicy.Get(set) == "CONTINUE_OTHER_TABLES",
	}
	if env.FlushInterval > 0 && env.FlushInterval < shortFlushInterval {
		warnings = append(warnings, set.Value().Find(flushInterval.Name()).Position.
			Errorf("a %s under %v makes many small writes", flushInterval.Name(), shortFlushInterval))
	}
	if set.Has("dead_letter") || deadLetterPath.IsSet(set) || deadLetterRows.IsSet(set) {
		env.DeadLetter = &DeadLetter{Path: deadLetterPath.Get(set), MaxRows: deadLetterRows.Get(set)}
		if env.DeadLetter.Path == "" {
			set.Errorf("dead_letter", "needs a path").WithFix(`write dead_letter { path = "rejected" }`)
		}
	}
	return env, warnings
}
