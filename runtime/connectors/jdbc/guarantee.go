package jdbc

import (
	"context"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// chooseGuarantee refuses the job if the database cannot give what it asks for, by default or by name.
func (s *sink) chooseGuarantee(ctx context.Context, l *link, config connector.SinkConfig) error {
	options := config.Options
	s.info.Guarantee = connector.AtLeastOnce
	switch wanted, asked := exactlyOnce.Lookup(options); {
	case asked && !wanted:
		s.info.Reason = "the job sets is_exactly_once = false"
	case !asked && config.TimedFlush:
		s.info.Reason = "the job sets sink.flush.interval"
	default:
		s.info.Guarantee = connector.ExactlyOnce
		s.info.Reason = "rows are committed together with a row of " + markerTable
	}
	// The marker table also fences the save modes that destroy rows.
	s.marked = s.staged() || slices.ContainsFunc(s.targets, func(t *target) bool {
		return t.erases() || t.dataMode == processData
	})
	for _, targets := range groupBy(s.targets, (*target).place) {
		if !s.marked {
			break
		}
		m, refreshes := marker{dialect: s.dialect, schema: targets[0].name.Schema}, targets[0].isStaged()
		obstacle, err := s.findObstacle(ctx, l, m, targets)
		switch {
		case err != nil:
			return judge(s.dialect, err)
		case obstacle != "" && s.staged():
			return options.Errorf(exactlyOnce.Name(), "exactly-once cannot be provided: %s", obstacle).
				WithFix(m.advice(obstacle, "set is_exactly_once = false, with which a crash can repeat rows"))
		case obstacle != "" && refreshes:
			return options.Errorf("", "the refresh cannot be atomic: %s", obstacle).WithFix(m.advice(obstacle, inPlaceAdvice))
		case obstacle != "":
			s.marked = false
		case refreshes:
			if err := s.checkStagingRight(ctx, l, targets[0], config); err != nil {
				return err
			}
		}
	}
	for _, t := range s.targets {
		t.refreshes, t.atomic = t.refreshes && s.marked, t.atomic && s.marked
	}
	return nil
}

const inPlaceAdvice = "set atomic_refresh = false, with which the table is emptied before it is loaded"

func (m marker) advice(obstacle, otherwise string) string {
	if !strings.Contains(obstacle, markerTable) {
		return otherwise
	}
	return "have an administrator run the following and grant SELECT, INSERT and UPDATE on that table; or " + otherwise +
		": " + strings.Join(strings.Fields(m.createStatement()), " ")
}

// findObstacle says what keeps the marker table from serving the targets of one place, or returns "".
func (s *sink) findObstacle(ctx context.Context, l *link, m marker, targets []*target) (string, error) {
	if m.schema == "" {
		return "url names no database to hold the marker table", nil
	}
	var transacted []string
	for _, t := range targets {
		if s.staged() {
			transacted = append(transacted, t.name.Table)
		}
	}
	return s.askObstacle(ctx, l, targets[0], m.name(), m.createStatement(), transacted)
}

func (s *sink) askObstacle(ctx context.Context, l *link, t *target, name dialect.Name, create string, tables []string,
) (obstacle string, err error) {
	err = l.do(ctx, t.database, 1, func(conn dialect.Conn) (err error) {
		obstacle, err = conn.Obstacle(ctx, name, create, tables)
		return err
	})
	if s.dialect.Class(err) == dialect.NoDatabase {
		return "", nil // A database that is yet to be made will be the user's own.
	}
	return obstacle, err
}

// checkStagingRight asks about a marker table of a staging table's name, which needs the same rights.
func (s *sink) checkStagingRight(ctx context.Context, l *link, t *target, config connector.SinkConfig) error {
	name := t.refresh(stagingsOf(t.name.Table)).Staging
	obstacle, err := s.askObstacle(ctx, l, t, name, "CREATE TABLE "+s.dialect.Table(name)+" (epoch bigint)", nil)
	if obstacle != "" {
		return config.Options.Errorf("", "the refresh cannot be atomic: the user may not create a staging table in %s",
			name.Schema).WithFix("grant that right, or " + inPlaceAdvice)
	}
	return judge(s.dialect, err)
}
