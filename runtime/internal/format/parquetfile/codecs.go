package parquetfile

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// The library keeps its codecs in a map without a lock, so this cannot wait until a file is opened.
func init() {
	all := compress.Codecs
	for _, id := range []compress.Compression{all.Snappy, all.Gzip, all.Brotli, all.Zstd, all.Lz4Raw} {
		codec, _ := compress.GetCodec(id)
		switch id {
		case all.Snappy:
			codec = quickSnappy{codec}
		case all.Lz4Raw:
			compress.RegisterCodec(all.Lz4, allowingEmpty{hadoopLZ4{codec}})
		}
		compress.RegisterCodec(id, allowingEmpty{codec})
	}
}

// allowingEmpty reads a version 2 page of nulls, whose writer had no values to compress and so wrote no bytes.
type allowingEmpty struct{ compress.Codec }

func (c allowingEmpty) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return compress.Decode(c.Codec, dst, src)
}

// quickSnappy searches less hard for repeats than the library's encoder, which took most of the time to write a file.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return s2.EncodeSnappy(dst, src) }

// hadoopLZ4 reads the codec LZ4, under which Hadoop wrote its own framing and early versions of Arrow a bare block.
// Nothing but a try tells them apart.
type hadoopLZ4 struct{ compress.Codec }

func (c hadoopLZ4) DecodeWithError(dst, src []byte) ([]byte, error) {
	if c.decodeFrames(dst, src) {
		return dst, nil
	}
	return compress.Decode(c.Codec, dst, src)
}

// decodeFrames reports whether src fills dst exactly. A frame is its decoded size, and then blocks after their sizes.
func (c hadoopLZ4) decodeFrames(dst, src []byte) bool {
	nextSize := func() int64 {
		if len(src) < 4 {
			return math.MaxInt64
		}
		size := binary.BigEndian.Uint32(src)
		src = src[4:]
		return int64(size)
	}
	for len(src) > 0 {
		size := nextSize()
		if size > int64(len(dst)) {
			return false
		}
		for frame := dst[:size]; len(frame) > 0; {
			stored := nextSize()
			if stored > int64(len(src)) {
				return false
			}
			block, err := compress.Decode(c.Codec, frame, src[:stored])
			if err != nil {
				return false
			}
			frame, src = frame[len(block):], src[stored:]
		}
		dst = dst[size:]
	}
	return len(dst) == 0
}
