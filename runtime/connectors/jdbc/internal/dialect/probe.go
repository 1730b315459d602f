package dialect

import (
	"context"
	"errors"
	"fmt"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stall"
)

// Watched is a [Conn] that is given up when it stalls.
type Watched interface {
	Stalled() bool
}

// Explain adds the cause to an error of a connection that has stalled, for a driver that drops it.
func Explain(conn Conn, err error) error {
	if watched, ok := conn.(Watched); ok && err != nil && watched.Stalled() && !errors.Is(err, stall.ErrStalled) {
		return fmt.Errorf("%w (%w)", stall.ErrStalled, err)
	}
	return err
}

// balancerTries is how often a probe connects before it believes that its server is no longer behind the address.
const balancerTries = 8

// Session is a connection as its server knows it.
type Session struct {
	// Identity is that of the server, and Connect makes an unwatched connection to its address.
	Identity string
	Connect  func(context.Context) (Conn, error)
	// Answered reports whether an error came from a server.
	Answered func(error) bool
	// Working is a query that has a row if the session is at work, and End a statement that ends the session.
	Working, End string
}

// Probe is a [stall.Probe].
func (s Session) Probe(ctx context.Context, last bool) stall.Verdict {
	for range balancerTries {
		conn, err := s.Connect(ctx)
		if err != nil && s.Answered(err) {
			return stall.Unknown
		}
		if err != nil {
			return stall.Idle
		}
		reached, working, err := s.ask(ctx, conn, last)
		switch conn.Close(); {
		case err != nil:
			return stall.Unknown
		case working:
			return stall.Working
		case reached:
			return stall.Idle
		}
	}
	return stall.Idle
}

func (s Session) ask(ctx context.Context, conn Conn, last bool) (reached, working bool, err error) {
	if identity, err := conn.Identity(ctx); err != nil || identity != s.Identity {
		return false, false, err
	}
	rows, err := conn.Texts(ctx, s.Working)
	if err == nil && len(rows) == 0 && last {
		_, _ = conn.Exec(ctx, s.End) // It may have ended by itself.
	}
	return true, len(rows) > 0, err
}
