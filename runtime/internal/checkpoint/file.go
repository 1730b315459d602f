package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

// A checkpoint file is the magic, the format version and the CRC-32C of the body, both as big-endian 32-bit numbers,
// and then the body: a [Checkpoint] in JSON.
const (
	fileMagic = "CULVCKPT"
	// fileVersion is 2 since a checkpoint can stand for rows that wait out of sight. One of version 1 reads the same.
	fileVersion = 2
	headerSize  = len(fileMagic) + 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// writeFile stores c durably. It needs no temporary name, because nothing points to the file until it is whole.
func writeFile(fs vfs.FS, name string, c Checkpoint) (size int, err error) {
	body, err := json.Marshal(c)
	if err != nil {
		return 0, err
	}
	content := binary.BigEndian.AppendUint32([]byte(fileMagic), fileVersion)
	content = binary.BigEndian.AppendUint32(content, crc32.Checksum(body, castagnoli))
	content = append(content, body...)

	file, err := fs.Create(name)
	if err != nil {
		return 0, err
	}
	if _, err = file.Write(content); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	return len(content), fs.SyncDir(path.Dir(name))
}

// ReadFile loads a checkpoint and checks its checksum.
func ReadFile(fs vfs.FS, name string) (Checkpoint, error) {
	content, err := vfs.ReadFile(fs, name)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("read checkpoint: %w", err)
	}
	c, err := decode(content)
	if err != nil {
		return Checkpoint{}, connector.Permanent(fmt.Errorf("checkpoint %s: %w", name, err))
	}
	return c, nil
}

func decode(content []byte) (c Checkpoint, err error) {
	if len(content) < headerSize || !bytes.HasPrefix(content, []byte(fileMagic)) {
		return c, errors.New("damaged: it does not start like a checkpoint")
	}
	header, body := content[len(fileMagic):headerSize], content[headerSize:]
	if version := binary.BigEndian.Uint32(header); version < 1 || version > fileVersion {
		return c, fmt.Errorf("it has format version %d and this build reads %d: use a newer Culvert",
			version, fileVersion)
	}
	if binary.BigEndian.Uint32(header[4:]) != crc32.Checksum(body, castagnoli) {
		return c, errors.New("damaged: its checksum does not match")
	}
	err = json.Unmarshal(body, &c)
	return c, err
}
