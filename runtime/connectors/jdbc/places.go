package jdbc

import (
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// tablePlace returns the place of a table of db, on the server with the given [dialect.Conn.Identity].
func tablePlace(identity string, db database, name dialect.Name) connector.Place {
	path := []string{dialect.Fold(identity, name.Schema), dialect.Fold(identity, name.Table)}
	if db.dialect.Schemas {
		path = append([]string{db.Database}, path...)
	}
	return connector.Place{System: identity, Path: path, Name: "table " + name.String() + " of " + db.String()}
}
