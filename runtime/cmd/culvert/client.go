package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/server/api"
)

const (
	serverVariable = "CULVERT_SERVER"
	// requestTimeout is longer than the server lets a job take to be planned.
	requestTimeout = 3 * time.Minute
	// restartPatience is how long a wait for a job outlasts its server, which resumes the job if it comes back.
	restartPatience = 2 * time.Minute
	pollInterval    = 200 * time.Millisecond
)

// errNoAnswer is matched when the server was not reached, broke its reply off, or cannot serve for now.
var errNoAnswer = errors.New("no answer")

// client is the flags of a command that talks to a server, and the means to.
type client struct {
	server string
	token  tokenFlag
	json   bool
}

func (c *client) declare(command *cobra.Command) {
	command.Flags().StringVar(&c.server, "server", "",
		"the server's `URL` (default: $"+serverVariable+", else http://"+defaultAddress+")")
	command.Flags().BoolVar(&c.json, "json", false, "print the server's reply as JSON")
	c.token.declare(command)
}

// request sends a GET, or a POST if there is a body.
func request[Reply any](ctx context.Context, c *client, path, contentType string, body []byte) (reply Reply, _ error) {
	token, err := c.token.read()
	if err != nil {
		return reply, err
	}
	base := cmp.Or(c.server, os.Getenv(serverVariable), defaultAddress)
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(base, "/")+path, bytes.NewReader(body))
	if err != nil {
		return reply, badFlag("server", withoutQuery(err))
	}
	if body != nil {
		r.Header.Set("Content-Type", contentType)
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		err = withAdvice(withoutQuery(err), "is `culvert serve` running there? --server names another")
		return reply, connector.Mark(err, errNoAnswer)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return reply, refusal(response)
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return reply, connector.Mark(fmt.Errorf("read the server's reply: %w", err), errNoAnswer)
	}
	err = json.Unmarshal(content, &reply)
	return reply, err
}

// withoutQuery keeps a job's variables, which may be secrets, out of the error of a request.
func withoutQuery(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL, _, _ = strings.Cut(failed.URL, "?")
	}
	return err
}

func refusal(response *http.Response) error {
	// A reply that is not ours leaves the message empty, and the status says what there is to say.
	var failure api.Failure
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&failure)
	err := printable.Verbatim(cmp.Or(failure.Message, response.Status), nil)
	switch {
	case response.StatusCode == http.StatusServiceUnavailable:
		return connector.Mark(&exitError{exitRunAgain, err}, errNoAnswer)
	case response.StatusCode < http.StatusInternalServerError:
		return badUsage(err)
	default:
		return err
	}
}

func get[Reply any](ctx context.Context, c *client, path string) (Reply, error) {
	return request[Reply](ctx, c, path, "", nil)
}

func (c *client) job(ctx context.Context, id string) (api.Job, error) {
	job, err := get[api.Job](ctx, c, "/job-info/"+url.PathEscape(id))
	if err == nil && job.JobStatus == "" {
		err = badUsage(fmt.Errorf("the server has no job %q", id))
	}
	return job, err
}

// await asks after a job until it has ended. SeaTunnel's API has no way to be told.
func (c *client) await(ctx context.Context, id string) (api.Job, error) {
	for reached := time.Now(); ; {
		job, err := c.job(ctx, id)
		unreachable := errors.Is(err, errNoAnswer)
		switch {
		case !unreachable && (err != nil || api.Ended(job.JobStatus)):
			return job, err
		case !unreachable:
			reached = time.Now()
		case time.Since(reached) > restartPatience:
			return job, &exitError{exitRunAgain, fmt.Errorf("job %s may go on, but the server has gone: %w", id, err)}
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return job, ctx.Err()
		}
	}
}

func (c *client) stop(ctx context.Context, ids []string, how api.Stop) error {
	body, err := json.Marshal(convert(ids, func(id string) api.Stop {
		how.JobID = api.Text(id)
		return how
	}))
	if err == nil {
		_, err = request[[]api.JobRef](ctx, c, "/stop-jobs", "application/json", body)
	}
	return err
}

// show prints a reply as JSON, or else in the words that describe gives it.
func show[Reply any](c *client, out io.Writer, reply Reply, describe func(Reply) string) error {
	if c.json {
		return printJSON(out, reply)
	}
	_, err := io.WriteString(out, describe(reply))
	return err
}

// completeIDs offers the ids of the jobs that the server lists at path.
func (c *client) completeIDs(paths ...string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
		defer cancel()
		for _, path := range paths {
			jobs, _ := get[[]api.Job](ctx, c, path)
			for _, job := range jobs {
				ids = append(ids, cobra.CompletionWithDesc(job.JobID, printable.Line(job.JobName)))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
