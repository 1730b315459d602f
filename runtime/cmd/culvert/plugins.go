package main

import (
	"io"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/assert"
	"github.com/culvert/culvert/runtime/connectors/console"
	"github.com/culvert/culvert/runtime/connectors/fake"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/connectors/hdfsfile"
	"github.com/culvert/culvert/runtime/connectors/iceberg"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/connectors/kafka"
	"github.com/culvert/culvert/runtime/connectors/s3file"
	"github.com/culvert/culvert/runtime/internal/printable"
)

// plugins lists the connectors of the binary. Console prints to stdout, and does its own escaping.
func plugins(stdout io.Writer) []connector.Plugin {
	return []connector.Plugin{
		file.Local().Source(),
		file.Local().Sink(),
		s3file.Storage().Source(),
		s3file.Storage().Sink(),
		hdfsfile.Storage().Source(),
		hdfsfile.Storage().Sink(),
		jdbc.Source(),
		jdbc.Sink(),
		kafka.Source(),
		kafka.Sink(),
		iceberg.Source(),
		fake.Source(),
		console.Sink(printable.Raw(stdout)),
		assert.Sink(),
	}
}
