package server

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
)

// maxBodyBytes leaves room for the largest job file and the form around it.
const maxBodyBytes = 5 << 20

// firstVersionPrefix is where the first version of SeaTunnel's API has the same routes.
const firstVersionPrefix = "/hazelcast/rest/maps"

//go:embed page openapi.json
var assets embed.FS

type route struct {
	method, path string
	handler      http.Handler
	// public routes tell nothing of any job, and need no token.
	public bool
}

func (s *Server) routes() []route {
	get := func(path string, handler http.Handler) route { return route{http.MethodGet, path, handler, false} }
	public := func(path string, handler http.HandlerFunc) route { return route{http.MethodGet, path, handler, true} }
	post := func(path string, handler http.Handler) route {
		if s.readOnly {
			handler = refuse(http.StatusForbidden, "this server only watches the job of `culvert run`")
		}
		return route{http.MethodPost, path, handler, false}
	}
	return []route{
		post("/submit-job", answer(s.submitJob)),
		post("/submit-job/upload", answer(s.uploadJob)),
		post("/submit-jobs", answer(s.submitJobs)),
		post("/stop-job", answer(s.stopJob)),
		post("/stop-jobs", answer(s.stopJobs)),
		get("/job-info/{id}", answer(s.jobInfo)),
		get("/running-job/{id}", answer(s.jobInfo)),
		get("/running-jobs", s.listing(isLive)),
		get("/pending-jobs", s.listing(isPending)),
		get("/finished-jobs", s.listing(hasEnded)),
		get("/finished-jobs/{state}", s.listing(hasEnded)),
		get("/overview", answer(s.overview)),
		get("/jobs/checkpoints/{id}", answer(s.checkpoints)),
		get("/jobs/checkpoints/history/{id}", answer(s.checkpointHistory)),
		get("/jobs/explain/{id}", answer(s.explain)),
		get("/workers", answer(s.workers)),
		get("/metrics", s.metrics()),
		public("/health", s.health),
		public("/ready", s.readiness),
		public("/openapi.json", serveAsset("openapi.json")),
	}
}

// Handler returns the routes and the page, behind a guard.
func (s *Server) Handler(guard Guard) http.Handler {
	mux := http.NewServeMux()
	for _, r := range s.routes() {
		if !r.public {
			r.handler = guard.authenticate(r.handler)
		}
		mux.Handle(r.method+" "+r.path, r.handler)
		mux.Handle(r.method+" "+firstVersionPrefix+r.path, r.handler)
	}
	mux.Handle("GET "+jobs.ReportsRoute, guard.authenticate(answer(s.reports)))
	mux.Handle("/", refuse(http.StatusNotFound, "there is no such route for this method; /openapi.json lists them"))
	mux.Handle("GET /{$}", serveAsset("page/index.html"))
	mux.Handle("GET /page/{file}", http.FileServerFS(assets))
	return guard.screen(http.MaxBytesHandler(mux, maxBodyBytes))
}

func serveAsset(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, name) }
}

// answer turns a function into a handler of JSON, with SeaTunnel's form of failure.
func answer[Reply any](handle func(*http.Request) (Reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, err := handle(r)
		if err == nil {
			writeJSON(w, http.StatusOK, reply)
			return
		}
		_, tooLarge := errors.AsType[*http.MaxBytesError](err)
		status := http.StatusInternalServerError
		switch {
		case tooLarge:
			status, err = http.StatusRequestEntityTooLarge, fmt.Errorf("a body may have %d MiB", maxBodyBytes>>20)
		case errors.Is(err, jobs.ErrRefused), errors.Is(err, engine.ErrBadJob):
			status = http.StatusBadRequest
		case errors.Is(err, jobs.ErrUnavailable):
			status = http.StatusServiceUnavailable
		}
		refuse(status, printable.Error(err))(w, r)
	})
}

func refuse(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, status, api.Failure{Status: "fail", Message: message})
	}
}

func readJSON[Body any](r *http.Request) (body Body, _ error) {
	content, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(content, &body)
	}
	return body, jobs.Refuse(err)
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// Only a client that has gone can make this fail.
	_ = json.NewEncoder(w).Encode(body)
}
