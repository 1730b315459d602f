package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// pagesOf returns pages with checksums, and where their bodies lie.
func pagesOf(random *rand.Rand) (content []byte, bodies []int) {
	for range 1 + random.IntN(5) {
		body := make([]byte, 1+random.IntN(40))
		for i := range body {
			body[i] = byte(random.Uint32())
		}
		for _, value := range []int{0, len(body), len(body), int(int32(crc32.ChecksumIEEE(body)))} {
			content = binary.AppendVarint(append(content, 0x15), int64(value))
		}
		content = append(content, 0)
		bodies, content = append(bodies, len(content)), append(content, body...)
	}
	return content, bodies
}

// readInSteps reads a chunk through a verifier, and returns how far it came.
func readInSteps(content []byte, step int) (int64, error) {
	size := int64(len(content))
	v := &verifier{content: io.NewSectionReader(bytes.NewReader(content), 0, size), chunks: []chunk{{end: size}}}
	return io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.NewSectionReader(v, 0, size), make([]byte, step))
}

func TestChecksumsHoldWhereverReadsEnd(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 300 {
		content, bodies := pagesOf(random)
		step := 1 + random.IntN(60)
		_, err := readInSteps(content, step)
		require.NoError(t, err)

		page := random.IntN(len(bodies))
		content[bodies[page]] ^= 1
		read, err := readInSteps(content, step)
		require.ErrorContains(t, err, "checksum")
		require.Less(t, int(read), append(bodies, len(content))[page+1], "the damaged page was handed on whole")
	}
}

func FuzzPages(f *testing.F) {
	content, _ := pagesOf(rand.New(rand.NewPCG(9, 10)))
	f.Add(content, uint8(3))
	f.Fuzz(func(t *testing.T, content []byte, step uint8) {
		_, atOnce := readInSteps(content, len(content)+1)
		_, inSteps := readInSteps(content, int(step)+1)
		require.Equal(t, atOnce, inSteps)
	})
}
