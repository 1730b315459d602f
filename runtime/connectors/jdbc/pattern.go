package jdbc

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// exclusion is one pattern of exclude_tables.
type exclusion struct {
	options *option.Set
	text    string
	pattern *regexp.Regexp
	used    bool
}

func readExclusions(options *option.Set) (exclusions []*exclusion) {
	for _, text := range excludeTables.Get(options) {
		pattern, err := wholeMatch(text)
		if err != nil {
			excludeTables.Errorf(options, "%w", err)
			continue
		}
		exclusions = append(exclusions, &exclusion{options: options, text: text, pattern: pattern})
	}
	return exclusions
}

// excludes reports whether one of the entry's exclusions matches a table's name, with or without what qualifies it.
func (e entry) excludes(id row.TableID) (excluded bool) {
	for _, x := range e.exclusions {
		if x.pattern.MatchString(id.Name) || x.pattern.MatchString(nameOf(id).String()) ||
			x.pattern.MatchString(id.String()) {
			x.used, excluded = true, true
		}
	}
	return excluded
}

// checkExclusions refuses one that keeps nothing out, since a misspelt name would let its table through.
func checkExclusions(entries []entry) {
	for _, e := range entries {
		for _, x := range e.exclusions {
			if !x.used {
				x.used = true
				excludeTables.Errorf(x.options, "%q matches no table that a pattern of table_path looks at", x.text)
			}
		}
	}
}

// isSinksOwn reports whether a table is one that a Jdbc sink keeps for itself.
func isSinksOwn(table string) bool {
	return table == markerTable || strings.HasPrefix(table, stagingPrefix)
}

// chooseMatches takes the tables that match a pattern, which is the name of id. Without a schema it looks at all.
func (p *planner) chooseMatches(ctx context.Context, e entry, id row.TableID) error {
	pattern, err := wholeMatch(id.Name)
	if err != nil {
		tablePath.Errorf(e.options, "%w", err)
		return nil
	}
	db, scope := p.database.named(id.Database), id.Schema
	if !db.dialect.Schemas {
		scope = id.Database
	}
	var listed []dialect.Listed
	f, err := p.family(ctx, db)
	if err == nil {
		err = p.link.do(ctx, db, 1, func(conn dialect.Conn) (err error) {
			listed, err = conn.List(ctx, scope)
			return err
		})
	}
	if err != nil {
		return p.fail(id, err)
	}
	matches, views := 0, []string{}
	for _, l := range listed {
		match := id
		if match.Name = l.Table; db.dialect.Schemas {
			match.Schema = l.Schema
		}
		switch {
		case e.excludes(match):
			f.excluded[l.Name] = true
		case !pattern.MatchString(l.Table) || isSinksOwn(l.Table):
		case p.seen[match.String()]:
			matches++
		case !l.Stored:
			views = append(views, l.String())
		default:
			matches++
			p.choose(e, match)
			f.chosen[l.Name] = true
		}
	}
	if matches == 0 {
		return p.fail(id,
			refusef("no table of %s matches the pattern %q; a pattern takes no views, which must be named",
				cmp.Or(scope, id.Database), id.Name))
	}
	if len(views) > 0 && p.log != nil {
		p.log.Info("a pattern takes no views or foreign tables; name those that are wanted", "passed_over", views)
	}
	return nil
}
