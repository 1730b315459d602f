package receipt

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/envelope"
	"github.com/culvert/culvert/runtime/vfs"
)

const filePrefix = "receipts-"

var format = envelope.Format[[]Receipt]{Name: "culvert-kafka-receipts", Version: 1}

// Book keeps the receipts of a session that delivers outside transactions, in the sink's directory of the state.
type Book struct {
	attempt  connector.SinkAttempt
	file     string
	receipts []Receipt
}

// NewBook returns a book that has no file yet.
func NewBook(attempt connector.SinkAttempt, queue int) *Book {
	name := fmt.Sprintf("%s%d-%d", filePrefix, attempt.Epoch, queue)
	return &Book{attempt: attempt, file: path.Join(attempt.ScratchDir, name)}
}

// Add stores receipts.
func (b *Book) Add(receipts []Receipt) error {
	if len(receipts) == 0 || b.attempt.Scratch == nil {
		return nil
	}
	if b.receipts == nil {
		if err := b.attempt.Scratch.MkdirAll(b.attempt.ScratchDir); err != nil {
			return err
		}
	}
	b.receipts = Merge(b.receipts, receipts)
	content, err := format.Seal(b.receipts)
	if err != nil {
		return err
	}
	return vfs.WriteFile(b.attempt.Scratch, b.file, content)
}

// ReadBooks returns the receipts of every session of a run.
func ReadBooks(attempt connector.SinkAttempt) (all []Receipt, err error) {
	files, err := attempt.Scratch.List(attempt.ScratchDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), filePrefix) {
			continue
		}
		name := path.Join(attempt.ScratchDir, file.Name())
		content, err := vfs.ReadFile(attempt.Scratch, name)
		if err != nil {
			return nil, err
		}
		receipts, err := format.Open(content)
		if err != nil {
			return nil, connector.Permanent(fmt.Errorf("%s: %w", name, err))
		}
		all = append(all, receipts...)
	}
	return Merge(all), nil
}
