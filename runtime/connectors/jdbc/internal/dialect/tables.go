package dialect

import (
	"context"
	"strings"
)

// Listed is an entry of a schema.
type Listed struct {
	Name
	// Stored is set for a table whose rows are its own, unlike those of a view or a foreign table.
	Stored bool
}

// Heir is a table whose rows are shown by its parent too.
type Heir struct {
	// ID is what the column tableoid holds in its rows.
	ID           string
	Name, Parent Name
	Partition    bool
}

// Genealogist is a [Conn] whose tables can have heirs.
type Genealogist interface {
	// Heirs has an entry for each parent of each table of the database.
	Heirs(ctx context.Context) ([]Heir, error)
	// DescribeAlone gives a parent's description the keys that hold when it is read without its heirs.
	DescribeAlone(ctx context.Context, name Name, relation *Relation) error
}

// Collations returns, for the columns of a unique key, the collations under which it is unique. Where the function or
// its result is nil, those are the columns' own.
type Collations func(key []string) []string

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
