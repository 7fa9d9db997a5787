package safetensors

// This file reads MXFP4, of the Open Compute Project's microscaling formats, as gpt-oss's files hold it.
//
// A row is cut into blocks of 32 numbers. Each number has four bits, and the low half of a byte comes first.
// Each block has a scale, which is a byte s that stands for 2^(s − 127).

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

const (
	blockNumbers = 32
	blockBytes   = blockNumbers / 2
	scaleBias    = 127
	scaleNaN     = 255
)

// fourBitMagnitudes are the values of a number's low three bits. The fourth is its sign.
var fourBitMagnitudes = [8]float64{0, 0.5, 1, 1.5, 2, 3, 4, 6}

// CheckMXFP4 returns an error unless blocks and scales hold a tensor with the given dimensions.
func CheckMXFP4(blocks, scales Tensor, dims []int) error {
	last := len(dims) - 1
	if dims[last]%blockNumbers != 0 {
		return fmt.Errorf("rows of %d numbers cannot be cut into MXFP4's blocks of %d", dims[last], blockNumbers)
	}
	scaleDims := append(slices.Clone(dims[:last]), dims[last]/blockNumbers)
	blockDims := append(slices.Clone(scaleDims), blockBytes)
	holds := func(t Tensor, dims []int) bool {
		return t.DType == "U8" && slices.Equal(t.Dims, dims) && isSizeOf(dims, 1, int64(len(t.Data)))
	}
	if !holds(blocks, blockDims) || !holds(scales, scaleDims) {
		return fmt.Errorf("its blocks are %s%v and its scales %s%v, and the config calls for U8%v and U8%v",
			blocks.DType, blocks.Dims, scales.DType, scales.Dims, blockDims, scaleDims)
	}
	return nil
}

// FromMXFP4 returns the numbers in bfloat16, which holds them exactly. The arguments must have passed [CheckMXFP4].
func FromMXFP4(blocks, scales Tensor, dims ...int) Tensor {
	var values [256][16]uint16 // by scale, and then by the number's bits
	for scale := range values {
		for bits, magnitude := range fourBitMagnitudes {
			value := float32(math.Ldexp(magnitude, scale-scaleBias))
			if scale == scaleNaN {
				value = float32(math.NaN())
			}
			values[scale][bits] = toBFloat16(value)
			values[scale][len(fourBitMagnitudes)+bits] = toBFloat16(-value)
		}
	}
	const bytesPerPair = 4
	data := make([]byte, bytesPerPair*len(blocks.Data))
	for i, pair := range blocks.Data {
		scaled := &values[scales.Data[i/blockBytes]]
		binary.LittleEndian.PutUint32(data[bytesPerPair*i:], uint32(scaled[pair&0xF])|uint32(scaled[pair>>4])<<16)
	}
	return Tensor{DType: "BF16", Dims: dims, Data: data}
}
