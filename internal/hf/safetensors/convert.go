package safetensors

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"
)

// IsFloat reports whether the tensor is of a type that Floats and AppendAs can read.
func (t Tensor) IsFloat() bool { return bytesPerElement[t.DType] != 0 }

// FromFloats returns a float32 tensor that shares its memory with values.
func FromFloats(values []float32, dims ...int) Tensor {
	first := (*byte)(unsafe.Pointer(unsafe.SliceData(values)))
	return Tensor{DType: "F32", Dims: dims, Data: unsafe.Slice(first, 4*len(values))}
}

// Floats returns a copy of the tensor's numbers as float32.
func (t Tensor) Floats() []float32 {
	values := make([]float32, len(t.Data)/bytesPerElement[t.DType])
	t.read(values, 0)
	return values
}

// read fills values with the tensor's numbers, starting at the index first.
func (t Tensor) read(values []float32, first int) {
	data := t.Data[first*bytesPerElement[t.DType]:]
	switch t.DType {
	case "F32":
		copy(FromFloats(values).Data, data)
	case "BF16":
		for i := range values {
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
		}
	case "F16":
		for i := range values {
			values[i] = fromFloat16(binary.LittleEndian.Uint16(data[2*i:]))
		}
	}
}

// AppendAs appends the tensor's numbers to data, as "F32" or rounded to the nearest "BF16".
func (t Tensor) AppendAs(data []byte, dtype string) []byte {
	count := len(t.Data) / bytesPerElement[t.DType]
	data = slices.Grow(data, count*bytesPerElement[dtype])
	var chunk [1024]float32 // A small buffer saves a float32 copy of the whole tensor.
	for first := 0; first < count; first += len(chunk) {
		values := chunk[:min(len(chunk), count-first)]
		t.read(values, first)
		if dtype == "F32" {
			data = append(data, FromFloats(values).Data...)
			continue
		}
		for _, v := range values {
			data = binary.LittleEndian.AppendUint16(data, toBFloat16(v))
		}
	}
	return data
}

// The bits of a float32.
const (
	float32Magnitude = 0x7FFF_FFFF
	float32Infinity  = 0x7F80_0000
	float32NaN       = 0x7FC0_0000
)

// toBFloat16 rounds v to the upper half of its bits, with ties to even.
func toBFloat16(v float32) uint16 {
	bits := math.Float32bits(v)
	if bits&float32Magnitude > float32Infinity { // Rounding could turn this NaN into an infinity.
		bits = float32NaN
	}
	const justUnderHalf = 0x7FFF
	lastKeptBit := bits >> 16 & 1
	return uint16((bits + justUnderHalf + lastKeptBit) >> 16)
}

func fromFloat16(h uint16) float32 {
	const (
		signBit      = 0x8000
		exponentBits = 0x7C00
		mantissaGap  = 23 - 10 // float32's mantissa has this many more bits than float16's
		biasFactor   = 0x1p112 // 2^(127 - 15), from the biases of the two exponents
	)
	sign := uint32(h&signBit) << 16
	rest := uint32(h&^signBit) << mantissaGap
	if h&exponentBits == exponentBits { // an infinity or a NaN
		return math.Float32frombits(sign | float32Infinity | rest)
	}
	return math.Float32frombits(sign|rest) * biasFactor
}
