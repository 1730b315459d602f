package sqlite

import (
	"context"
	"regexp"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

var quietResolution = regexp.MustCompile(`(?i)\bON\s+CONFLICT\s+(REPLACE|IGNORE)\b`)

// InspectKeys overrules only a table that needs it, since that also overrules the statements of its triggers.
func (c *conn) InspectKeys(ctx context.Context, load *dialect.Load) error {
	definition, err := c.Definition(ctx, load.Name)
	load.Overrules = quietResolution.MatchString(definition)
	return err
}
