package format

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// lz4Raw is Parquet's number for the codec that pyarrow, Polars and DuckDB call lz4. The library has no name for it.
const lz4Raw compress.Compression = 7

func init() {
	compress.RegisterCodec(lz4Raw, lz4Decoder{})
	compress.RegisterCodec(compress.Codecs.Lz4, lz4Decoder{hadoop: true})
}

// An lz4Decoder is the part of a codec that reading needs. rlpipe writes no LZ4.
type lz4Decoder struct {
	compress.Codec
	hadoop bool // the older codec, in which a page is a series of frames or, from some writers, one block
}

// Decode fills page, which has the size that the page's header gives. Like the library's codecs, it panics on damage.
func (d lz4Decoder) Decode(page, compressed []byte) []byte {
	if len(page) == 0 || (d.hadoop && decodeHadoopFrames(page, compressed)) || decodeLZ4Block(page, compressed) {
		return page
	}
	panic("a page is not valid LZ4")
}

func decodeLZ4Block(block, compressed []byte) bool {
	n, err := lz4.UncompressBlock(compressed, block)
	return err == nil && n == len(block)
}

// decodeHadoopFrames fills page from frames. Each has its decompressed size, its stored size, and a block.
func decodeHadoopFrames(page, frames []byte) bool {
	const sizeBytes = 4
	for len(frames) >= 2*sizeBytes {
		size := int(binary.BigEndian.Uint32(frames))
		stored := int(binary.BigEndian.Uint32(frames[sizeBytes:]))
		frames = frames[2*sizeBytes:]
		if size > len(page) || stored > len(frames) || !decodeLZ4Block(page[:size], frames[:stored]) {
			return false
		}
		page = page[size:]
		frames = frames[stored:]
	}
	return len(page) == 0 && len(frames) == 0
}
