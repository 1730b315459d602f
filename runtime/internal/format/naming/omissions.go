package naming

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
)

// mostOmissions keeps data whose names never repeat from filling the log.
const mostOmissions = 100

// Omissions tells of each field that a schema leaves out, once. It is safe for concurrent use, and nil tells nothing.
type Omissions struct {
	log   *slog.Logger
	told  sync.Map
	count atomic.Int64
}

// NewOmissions returns Omissions that are told to a log.
func NewOmissions(log *slog.Logger) *Omissions { return &Omissions{log: log} }

// Note takes the name of a field, after those of the fields around it and a dot.
func (o *Omissions) Note(path string) {
	if o == nil || o.count.Load() > mostOmissions {
		return
	}
	if _, told := o.told.Load(path); told {
		return
	}
	if _, told := o.told.LoadOrStore(path, true); told {
		return
	}
	if count := o.count.Add(1); count <= mostOmissions {
		o.log.Info("leaving out a field that the schema lacks", "field", fmt.Sprintf("%.200s", path))
	} else if count == mostOmissions+1 {
		o.log.Info("leaving out further fields, which are not named")
	}
}
