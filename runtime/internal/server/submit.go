package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
)

const (
	maxNameBytes = 256
	maxBatch     = 100
)

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

func queryParams(r *http.Request) api.Params {
	query := r.URL.Query()
	return api.Params{
		JobID: api.Text(query.Get("jobId")), JobName: api.Text(query.Get("jobName")),
		Restore: api.Text(query.Get("isStartWithSavePoint")), AllowUnknown: api.Text(query.Get("allowUnknownOptions")),
	}
}

var fileByFormat = map[string]string{"json": "job.json", "hocon": "job.conf", "sql": "job.sql"}

func (s *Server) submitJob(r *http.Request) (api.JobRef, error) {
	format := cmp.Or(strings.ToLower(r.URL.Query().Get("format")), "json")
	if fileByFormat[format] == "" {
		return api.JobRef{}, jobs.Refuse(fmt.Errorf("format is %q, and must be json or hocon", format))
	}
	return s.submitOne(r, fileByFormat[format], r.Body)
}

func (s *Server) uploadJob(r *http.Request) (api.JobRef, error) {
	parts, err := r.MultipartReader()
	if err != nil {
		return api.JobRef{}, jobs.Refuse(err)
	}
	for {
		part, err := parts.NextPart()
		if err != nil {
			return api.JobRef{}, jobs.Refuse(fmt.Errorf("the form has no field config_file: %w", err))
		}
		if part.FormName() == "config_file" {
			return s.submitOne(r, path.Base(cmp.Or(part.FileName(), "job.conf")), part)
		}
	}
}

func (s *Server) submitOne(r *http.Request, file string, body io.Reader) (api.JobRef, error) {
	content, err := io.ReadAll(body)
	if err != nil {
		return api.JobRef{}, jobs.Refuse(err)
	}
	sent := jobs.Submission{File: file, Content: content, Variables: r.URL.Query()["variable"]}
	c, err := s.prepare(r.Context(), queryParams(r), sent)
	if err != nil {
		return api.JobRef{}, err
	}
	return s.enter(r.Context(), c)
}

// submitJobs plans every job before it starts any, so that one bad job file refuses them all.
func (s *Server) submitJobs(r *http.Request) ([]api.JobRef, error) {
	bodies, err := readJSON[[]json.RawMessage](r)
	if err != nil {
		return nil, err
	}
	if len(bodies) > maxBatch {
		return nil, jobs.Refuse(fmt.Errorf("a request may hold %d jobs", maxBatch))
	}
	candidates := make([]jobs.Candidate, len(bodies))
	for i, body := range bodies {
		var envelope struct{ Params api.Params }
		if err := json.Unmarshal(body, &envelope); err != nil {
			return nil, jobs.Refuse(fmt.Errorf("job %d: %w", i+1, err))
		}
		envelope.Params.AllowUnknown = cmp.Or(envelope.Params.AllowUnknown, queryParams(r).AllowUnknown)
		sent := jobs.Submission{File: "job.json", Content: body}
		if candidates[i], err = s.prepare(r.Context(), envelope.Params, sent); err != nil {
			return nil, fmt.Errorf("job %d: %w", i+1, err)
		}
	}
	refs := []api.JobRef{}
	for i, c := range candidates {
		ref, err := s.enter(r.Context(), c)
		if err != nil {
			return nil, fmt.Errorf("job %d: %w; these were submitted: %v", i+1, err, refs)
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

func (s *Server) prepare(ctx context.Context, params api.Params, sent jobs.Submission) (c jobs.Candidate, err error) {
	c.Record = jobs.Record{ID: string(params.JobID), Name: string(params.JobName), Status: api.Running}
	if c.Record.Restore, err = parseBool("isStartWithSavePoint", params.Restore); err != nil {
		return c, err
	}
	if sent.AllowUnknown, err = parseBool("allowUnknownOptions", params.AllowUnknown); err != nil {
		return c, err
	}
	if err := s.identify(ctx, &c.Record); err != nil {
		return c, err
	}
	if c.Record.Restore && len(sent.Content) == 0 {
		kept, err := s.holder.Submission(ctx, c.Record.ID)
		if kept == nil {
			return c, cmp.Or(err, s.checkPruned(ctx, c.Record.ID), jobs.Refuse(
				fmt.Errorf("the server has no job file for job %s; send it with the request", c.Record.ID)))
		}
		sent = kept.Accepted()
	}
	if c.Planned, err = s.config.Planner.Plan(ctx, sent, c.Record.Name); err != nil {
		return c, err
	}
	if err := c.Planned.CheckState(s.config.Run.State); err != nil {
		return c, err
	}
	if c.Record.Restore {
		if err := s.checkRestore(ctx, c); err != nil {
			return c, err
		}
	}
	if c.Record.Name, c.Sent = c.Planned.Name(), sent; len(c.Record.Name) > maxNameBytes {
		return c, jobs.Refuse(fmt.Errorf("a job's name may have %d bytes", maxNameBytes))
	}
	return c, nil
}

// checkRestore refuses a job that would not go on from where it stopped, before it replaces the one that was kept.
func (s *Server) checkRestore(ctx context.Context, c jobs.Candidate) error {
	switch err := c.Planned.Fits(s.config.Run.State, c.Record.ID); {
	case errors.Is(err, engine.ErrMismatch):
		return jobs.Refuse(err)
	case errors.Is(err, fs.ErrNotExist):
		return s.checkNeverRan(ctx, c.Record.ID)
	default:
		return nil
	}
}

// checkNeverRan is for a job without state. One that was stopped while it waited rightly starts from the beginning.
func (s *Server) checkNeverRan(ctx context.Context, id string) error {
	account, err := s.accountOf(ctx, id)
	if err == nil && len(account.Checkpoints.Pipelines) > 0 {
		err = errNoState(id)
	}
	return err
}

func errNoState(id string) error {
	return jobs.Refuse(fmt.Errorf("there is no saved state of job %s to restore", id))
}

// identify gives a job an id, or checks that the one it has means what the request takes it to.
func (s *Server) identify(ctx context.Context, r *jobs.Record) error {
	switch {
	case r.ID == "" && r.Restore:
		return jobs.Refuse(errors.New("isStartWithSavePoint needs a jobId"))
	case r.ID == "":
		// It is a positive 64-bit number, because scripts written for SeaTunnel take it for one.
		id, err := rand.Int(rand.Reader, big.NewInt(8e17))
		r.ID = strconv.FormatInt(1e17+id.Int64(), 10)
		return err
	case len(r.ID) > 128 || !validID.MatchString(r.ID):
		return jobs.Refuse(errors.New("jobId may have up to 128 letters, digits, dots, hyphens and underscores"))
	}
	before, err := s.holder.Find(ctx, r.ID)
	if err != nil {
		return err
	}
	if before != nil {
		r.Name = cmp.Or(r.Name, before.Name)
		return nil
	}
	_, err = s.config.Run.State.Run(r.ID)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && r.Restore:
		return errNoState(r.ID)
	case missing:
		return nil
	case err == nil && !r.Restore:
		return jobs.Refuse(fmt.Errorf(
			"job %s has saved state; restore it with isStartWithSavePoint=true, or choose another id", r.ID))
	default:
		return err
	}
}

func (s *Server) enter(ctx context.Context, c jobs.Candidate) (api.JobRef, error) {
	c.Record.Created = time.Now()
	if err := s.holder.Enter(ctx, c); err != nil {
		return api.JobRef{}, err
	}
	for _, warning := range c.Planned.Warnings() {
		s.config.Planner.Log.Warn(warning, "job", c.Record.ID)
	}
	return api.JobRef{JobID: c.Record.ID, JobName: c.Record.Name}, nil
}

func parseBool(name string, text api.Text) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(string(text), "false"))
	if err != nil {
		return false, jobs.Refuse(fmt.Errorf("%s is %q, and must be true or false", name, text))
	}
	return value, nil
}
