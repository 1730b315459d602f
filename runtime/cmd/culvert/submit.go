package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/server/api"
)

type submitFlags struct {
	client
	id, name                    string
	variables                   []string
	restore, wait, cancelOnExit bool
	allowUnknown                bool
}

func submitCommand() *cobra.Command {
	var f submitFlags
	command := &cobra.Command{
		Use:   "submit [JOB]",
		Short: "Send a job to a server, or restore one there",
		Args:  cobra.MaximumNArgs(1),
		RunE: action(func(command *cobra.Command, args []string) error {
			if err := refuseEmptyJobID(command, f.id); err != nil {
				return err
			}
			ref, err := f.send(command.Context(), args)
			if err != nil {
				return err
			}
			if !f.wait {
				return show(&f.client, command.OutOrStdout(), ref, func(api.JobRef) string { return ref.JobID + "\n" })
			}
			_, _ = fmt.Fprintln(command.ErrOrStderr(), "Submitted as job", ref.JobID)
			return f.follow(command.Context(), ref.JobID, command.OutOrStdout())
		}),
	}
	f.declare(command)
	declareVariables(command, &f.variables)
	declareAllowUnknown(command, &f.allowUnknown)
	flags := command.Flags()
	flags.StringVar(&f.id, "job-id", "", "give the job this `ID` (default: the server draws one)")
	flags.StringVar(&f.name, "name", "", "replace the job's `NAME`")
	flags.BoolVar(&f.restore, "restore", false,
		"resume the stopped job --job-id; without JOB, from the file that the server kept")
	flags.BoolVar(&f.wait, "wait", false, "wait for the job to end, and exit as it did")
	flags.BoolVar(&f.cancelOnExit, "cancel-on-exit", false, "with --wait, cancel the job on SIGINT or SIGTERM")
	// It only stands behind the --close-job of seatunnel.sh.
	flags.Lookup("cancel-on-exit").Hidden = true
	return command
}

func (f *submitFlags) send(ctx context.Context, args []string) (api.JobRef, error) {
	query := url.Values{
		"jobId": {f.id}, "jobName": {f.name}, "isStartWithSavePoint": {strconv.FormatBool(f.restore)},
		"variable": f.variables, "allowUnknownOptions": {strconv.FormatBool(f.allowUnknown)},
	}.Encode()
	if len(args) == 0 {
		if !f.restore {
			return api.JobRef{}, badUsage(errors.New("name a job file, or a job to resume with --restore --job-id"))
		}
		return request[api.JobRef](ctx, &f.client, "/submit-job?"+query, "text/plain", []byte{})
	}
	file, err := os.Open(args[0])
	if err != nil {
		return api.JobRef{}, badUsage(err)
	}
	defer file.Close()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("config_file", args[0])
	if err == nil {
		// One byte too many is enough for the server to refuse it.
		_, err = io.Copy(part, io.LimitReader(file, jobfile.MaxBytes+1))
	}
	if err = errors.Join(err, form.Close()); err != nil {
		return api.JobRef{}, badUsage(err)
	}
	return request[api.JobRef](ctx, &f.client, "/submit-job/upload?"+query, form.FormDataContentType(), body.Bytes())
}

func (f *submitFlags) follow(ctx context.Context, id string, out io.Writer) error {
	interruptible, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	job, err := f.await(interruptible, id)
	interrupted := interruptible.Err() != nil
	stop()
	if interrupted && !f.cancelOnExit {
		return &exitError{exitCancelled, fmt.Errorf("job %s goes on", id)}
	}
	if interrupted {
		if err = f.stop(ctx, []string{id}, api.Stop{}); err == nil {
			job, err = f.await(ctx, id)
		}
	}
	if err = errors.Join(err, f.showJob(out, job)); err != nil {
		return err
	}
	switch engine.Status(job.JobStatus) {
	case engine.Failed:
		return &exitError{status: exitFailed}
	case engine.Suspended:
		if job.Progress != nil && job.Progress.Streaming {
			return nil
		}
		return &exitError{status: exitRunAgain}
	case engine.Cancelled:
		return &exitError{status: exitCancelled}
	default:
		return nil
	}
}
