package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/cluster"
	"github.com/culvert/culvert/runtime/internal/server"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

type serveFlags struct {
	listen                 listenFlags
	state                  stateFlag
	engine                 engineFlags
	etcd                   etcdFlags
	worker                 workerFlags
	config                 jobs.Config
	allowEnv, allowInclude bool
	allowUnknown           bool
	paths                  []string
	logLevel               slog.Level
}

func serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run many jobs behind SeaTunnel's REST API, with metrics and a web page",
		Args:  cobra.NoArgs,
		RunE: action(func(command *cobra.Command, _ []string) error {
			if err := f.configure(command.OutOrStdout(), command.ErrOrStderr()); err != nil {
				return err
			}
			port, err := f.listen.bind()
			if err != nil {
				return err
			}
			defer port.Close()
			serve := func(state engine.State, joined *cluster.Cluster) error {
				f.config.Run.State = state
				return f.serve(joined, port, command.ErrOrStderr())
			}
			return f.etcd.with(command, &f.state, f.config.Planner.Log, serve)
		}),
	}
	f.listen.declare(command, defaultAddress, "listen on `ADDR`")
	f.state.declare(command)
	f.engine.declare(command)
	f.etcd.declare(command)
	f.worker.declare(command)
	declareLogLevel(command, &f.logLevel)
	declareAllowUnknown(command, &f.allowUnknown)
	flags := command.Flags()
	flags.DurationVar(&f.etcd.options.LeaseTTL, "lease-ttl", defaultLease,
		"move a worker's pipelines when it is silent for this long")
	flags.IntVar(&f.config.MaxRunning, "max-running", 256, "run `N` jobs at once; the others wait")
	flags.IntVar(&f.config.MaxPending, "max-pending", 1000, "refuse a job when `N` are waiting")
	flags.IntVar(&f.config.History, "history", 1000, "remember `N` jobs that have ended")
	flags.BoolVar(&f.allowEnv, "allow-env", false, "let jobs read the server's environment variables")
	flags.BoolVar(&f.allowInclude, "allow-include", false, "let jobs include the server's files")
	flags.StringArrayVar(&f.paths, "allow-path", nil, "confine jobs to `DIR` on the local disk; repeat it for more")
	return command
}

func (f *serveFlags) configure(stdout, stderr io.Writer) error {
	c := &f.config
	if c.MaxRunning < 1 || c.MaxPending < 0 || c.History < 1 {
		return badUsage(errors.New("--max-running and --history must be above 0, and --max-pending not below it"))
	}
	load := engine.LoadOptions{
		Plugins: plugins(stdout), NoEnvironment: !f.allowEnv, NoIncludes: !f.allowInclude,
		AllowUnknownOptions: f.allowUnknown, Log: newLogger(stderr, f.logLevel),
	}
	var vet func(*engine.Job) error
	if len(f.paths) > 0 {
		confinement, err := server.Confine(f.paths)
		if err != nil {
			return badFlag("allow-path", err)
		}
		load.Plugins, vet = confinement.Plugins(load.Plugins), confinement.Vet
	}
	c.Planner = jobs.NewPlanner(load, vet)
	return f.engine.applyTo(&c.Run)
}

// hold starts what holds the jobs: a worker of the cluster, if there is one.
func (f *serveFlags) hold(joined *cluster.Cluster, port *port) (jobs.Holder, error) {
	if joined == nil {
		if _, onS3 := f.config.Run.State.FS.(*s3.FS); onS3 {
			return nil, badUsage(errors.New(
				"serve keeps its list of jobs on S3 only with --etcd: give --state-dir a local path or an hdfs:// URL"))
		}
		return server.Solo(f.config)
	}
	identity, err := f.worker.identity(port, f.listen.certificate)
	if err != nil {
		return nil, badUsage(err)
	}
	worker, err := joined.Join(f.config, identity)
	if err != nil {
		return nil, badFlag("worker-name", err)
	}
	return worker, nil
}

func (f *serveFlags) serve(joined *cluster.Cluster, port *port, stderr io.Writer) error {
	if joined != nil {
		// While signals still end the process, since a mount may hang.
		switch err := joined.ClaimDirectory(context.Background(), f.config.Run.State); {
		case errors.Is(err, cluster.ErrOtherDirectory):
			return badFlag("state-dir", err)
		case err != nil:
			return err
		}
	}
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	holder, err := f.hold(joined, port)
	if err != nil {
		return err
	}
	failed, stop := port.serve(server.New(f.config, holder), stderr)
	defer stop()
	select {
	case err = <-failed:
	case <-signals:
	}

	f.config.Planner.Log.Info("stopping the jobs with savepoints; signal again to cancel them")
	ctx, cancel := context.WithTimeout(context.Background(), f.engine.stopTimeout)
	defer cancel()
	go func() {
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	return errors.Join(err, holder.Close(ctx))
}
