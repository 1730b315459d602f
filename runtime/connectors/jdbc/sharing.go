package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// identify finds the server of each target, and gives names that it takes for the same one spelling.
func (s *sink) identify(ctx context.Context, l *link) error {
	identities, spellings := map[place]string{}, map[destination]dialect.Name{}
	for _, t := range s.targets {
		identity, known := identities[t.reach()]
		if !known {
			err := l.do(ctx, t.database, 1, func(conn dialect.Conn) (err error) {
				identity, err = conn.Identity(ctx)
				return err
			})
			if s.dialect.Class(err) == dialect.NoDatabase {
				identity = dialect.Identity(s.dialect.Catalog, t.database.Address, s.dialect.Embedded)
			} else if err != nil {
				return err
			}
			identities[t.reach()] = identity
		}
		t.identity = identity
		folded := t.destination()
		folded.table = dialect.Fold(identity, folded.table)
		if first, seen := spellings[folded]; seen {
			t.name = first
		}
		spellings[folded] = t.name
	}
	return nil
}

// reach is the same for the targets that one connection can write.
func (t *target) reach() place {
	if t.database.dialect.Schemas {
		return place{Address: t.database.Address, Database: t.database.Database}
	}
	return place{Address: t.database.Address}
}

// folded returns the one spelling of a name on the server of t.
func (t *target) folded(name dialect.Name) dialect.Name {
	if t.database.dialect.Embedded {
		name.Schema = ""
	}
	return dialect.Name{Schema: dialect.Fold(t.identity, name.Schema), Table: dialect.Fold(t.identity, name.Table)}
}

// share tells each target of those with its destination. Tables meet there only if the job has named it.
func (s *sink) share(config connector.SinkConfig) error {
	table := tableOption.Get(config.Options)
	s.info.Merges = s.targets[0].statement != "" || table != "" && !strings.Contains(table, "${")
	for _, together := range groupBy(s.targets, (*target).place) {
		fellows := make([]string, len(together))
		for i, t := range together {
			fellows[i], t.fellows = t.name.Table, fellows
		}
	}
	for _, sharers := range groupBy(s.targets, (*target).destination) {
		first, turns := sharers[0], newTurns()
		if len(sharers) > 1 && table == "" && first.statement == "" {
			return first.collision(config.Options, sharers[1])
		}
		for _, t := range sharers {
			t.sharers, t.turns = sharers, turns
			t.awaitsOthers = config.Incomplete && s.info.Merges
		}
	}
	return nil
}

func (t *target) collision(options *option.Set, other *target) error {
	placeholder := "${schema_name}"
	if t.upstream.ID.Schema == other.upstream.ID.Schema {
		placeholder = "${database_name}"
	}
	apart := fmt.Sprintf("set schema = %q", placeholder)
	switch d := t.database.dialect; {
	case t.upstream.ID.Name != other.upstream.ID.Name:
		apart = "rename one with the TableRename transform"
	case d.Embedded:
		apart = fmt.Sprintf("set table = %q", placeholder+"_${table_name}")
	case !d.Schemas:
		apart = fmt.Sprintf("set database = %q", placeholder)
	}
	return options.Errorf("", "%s and %s would both be written to %s", t.upstream.ID, other.upstream.ID, t).
		WithFix(apart + ` to keep them apart, or table = "${table_name}" to merge them`)
}

// destinations returns the first target of each destination that can be written.
func (s *sink) destinations() (firsts []*target) {
	for _, t := range s.targets {
		i := slices.IndexFunc(t.sharers, func(sharer *target) bool { return sharer.err == nil })
		if i >= 0 && t.sharers[i] == t {
			firsts = append(firsts, t)
		}
	}
	return firsts
}

func (s *sink) outputs() (outputs []connector.Output) {
	for _, t := range s.destinations() {
		if t.statement != "" {
			// Its table is unknown, so the place has no name and clashes with none. It tells a snapshot of a writer.
			unknown := tablePlace(t.identity, t.database, dialect.Name{Schema: t.name.Schema})
			outputs = append(outputs, connector.Output{Place: unknown, Example: unknown})
			continue
		}
		table := tablePlace(t.identity, t.database, t.name)
		outputs = append(outputs, connector.Output{
			Place: table, Example: table, Erases: t.erases(),
			Overwrites: t.upsert && !t.ownKeys && len(t.keys) > 0 && t.keysAreUnique(),
		})
	}
	return outputs
}
