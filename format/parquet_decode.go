package format

// This file decodes the two Parquet encodings that the library gets wrong. parquet_rewrite.go applies it.

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// byteStreamSplit is Parquet's number for the encoding. The library has no name for it.
const byteStreamSplit parquet.Encoding = 9

// A plainDecoder returns the values of a page in the encoding PLAIN. There are no more than maxValues.
// It panics on damage, as the library's decoders do.
type plainDecoder func(data []byte, maxValues int) []byte

// ownDecoder returns our decoder for a page, or nil if the library can decode it. It lacks BYTE_STREAM_SPLIT,
// and it loses its place among 64-bit deltas when a batch with nulls ends inside a page.
func ownDecoder(encoding parquet.Encoding, column *schema.Column) plainDecoder {
	physical := column.PhysicalType()
	switch {
	case encoding == parquet.Encodings.DeltaBinaryPacked && physical == parquet.Types.Int64:
		return sumDeltas
	case encoding != byteStreamSplit:
		return nil
	case physical == parquet.Types.FixedLenByteArray:
		return joinStreams(column.TypeLength())
	}
	return joinStreams(physical.ByteSize())
}

// joinStreams decodes BYTE_STREAM_SPLIT, which has the first byte of every value, then the second, and so on.
func joinStreams(width int) plainDecoder {
	return func(streams []byte, _ int) []byte {
		require(width > 0 && len(streams)%width == 0)
		count := len(streams) / width
		values := make([]byte, len(streams))
		for at, b := range streams {
			stream := at / count
			value := at % count
			values[value*width+stream] = b
		}
		return values
	}
}

// sumDeltas decodes DELTA_BINARY_PACKED, which stores the first value and then the differences between values.
// Those come in blocks. A block has its smallest difference, a width in bits for each of its miniblocks,
// and then the miniblocks, which hold by how much each difference exceeds the smallest.
func sumDeltas(data []byte, maxValues int) []byte {
	if len(data) == 0 { // a page of nulls
		return nil
	}
	readUnsigned := func() uint64 {
		n, size := binary.Uvarint(data)
		require(size > 0)
		data = data[size:]
		return n
	}
	readSigned := func() uint64 { // in two's complement, since the sums wrap around
		n, size := binary.Varint(data)
		require(size > 0)
		data = data[size:]
		return uint64(n)
	}
	blockSize := readUnsigned()
	miniblocks := readUnsigned()
	count := readUnsigned()
	value := readSigned()
	if count == 0 {
		return nil
	}
	require(count <= uint64(min(maxValues, maxUnbackedLength)))
	require(0 < miniblocks && miniblocks <= blockSize && blockSize <= maxUnbackedLength)
	perMiniblock := int(blockSize / miniblocks)
	values := binary.LittleEndian.AppendUint64(nil, value)
	remaining := int(count) - 1
	for remaining > 0 {
		smallest := readSigned()
		widths := data[:miniblocks]
		data = data[miniblocks:]
		for _, width := range widths {
			if remaining == 0 { // the last block has widths for miniblocks that it lacks
				break
			}
			for i := range min(perMiniblock, remaining) {
				value += smallest + unpackBits(data, i*int(width), int(width))
				values = binary.LittleEndian.AppendUint64(values, value)
				remaining--
			}
			miniblockBytes := perMiniblock * int(width) / 8
			data = data[min(len(data), miniblockBytes):]
		}
	}
	return values
}

// unpackBits returns the number that is stored in width bits of data, starting at the bit from. Low bits come first.
func unpackBits(data []byte, from, width int) (n uint64) {
	require(width <= 64)
	for got := 0; got < width; {
		bit := from + got
		n |= uint64(data[bit/8]>>(bit%8)) << got
		got += 8 - bit%8
	}
	return n & (1<<width - 1)
}
