package dialect

import "strings"

// Listed is an entry of a schema.
type Listed struct {
	Table string
	// PartitionOf is the table of the same schema that holds this one's rows too, if any.
	PartitionOf string
}

const foldsCase = " (any case)"

// Identity makes the result of [Conn.Identity]. folds is set if names of tables that differ in case are the same.
func Identity(catalog, server string, folds bool) string {
	if folds {
		server += foldsCase
	}
	return catalog + " " + server
}

// Fold returns the one spelling of a name that stands for all that mean the same to the server with this identity.
func Fold(identity, name string) string {
	if strings.HasSuffix(identity, foldsCase) {
		return strings.ToLower(name)
	}
	return name
}
