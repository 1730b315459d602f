package jdbc

import (
	"context"
	"sync/atomic"
	"time"
)

// parkingTime bounds the life of a connection that nobody comes for, as when a job is only checked.
const parkingTime = time.Second

// parking passes a connection from one phase of a job to the next. Where each connection is a new process of the
// server, connecting anew for every phase is most of the time that a job takes to start.
type parking struct {
	parked atomic.Pointer[link]
}

// park is [link.close] for a link that may be of use to another. It must be idle, and outside a transaction.
func (p *parking) park(l *link) {
	parked := &link{conn: l.conn, to: l.to}
	if l.conn == nil || !l.to.dialect.SlowToConnect || !p.parked.CompareAndSwap(nil, parked) {
		l.close()
		return
	}
	l.conn = nil
	time.AfterFunc(parkingTime, func() {
		if p.parked.CompareAndSwap(parked, nil) {
			parked.close()
		}
	})
}

// collect gives the parked connection, if there is one, to a link that has none.
func (p *parking) collect(ctx context.Context, l *link) {
	if l.conn != nil {
		return
	}
	if parked := p.parked.Swap(nil); parked != nil {
		_ = l.adopt(ctx, parked.conn, parked.to) // The link then connects for itself.
	}
}
