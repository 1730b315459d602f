package jdbc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

var errInstantLost = errors.New("the connection that held the snapshot was lost")

// pool lends the connections that see one instant of a database. The origin is the one that holds the tables' locks,
// so the instant is lost with it. Any other may come and go.
type pool struct {
	database database
	// checksums has the state, from before the instant, of each table that it does not cover.
	checksums map[dialect.Name]string
	// join is nil unless further connections can see the instant. With brief set they are closed after each query.
	join  func(context.Context, dialect.Conn) error
	brief bool

	// origin and companions hold the idle connections, and vacancies a token for each that may yet join.
	origin, companions chan dialect.Conn
	vacancies          chan struct{}
	closed             chan struct{}

	mu sync.Mutex
	// confined holds the tables that only the origin can read without waiting for a lock.
	confined map[*selection]bool
}

func newPool(db database, size int) *pool {
	return &pool{
		database: db, checksums: map[dialect.Name]string{}, confined: map[*selection]bool{},
		origin: make(chan dialect.Conn, 1), companions: make(chan dialect.Conn, size),
		vacancies: make(chan struct{}, size), closed: make(chan struct{}),
	}
}

func (p *pool) sumUp(ctx context.Context, conn dialect.Conn, tables []dialect.Name) (err error) {
	for _, name := range tables {
		if p.checksums[name] != "" {
			continue
		}
		if p.checksums[name], err = conn.Checksum(ctx, name); err != nil {
			return fmt.Errorf("%s has no snapshots, and cannot be watched for changes: %w; "+
				"let the user read it, or set snapshot = false", name, err)
		}
	}
	return nil
}

func (p *pool) admit(frozen *dialect.Instant, brief bool) {
	p.join, p.brief = frozen.Join, brief
	for _, companion := range frozen.Companions {
		p.companions <- companion
	}
	for p.join != nil && len(p.vacancies) < cap(p.vacancies)-1 {
		p.vacancies <- struct{}{}
	}
}

// borrow prefers the origin, which keeps it from sitting idle, and an open connection to a new one.
func (p *pool) borrow(ctx context.Context, table *selection) (conn dialect.Conn, isOrigin bool, err error) {
	companions, vacancies := p.companions, p.vacancies
	p.mu.Lock()
	if p.confined[table] {
		companions, vacancies = nil, nil
	}
	p.mu.Unlock()
	for {
		for _, idle := range []chan dialect.Conn{p.origin, companions} {
			select {
			case conn := <-idle:
				return conn, idle == p.origin, nil
			default:
			}
		}
		select {
		case conn := <-p.origin:
			return conn, true, nil
		case conn := <-companions:
			return conn, false, nil
		case <-vacancies:
			// If the server takes no more, those that there are do the work.
			if conn := p.recruit(ctx); conn != nil {
				return conn, false, nil
			}
		case <-p.closed:
			return nil, false, errInstantLost
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (p *pool) recruit(ctx context.Context) dialect.Conn {
	conn, err := p.database.dialect.Connect(ctx, p.database.Endpoint)
	if err != nil {
		return nil
	}
	if p.join(ctx, conn) != nil {
		conn.Close()
		return nil
	}
	return conn
}

func (p *pool) confine(table *selection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.confined[table] = true
}

func (p *pool) giveBack(conn dialect.Conn, isOrigin bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.isClosed():
		conn.Close()
	case isOrigin:
		p.origin <- conn
	case p.brief:
		conn.Close()
		p.vacancies <- struct{}{}
	default:
		p.companions <- conn
	}
}

// discard closes a connection that was borrowed, and no longer sees the instant.
func (p *pool) discard(conn dialect.Conn, isOrigin bool) {
	if conn.Close(); isOrigin {
		p.close()
	}
}

// checkOrigin fails if the locks may have been lost. An origin that is at work is checked by its borrower.
func (p *pool) checkOrigin(ctx context.Context) error {
	select {
	case origin := <-p.origin:
		if _, err := origin.Exec(ctx, dialect.Rewind); err != nil {
			p.discard(origin, true)
			return dialect.Errorf(dialect.Outage, "%w: %w", errInstantLost, dialect.Explain(origin, err))
		}
		p.giveBack(origin, true)
	case <-p.closed:
		return errInstantLost
	default:
	}
	return nil
}

func (p *pool) isClosed() bool {
	select {
	case <-p.closed:
		return true
	default:
		return false
	}
}

// close leaves a borrowed connection to be closed when it is given back.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isClosed() {
		close(p.closed)
	}
	for {
		select {
		case conn := <-p.origin:
			conn.Close()
		case conn := <-p.companions:
			conn.Close()
		default:
			return
		}
	}
}
