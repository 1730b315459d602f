package jdbc

import (
	"fmt"
	"path"

	"github.com/culvert/culvert/runtime/vfs"
)

// A receipt is an empty file among the staged ones. Its name says that this run has applied the save modes of a
// destination for an upstream table, whose rows may be there from then on. Unlike the job's list of tables it outlives
// that table's failure or removal, and unlike the marker table an at-least-once sink has it too.

func (c *committer) receiptPrefix() string { return filePrefix(c.attempt.Attempt) + "setup1-" }

func destinationDigest(t *target) string {
	return digest(fmt.Sprintf("%q", []string{t.database.Address, t.database.Database, t.name.Schema, t.name.Table}))
}

func (c *committer) receipt(t *target) string {
	return c.receiptPrefix() + destinationDigest(t) + "-" + digest(t.upstream.ID.String())
}

// readReceipts returns the digests of the destinations that this run has set up, and of those among them that it has
// set up for tables other than the given ones.
func (c *committer) readReceipts(targets []*target) (known, occupied map[string]bool, err error) {
	receipts, err := c.filesAfter(c.receiptPrefix())
	if err != nil {
		return nil, nil, err
	}
	own := map[string]bool{}
	for _, t := range targets {
		own[c.receipt(t)] = true
	}
	known, occupied = map[string]bool{}, map[string]bool{}
	for name, destination := range receipts {
		known[destination], occupied[destination] = true, occupied[destination] || !own[name]
	}
	return known, occupied, nil
}

// writeReceipt leaves out a target whose save modes are harmless to repeat.
func (c *committer) writeReceipt(t *target) error {
	if t.schemaMode != recreateSchema && t.dataMode == appendData {
		return nil
	}
	if err := c.attempt.Scratch.MkdirAll(c.attempt.ScratchDir); err != nil {
		return err
	}
	return vfs.WriteFile(c.attempt.Scratch, path.Join(c.attempt.ScratchDir, c.receipt(t)), nil)
}
