package file

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/row"
)

// checkNamed refuses what cannot be done for files that are named by their rows.
func (t *target) checkNamed(options *option.Set) {
	if _, named := t.output.(format.Assembler); !named {
		return
	}
	if t.router != nil {
		partitionBy.Errorf(options, "binary files go where their relativePath says")
	}
	if t.emptyFile {
		emptyFile.Errorf(options, "without a row, a binary file has no name")
	}
	t.naming.unique = true
}

// assemble adds rows to the files that they name. Those stay open until the checkpoint, since no row is marked as last.
func (w *writer) assemble(assembler format.Assembler, batch *row.Batch) error {
	var to int
	for from := 0; from < batch.Len; from = to {
		to = from + 1
		name, part, err := assembler.Place(batch, from)
		if err == nil {
			err = checkName(string(name))
		}
		if err != nil {
			w.misfits = append(w.misfits, format.Misfit{Index: from, Err: err})
			continue
		}
		for ; to < batch.Len; to++ {
			other, next, err := assembler.Place(batch, to)
			if err != nil || next != part+int64(to-from) || !bytes.Equal(other, name) {
				break
			}
		}
		f, err := w.fileFor(string(name))
		if err != nil {
			return err
		}
		if f.Named = true; int64(f.rows) != part {
			// Setting the row aside would publish the file with a hole in it.
			return connector.Permanent(fmt.Errorf("%s: part %d came where part %d was due; "+
				"all parts of a file have to come once, in order and within one checkpoint", name, part, f.rows))
		}
		if err := f.encoder.Encode(batch, from, to); err != nil {
			return err
		}
		w.writes++
		f.rows, f.lastWrite = f.rows+to-from, w.writes
	}
	return nil
}

func checkName(name string) error {
	if checkDir(name) != nil || !filepath.IsLocal(name) || strings.ContainsRune(name, 0) {
		return fmt.Errorf(
			"%.200q is not a path below the target: each name in it needs 1 to %d bytes and no leading dot",
			name, maxNameBytes)
	}
	return nil
}

// dropEqual removes a staged file whose own name is taken. The same content may be there, from a crash or an
// earlier run.
func (l *ledger) dropEqual(staged, final string, size int64) error {
	equal, err := l.areEqual(staged, final)
	if err != nil {
		return err
	}
	if !equal {
		return connector.Permanent(fmt.Errorf("%s exists with other content, and no file is replaced; "+
			"move it away and run the job again", final))
	}
	return l.dropTwin(staged, final, size)
}

func (l *ledger) areEqual(one, other string) (bool, error) {
	a, errA := l.digest(one)
	b, errB := l.digest(other)
	return bytes.Equal(a, b), errors.Join(errA, errB)
}

// digest sums up a file. It returns nothing for a directory.
func (l *ledger) digest(name string) ([]byte, error) {
	info, err := l.fsys.Stat(name)
	if err != nil || info.IsDir() {
		return nil, err
	}
	file, err := l.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	_, err = io.CopyBuffer(sum, io.NewSectionReader(file, 0, info.Size()), make([]byte, min(info.Size()+1, 1<<20)))
	return sum.Sum(nil), errors.Join(err, file.Close())
}
