package databases

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".
)

// StartPostgres starts an empty PostgreSQL and waits until it is ready.
func StartPostgres() (*Server, error) {
	return start(kind{
		scheme: "postgresql", driver: "pgx", maintenanceDatabase: "postgres", crash: syscall.SIGQUIT,
		initialize: func(s *Server) error {
			if err := os.WriteFile(s.path("password"), []byte(Password), 0o644); err != nil {
				return err
			}
			return run(s.command(postgresProgram("initdb"), "--pgdata=data", "--username="+User, "--pwfile=password",
				"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"))
		},
		command: func(s *Server) (*exec.Cmd, error) {
			args := []string{"-D", "data", "-h", host, "-p", strconv.Itoa(s.Port), "-k", ""}
			if runtime.GOOS == "linux" {
				// Recovery would otherwise start by syncing each of many thousand files.
				args = append(args, "-c", "recovery_init_sync_method=syncfs")
			}
			if s.offered != nil {
				args = append(args, "--ssl=on", "--ssl_cert_file="+s.offered.Cert, "--ssl_key_file="+s.offered.Key)
			}
			return s.command(postgresProgram("postgres"), args...), nil
		},
		dataSource: func(s *Server, database string) string {
			return fmt.Sprintf("postgres://%s:%s@%s:%d/%s?sslmode=disable&timezone=UTC",
				User, Password, host, s.Port, database)
		},
	})
}

// postgresProgram looks where Debian installs, and else leaves the name to the search path.
func postgresProgram(name string) string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return name
}

// Psql returns a psql that runs one command in a database of a PostgreSQL server.
func (s *Server) Psql(ctx context.Context, database, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, postgresProgram("psql"), "--no-psqlrc", "--quiet", "--host="+host,
		"--port="+strconv.Itoa(s.Port), "--username="+User, "--dbname="+database, "--command="+command)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+Password, "PGCLIENTENCODING=UTF8")
	return cmd
}
