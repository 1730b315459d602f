package databases

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

// StartMariaDB starts an empty MariaDB and waits until it is ready.
func StartMariaDB() (*Server, error) {
	// The driver would print each connection that a crash breaks.
	if err := mysql.SetLogger(&mysql.NopLogger{}); err != nil {
		return nil, err
	}
	return start(kind{
		scheme: "mariadb", driver: "mysql", crash: syscall.SIGKILL,
		initialize: func(s *Server) error {
			account := fmt.Sprintf("CREATE USER IF NOT EXISTS %[1]s@'%[2]s' IDENTIFIED BY '%[3]s';\n"+
				"GRANT ALL ON *.* TO %[1]s@'%[2]s' WITH GRANT OPTION;\n", User, host, Password)
			if err := os.WriteFile(s.path("account.sql"), []byte(account), 0o644); err != nil {
				return err
			}
			return run(s.command("mariadb-install-db", "--no-defaults", "--datadir="+s.path("data"), "--tmpdir="+s.dir,
				"--skip-test-db", "--skip-name-resolve"))
		},
		command: func(s *Server) (*exec.Cmd, error) {
			program, err := exec.LookPath("mariadbd")
			if err != nil {
				program, err = exec.LookPath("/usr/sbin/mariadbd")
			}
			// The character set is that of Debian's configuration file.
			cmd := s.command(program, "--no-defaults", "--datadir="+s.path("data"), "--tmpdir="+s.dir,
				"--socket="+s.path("socket"), "--bind-address="+host, "--port="+strconv.Itoa(s.Port),
				"--skip-name-resolve", "--character-set-server=utf8mb4", "--init-file="+s.path("account.sql"))
			if s.offered != nil {
				cmd.Args = append(cmd.Args, "--ssl-cert="+s.offered.Cert, "--ssl-key="+s.offered.Key)
			}
			return cmd, err
		},
		dataSource: func(s *Server, database string) string {
			return fmt.Sprintf("%s:%s@tcp(%s:%d)/%s?multiStatements=true&time_zone=%%27%%2B00:00%%27",
				User, Password, host, s.Port, database)
		},
	})
}
