package hdfs

import (
	"testing"

	client "github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/assert"

	"github.com/culvert/culvert/runtime/vfs"
)

func TestTheClientStillRecordsWhetherAFileIsLeased(t *testing.T) {
	assert.Equal(t, vfs.WritersNone, writersOf(new(client.FileReader)))
}
