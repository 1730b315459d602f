package mysql

import (
	"context"
	"net"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// networkStates are those of a session that waits for its client, in MySQL's words and in MariaDB's.
const networkStates = "'Sending to client', 'Receiving from client', 'Writing to net', 'Reading from net'"

func (c *conn) Stalled() bool { return c.watch.Stalled() }

// dialWatched opens the socket beneath c.
func (c *conn) dialWatched(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	c.socket = socket
	return c.watch.Socket(socket), nil
}

func (c *conn) startWatch(endpoint dialect.Endpoint) {
	c.watch.Start(c.socket, dialect.Session{
		Identity: c.identity,
		Connect:  func(ctx context.Context) (dialect.Conn, error) { return dial(ctx, endpoint) },
		Answered: func(err error) bool { return errorNumber(err) != 0 },
		Working: "SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = " + c.id +
			" AND COMMAND <> 'Sleep' AND coalesce(STATE, '') NOT IN (" + networkStates + ")",
		End: "KILL CONNECTION " + c.id,
	}.Probe)
}

func (c *conn) Close() {
	c.watch.Stop()
	c.Conn.Close()
}
