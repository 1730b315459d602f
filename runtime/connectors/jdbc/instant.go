package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// coincidenceTries is how often snapshots of several databases are taken, for no commit to fall between them.
const coincidenceTries = 50

// instant is the open transactions of a snapshot.
type instant struct {
	// pools has one for each database of a server that keeps its databases apart, and otherwise just one.
	pools map[string]*pool
	// unreadable has the reason for each table that the instant could not take in.
	unreadable map[*selection]error
}

func poolName(table *selection) string {
	if table.database.dialect.Schemas {
		return table.database.Database
	}
	return ""
}

func (i *instant) poolOf(table *selection) *pool { return i.pools[poolName(table)] }

func (i *instant) close() {
	for _, p := range i.pools {
		p.close()
	}
}

func (s *snapshot) freeze(ctx context.Context) (_ *instant, err error) {
	chosen := &instant{pools: map[string]*pool{}, unreadable: map[*selection]error{}}
	origins, tables := map[*pool]dialect.Conn{}, map[*pool][]*selection{}
	defer func() {
		for p, origin := range origins {
			p.giveBack(origin, true)
		}
		if err != nil {
			chosen.close()
		}
	}()
	for _, table := range s.tables() {
		p := chosen.poolOf(table)
		if p == nil {
			p = newPool(table.database, s.attempt.Readers)
			origin, err := s.connect(ctx, table.database)
			if err != nil {
				return nil, err
			}
			chosen.pools[poolName(table)], origins[p] = p, origin
		}
		tables[p] = append(tables[p], table)
		if err := p.sumUp(ctx, origins[p], s.watched(table)); err != nil {
			if !concernsOneTable(s.database.dialect, err) {
				return nil, dialect.Explain(origins[p], err)
			}
			chosen.unreadable[table] = err
		}
	}
	for try := 1; ; try++ {
		moments := map[string]bool{}
		for p, origin := range origins {
			frozen, err := origin.Freeze(ctx, s.freezing(p.database, tables[p]))
			if err != nil {
				return nil, fmt.Errorf("take a snapshot of %s: %w", p.database, dialect.Explain(origin, err))
			}
			p.admit(frozen, len(origins) > 1)
			moments[frozen.Moment] = true
			for i, refusal := range frozen.Unreadable {
				if refusal != nil {
					chosen.unreadable[tables[p][i]] = refusal
				}
			}
		}
		if len(moments) <= 1 {
			return chosen, nil
		}
		if try == coincidenceTries {
			return nil, dialect.Errorf(dialect.Fatal, "%w", connector.Mark(errors.New("its tables lie in several "+
				"databases of a server that commits too often for their snapshots to coincide; give each database "+
				"a source of its own, or set snapshot = false"), connector.ErrUnsafe))
		}
		for _, origin := range origins {
			if _, err := origin.Exec(ctx, "ROLLBACK"); err != nil {
				return nil, err
			}
		}
	}
}

func (s *snapshot) freezing(db database, tables []*selection) dialect.Freezing {
	freezing := dialect.Freezing{
		Connect: func(ctx context.Context) (dialect.Conn, error) { return db.dialect.Connect(ctx, db.Endpoint) },
		Written: slices.ContainsFunc(s.attempt.Writes, func(o connector.Output) bool { return o.System == s.identity }),
	}
	var splits int64
	for _, table := range tables {
		freezing.Reads = append(freezing.Reads, table.footprint)
		splits += s.splitCount(table, true)
	}
	freezing.Companions = int(min(int64(max(s.attempt.Readers, 1)), splits)) - 1
	return freezing
}

func (s *snapshot) connect(ctx context.Context, to database) (dialect.Conn, error) {
	var l link
	s.parking.collect(ctx, &l)
	return l.open(ctx, to)
}
