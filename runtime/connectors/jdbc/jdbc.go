// Package jdbc reads and writes the tables of PostgreSQL, MySQL, MariaDB and SQLite. The name and the URLs are
// SeaTunnel's; the drivers are native. docs/databases.md leads to the options, the types and the commit protocol.
package jdbc

import "github.com/culvert/culvert/runtime/connector"

const pluginName = "Jdbc"

// Source returns the Jdbc source.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Name: pluginName, Summary: "Reads tables or queries of PostgreSQL, MySQL, MariaDB or SQLite.",
		Options: sourceOptions(), New: newSource,
	}
}

// Sink returns the Jdbc sink.
func Sink() connector.SinkPlugin {
	return connector.SinkPlugin{
		Name: pluginName, Summary: "Writes tables of PostgreSQL, MySQL, MariaDB or SQLite, exactly once.",
		Options: sinkOptions(), New: newSink,
	}
}
