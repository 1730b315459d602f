package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/panics"
	"github.com/culvert/culvert/runtime/internal/transform"
	"github.com/culvert/culvert/runtime/row"
)

const (
	maxBlocks = 1000
	// maxPaths bounds the ways from the sources to one block, which unions of fan-outs multiply.
	maxPaths = 1000

	chunksPerSecond = 20
)

// Settings is what a job is planned with.
type Settings struct {
	Plugins    []connector.Plugin
	Transforms []transform.Plugin
	// Parallelism, if above 0, replaces that of the env block and of every source.
	Parallelism int
	// AllowUnknown makes an unknown option a warning.
	AllowUnknown bool
	// Log is handed to the connectors. It may be nil.
	Log *slog.Logger
}

// Build plans a job. It may read from the outside world, and changes nothing there.
//
// The error joins all that went wrong. If it matches [*option.Error] the job file is at fault; otherwise there was an
// outage, and trying again may help.
func Build(ctx context.Context, file *jobfile.File, settings Settings) (*Job, error) {
	offers := offersOf(settings)
	vertices := verticesOf(file, offers)
	if len(vertices) > maxBlocks {
		return nil, vertices[maxBlocks].position().Errorf("a job may have at most %d blocks", maxBlocks)
	}
	if settings.Parallelism > MaxParallelism {
		return nil, option.Position{}.Errorf("the parallelism may be at most %d", MaxParallelism)
	}
	envOptions := option.NewSet(file.Env)
	env, envWarnings := readEnv(envOptions)
	b := builder{
		env: env, override: max(0, settings.Parallelism), log: cmp.Or(settings.Log, slog.New(slog.DiscardHandler)),
		file: file, doubts: doubtsOf(file, settings), allowUnknown: settings.AllowUnknown,
	}
	b.env.Parallelism = cmp.Or(b.override, env.Parallelism)
	job := &Job{
		Name: cmp.Or(jobName.Get(envOptions), strings.TrimSuffix(filepath.Base(file.Name), filepath.Ext(file.Name))),
		Env:  b.env, Warnings: envWarnings,
	}
	b.doubts.check(envOptions, EnvOptions(), false)
	unknown := slices.Concat(file.Unknown, misplaced(file, offers), checkOptions(file, envOptions, EnvOptions()))
	if settings.AllowUnknown {
		job.Warnings = append(unknown, job.Warnings...)
	} else {
		refuseUnknown(envOptions, unknown)
	}
	for _, v := range wire(vertices) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if v.offer == nil {
			v.refuse(offers)
			continue
		}
		b.plan(ctx, v)
	}
	checkShards(env, vertices)
	job.Places = checkPlaces(vertices)
	job.Places.checkDeadLetters(env, envOptions)
	errs := []error{envOptions.Err()}
	for _, v := range vertices {
		errs = append(append(errs, v.options.Err()), v.outages...)
		job.Warnings = append(job.Warnings, v.warnings...)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	planSeries(file, vertices)
	job.NoInput = checkRefreshes(env, vertices)
	job.Pipelines = sharded(pipelinesOf(vertices), env.Shards)
	job.Fingerprint = fingerprintOf(file, env, vertices)
	job.Fingerprint.pinShards(env, vertices)
	return job, nil
}

type builder struct {
	env          Env
	override     int
	log          *slog.Logger
	file         *jobfile.File
	doubts       doubts
	allowUnknown bool
}

func (b builder) plan(ctx context.Context, v *vertex) {
	unknown := checkOptions(b.file, v.options, v.specs)
	defer b.reportUnknown(v, unknown)
	// A source must not try to reach ${host}.
	if !b.doubts.check(v.options, v.specs, v.section == sinkSection) {
		return
	}
	err := panics.Catch(func() error {
		b.askPlugin(ctx, v)
		return nil
	})
	if panicked, ok := errors.AsType[*panics.Error](err); ok {
		b.log.Debug("a plugin panicked", "vertex", v.name(), "stack", panicked.Stack)
		v.fail(fmt.Errorf("panic while planning: %s", panicked.Value))
	}
}

// reportUnknown comes after planning, so that the blocks downstream are planned too and show their own mistakes.
func (b builder) reportUnknown(v *vertex, unknown []*option.Error) {
	if !b.allowUnknown {
		refuseUnknown(v.options, unknown)
		return
	}
	v.warnings = append(v.warnings, unknown...)
	// A misspelled option is a likely cause of a mistake.
	for _, warning := range unknown {
		if warning.Fix != "" && v.options.Err() != nil {
			v.options.Report(warning)
		}
	}
}

func (b builder) askPlugin(ctx context.Context, v *vertex) {
	if v.section == sourceSection {
		b.planSource(ctx, v)
		return
	}
	tables := v.gatherInputs()
	switch {
	case tables == nil:
	case v.section == transformSection:
		b.planTransform(v, tables)
	default:
		b.planSink(ctx, v, tables)
	}
}

// fail records a plugin's error as a mistake in the job file or as an outage, and reports whether v has either.
func (v *vertex) fail(err error) bool {
	var placed *option.Error
	joined, isJoined := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
	case errors.As(err, &placed) && isJoined:
		for _, part := range joined.Unwrap() {
			// The class that connector.Mark adds is no error of its own.
			if part != connector.ErrPermanent { //nolint:errorlint // Only the bare class is meant.
				v.fail(part)
			}
		}
	case placed != nil:
		v.options.Report(placed)
	case errors.Is(err, connector.ErrPermanent):
		v.options.Errorf("", "%s: %w", v.block.Plugin, err)
	default:
		v.outages = append(v.outages, fmt.Errorf("%s: %w", v.name(), err))
	}
	return len(v.outages) > 0 || v.options.Err() != nil
}

func (b builder) planSource(ctx context.Context, v *vertex) {
	v.parallelism = cmp.Or(b.override, parallelism.Default(b.env.Parallelism).Get(v.options))
	source, err := v.offer.source.New(ctx, connector.SourceConfig{
		Options: v.options, Output: outputName.Get(v.options), Streaming: b.env.Streaming,
		Parallelism: v.parallelism * b.env.Shards, Log: b.log.With("vertex", v.name()),
		ChunkRows: chunkLimit(b.env.RowsPerSecond), ChunkBytes: chunkLimit(b.env.BytesPerSecond),
	})
	if v.fail(err) {
		return
	}
	info := source.Describe()
	if info.Unbounded && !b.env.Streaming {
		v.options.Errorf("", "this %s source never ends, so a batch job cannot read it", v.block.Plugin).
			WithFix("set job.mode = STREAMING in env")
	}
	if !b.env.ContinueOtherTables || len(info.Tables) == 0 {
		for _, table := range info.Failed {
			v.fail(fmt.Errorf("table %s: %w", table.ID, table.Err))
		}
	}
	if len(info.Tables)+len(info.Failed) == 0 {
		v.options.Errorf("", "this %s source has no tables", v.block.Plugin)
	}
	seen := map[string]bool{}
	for _, table := range info.Tables {
		if seen[table.ID.String()] {
			v.options.Errorf("", "two tables are named %s", table.ID).WithFix("give each its own name")
		}
		seen[table.ID.String()] = true
	}
	v.tables, v.feeders, v.paths = info.Tables, []*vertex{v}, 1
	for _, table := range info.Failed {
		v.failed = append(v.failed, table.ID)
	}
	v.source = &Source{
		Name: v.name(), Key: v.key(), Plugin: v.offer.name, Parallelism: v.parallelism, Connector: source, Info: info,
	}
}

// chunkLimit keeps a throttled reader's chunks small enough that it flows evenly. 0 is no limit.
func chunkLimit(perSecond int64) int {
	if perSecond == 0 {
		return 0
	}
	return int(max(1, min(math.MaxInt32, perSecond/chunksPerSecond)))
}

// gatherInputs returns the tables that reach v, or nil if they are not known or cannot be united.
func (v *vertex) gatherInputs() []*row.Table {
	if v.miswired || slices.ContainsFunc(v.inputs, func(input *vertex) bool { return len(input.tables) == 0 }) {
		return nil
	}
	first := v.inputs[0]
	for _, input := range v.inputs {
		switch name := outputName.Get(input.options); {
		case len(v.inputs) > 1 && len(input.tables) > 1:
			inputNames.Errorf(v.options, "%q has several tables, so it cannot be united with other inputs", name)
			return nil
		case !input.tables[0].RowType().Equal(first.tables[0].RowType()):
			inputNames.Errorf(v.options, "%q has the columns %s, but %q has %s",
				outputName.Get(first.options), first.tables[0].RowType(), name, input.tables[0].RowType()).
				WithFix("a union needs the same names and types, in the same order")
			return nil
		}
		v.parallelism = max(v.parallelism, input.parallelism)
		v.paths += input.paths
		v.failed = append(v.failed, input.failed...)
		v.upserter = cmp.Or(v.upserter, input.upserter)
		for _, feeder := range input.feeders {
			if !slices.Contains(v.feeders, feeder) {
				v.feeders = append(v.feeders, feeder)
			}
		}
	}
	if v.paths > maxPaths {
		inputNames.Errorf(v.options, "rows would reach this block in more than %d ways", maxPaths)
		return nil
	}
	if len(v.inputs) > 1 {
		// Each input's keys are unique only among its own rows.
		union := *first.tables[0]
		union.KeysUnproven = true
		return []*row.Table{&union}
	}
	return first.tables
}

func (b builder) planTransform(v *vertex, inputs []*row.Table) {
	v.parallelism = parallelism.Default(v.parallelism).Get(v.options)
	steps, err := v.offer.transform.Plan(v.options, inputs)
	transform.CheckRules(v.options, inputs, v.failed)
	if err == nil && len(steps) != len(inputs) {
		err = fmt.Errorf("planned %d steps for %d tables", len(steps), len(inputs))
	}
	// A transform reads nothing from outside, so it has no outages.
	if v.fail(connector.Permanent(err)) {
		return
	}
	for _, step := range steps {
		v.tables = append(v.tables, step.Output)
	}
	v.transform = &Transform{Name: v.name(), Key: v.key(), Steps: steps}
	b.planStage(v)
}

// lacksTables reports whether a source that leads to v could not describe all of its tables.
func (v *vertex) lacksTables() bool {
	return v.source != nil && len(v.source.Info.Failed) > 0 || slices.ContainsFunc(v.inputs, (*vertex).lacksTables)
}

func (b builder) planSink(ctx context.Context, v *vertex, tables []*row.Table) {
	name := v.name() + "-MultiTableSink"
	if len(tables) == 1 {
		name = v.name() + "-" + tables[0].ID.String()
	}
	readers := 0
	for _, feeder := range v.feeders {
		readers += feeder.parallelism
	}
	planned := &Sink{
		Name: name, Key: v.key(), Plugin: v.offer.name, Tables: tables,
		Parallelism: min(v.parallelism, readers), Replicas: replicas.Get(v.options),
	}
	targets, ok := v.targets(tables)
	if !ok {
		return
	}
	sink, err := v.offer.sink.New(ctx, connector.SinkConfig{
		Options: v.options, Targets: targets, Streaming: b.env.Streaming,
		Incomplete: v.lacksTables(),
		TimedFlush: b.env.FlushInterval > 0, Log: b.log.With("vertex", name),
	})
	if v.fail(err) {
		return
	}
	planned.Connector, planned.Info = sink, sink.Describe()
	v.sink = planned
	b.doubts.checkErasedPaths(v)
}
