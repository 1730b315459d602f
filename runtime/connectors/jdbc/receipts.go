package jdbc

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
)

// A receipt is an empty file among the staged ones, whose name says what this run has done to a destination. Unlike the
// job's list of tables it outlives a table's failure or removal, and unlike the marker table every sink has it.
type receiptKind string

const (
	// setUpReceipt says that the save modes were applied for an upstream table, whose rows may be there from then on.
	setUpReceipt receiptKind = "setup1-"
	// emptiedReceipt says that the run made the table or emptied it, so that it holds no older row.
	emptiedReceipt receiptKind = "emptied1-"
	// stagedReceipt says that the marker table has a record of the table's refresh.
	stagedReceipt receiptKind = "staged1-"
	// retractedReceipt says in which epoch the table's rows were taken back, as a row of the marker table does.
	retractedReceipt receiptKind = "retracted1-"
)

func (c *committer) receiptPrefix(kind receiptKind) string {
	return filePrefix(c.attempt.Attempt) + string(kind)
}

func destinationDigest(t *target) string {
	return digest(fmt.Sprintf("%q", []string{t.database.Address, t.database.Database, t.name.Schema, t.name.Table}))
}

func (c *committer) destinationReceipt(kind receiptKind, t *target) string {
	return c.receiptPrefix(kind) + destinationDigest(t)
}

func (c *committer) tableReceipt(t *target) string {
	return c.destinationReceipt(setUpReceipt, t) + "-" + digest(t.upstream.ID.String())
}

// readReceipts returns the digests of the destinations that this run has set up, and of those among them that it has
// set up for tables other than the given ones.
func (c *committer) readReceipts(targets []*target) (known, occupied map[string]bool, err error) {
	receipts, err := c.filesAfter(c.receiptPrefix(setUpReceipt))
	if err != nil {
		return nil, nil, err
	}
	own := map[string]bool{}
	for _, t := range targets {
		own[c.tableReceipt(t)] = true
	}
	known, occupied = map[string]bool{}, map[string]bool{}
	for name, destination := range receipts {
		known[destination], occupied[destination] = true, occupied[destination] || !own[name]
	}
	return known, occupied, nil
}

// writeReceipt makes one that outlasts the process. [committer.syncReceipts] makes it outlast a power cut.
func (c *committer) writeReceipt(name string) error {
	scratch := c.attempt.Scratch
	name = path.Join(c.attempt.ScratchDir, name)
	file, err := scratch.Create(name)
	// Making a directory syncs it, even one that is there.
	if errors.Is(err, fs.ErrNotExist) {
		if err = scratch.MkdirAll(c.attempt.ScratchDir); err == nil {
			file, err = scratch.Create(name)
		}
	}
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("record the set-up in the state directory: %w", err)
	}
	return nil
}

func (c *committer) syncReceipts() error {
	if err := c.attempt.Scratch.SyncDir(c.attempt.ScratchDir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
