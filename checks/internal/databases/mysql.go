package databases

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

// MariaDB returns an empty MariaDB that starts when it is first opened.
func MariaDB() (*Server, error) {
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		program = "/usr/sbin/mariadbd"
	}
	// The character set is that of Debian's configuration file.
	return mysqlFamily("mariadb", "mariadb", []string{"mariadb-install-db", "--skip-test-db", "--skip-name-resolve"},
		[]string{program, "--character-set-server=utf8mb4"})
}

// StartMariaDB starts an empty MariaDB and waits until it is ready.
func StartMariaDB() (*Server, error) { return started(MariaDB()) }

// MySQL returns an empty MySQL 8.4 that starts when it is first opened. It offers TLS, with a certificate of its own.
func MySQL() (*Server, error) {
	program := fromCondaForge("mysql", "mysqld")
	// conda-forge builds it for utf8mb3. These are the defaults of its makers' build.
	const characters, collation = "--character-set-server=utf8mb4", "--collation-server=utf8mb4_0900_ai_ci"
	return mysqlFamily("mysql", fromCondaForge("mysql", "mysql"),
		[]string{program, "--initialize-insecure", characters, collation},
		[]string{program, "--mysqlx=OFF", characters, collation})
}

// StartMySQL starts an empty MySQL 8.4 and waits until it is ready.
func StartMySQL() (*Server, error) { return started(MySQL()) }

// mysqlFamily takes the commands that initialize and serve, each with the arguments that only its server knows.
func mysqlFamily(name, client string, initialize, serve []string) (*Server, error) {
	// The driver would print each connection that a crash breaks.
	if err := mysql.SetLogger(&mysql.NopLogger{}); err != nil {
		return nil, err
	}
	command := func(s *Server, line []string, more ...string) *exec.Cmd {
		common := []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.dir}
		return s.command(line[0], slices.Concat(common, line[1:], more)...)
	}
	return prepare(kind{
		name: name, scheme: name, driver: "mysql", crash: syscall.SIGKILL,
		initialize: func(s *Server) error {
			account := fmt.Sprintf("CREATE USER IF NOT EXISTS %[1]s@'%[2]s' IDENTIFIED BY '%[3]s';\n"+
				"GRANT ALL ON *.* TO %[1]s@'%[2]s' WITH GRANT OPTION;\n", User, host, Password)
			if err := os.WriteFile(s.path("account.sql"), []byte(account), 0o644); err != nil {
				return err
			}
			return run(command(s, initialize))
		},
		command: func(s *Server) *exec.Cmd {
			cmd := command(s, serve, "--socket="+s.path("socket"), "--bind-address="+host,
				"--port="+strconv.Itoa(s.Port), "--skip-name-resolve", "--init-file="+s.path("account.sql"))
			if s.offered != nil {
				cmd.Args = append(cmd.Args, "--ssl-cert="+s.offered.Cert, "--ssl-key="+s.offered.Key)
			}
			return cmd
		},
		client: func(s *Server, database, command string) (line, env []string) {
			return []string{
				client, "--no-defaults", "--batch", "--skip-column-names", "--default-character-set=utf8mb4",
				"--host=" + host, "--port=" + strconv.Itoa(s.Port), "--user=" + User, "--database=" + database,
				"--execute=" + command,
			}, []string{"MYSQL_PWD=" + Password}
		},
		dataSource: func(s *Server, database string) string {
			return fmt.Sprintf("%s:%s@tcp(%s:%d)/%s?multiStatements=true&time_zone=%%27%%2B00:00%%27",
				User, Password, host, s.Port, database)
		},
	})
}
