//go:build integration

package databases_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
)

// staller is a proxy that stops forwarding one connection, and keeps both its ends open.
type staller struct {
	// strikes is asked about each piece that passes.
	strikes func(piece []byte) bool
	struck  atomic.Bool

	sockets []net.Conn
	work    sync.WaitGroup
}

// via returns a block of a job with its connections led through the proxy, in plain text.
func (s *staller) via(d *database, block string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(d.t, err)
	server := net.JoinHostPort("127.0.0.1", strconv.Itoa(d.server.Port))
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if onward, err := net.Dial("tcp", server); assert.NoError(d.t, err) {
				s.sockets = append(s.sockets, client, onward)
				stalled := new(atomic.Bool)
				s.work.Go(func() { s.forward(client, onward, stalled) })
				s.work.Go(func() { s.forward(onward, client, stalled) })
			}
		}
	}()
	d.t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		for _, socket := range s.sockets {
			_ = socket.Close() // Most are closed already.
		}
		s.work.Wait()
	})
	return strings.Replace(block, server+"/"+d.name, listener.Addr().String()+"/"+d.name+"?sslMode=disable", 1)
}

func (s *staller) forward(from io.Reader, to io.WriteCloser, stalled *atomic.Bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if s.strikes(buffer[:n]) && !s.struck.Swap(true) {
			stalled.Store(true)
		}
		if stalled.Load() {
			return
		}
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			_ = to.Close() // The other direction may have done so.
			return
		}
	}
}

// The cases mostly wait, so all run at once.
func TestAStallIsNoticedWithinAMinuteAndASlowQueryIsLeftAlone(t *testing.T) {
	const env = "env { job.retry.times = 1, job.retry.interval.seconds = 0 }\n"
	var cases sync.WaitGroup
	for _, server := range []*databases.Server{postgres, mariadb, mysql} {
		origin := newDatabase(t, server, "CREATE TABLE t (id int PRIMARY KEY, note varchar(20))")
		origin.exec("INSERT INTO t SELECT n, concat('note ', n) FROM " + origin.series(300))
		run := func(name string, stalls bool, job func(proxy *staller, target *database) string, at string) {
			target := newDatabase(t, server)
			var rowsSent atomic.Bool
			proxy := &staller{strikes: func(piece []byte) bool {
				if bytes.Contains(piece, []byte("note 7")) {
					rowsSent.Store(true)
				}
				return stalls && rowsSent.Load() && bytes.Contains(piece, []byte(at))
			}}
			text := env + job(proxy, target)
			cases.Go(func() {
				t.Run(serverName(server)+" "+name, func(t *testing.T) {
					began := time.Now()
					result := mustRun(t, text)
					assert.Less(t, time.Since(began), time.Minute)
					assert.Equal(t, stalls, proxy.struck.Load())
					assert.Equal(t, stalls, result.Restarts > 0 || name == "commit")
					assert.Equal(t, origin.rows("SELECT id, note FROM t"), target.rows("SELECT id, note FROM t"))
				})
			})
		}
		reading := func(options string) func(*staller, *database) string {
			return func(proxy *staller, target *database) string {
				return proxy.via(origin, origin.source(options)) + target.sink("enable_upsert = false")
			}
		}
		run("short read", true, reading("table_path = t"), "note 7")
		// This is more than the sockets hold, so the server is left in the middle of sending.
		run("long read", true,
			reading(`table_path = t, query = "SELECT t.*, repeat('x', 90000) AS padding FROM t"`), "note 7")
		run("slow query", false, reading(fmt.Sprintf(`table_path = t, query = "SELECT * FROM t WHERE %s"`,
			origin.pick("pg_sleep((id / 300) * 18)::text = ''", "sleep((id DIV 300) * 18) = 0"))), "")
		run("commit", true, func(proxy *staller, target *database) string {
			return origin.source("table_path = t") + proxy.via(target, target.sink("enable_upsert = false"))
		}, "COMMIT")
	}
	cases.Wait()
}
