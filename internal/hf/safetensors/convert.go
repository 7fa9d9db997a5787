package safetensors

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"
)

// IsFloat reports whether the tensor is of a type that Floats and AppendAs can read.
func (t Tensor) IsFloat() bool { return sizes[t.DType] != 0 }

// FromFloats is a float32 tensor that shares its memory with values.
func FromFloats(values []float32, dims ...int) Tensor {
	return Tensor{DType: "F32", Dims: dims, Data: unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))}
}

// Floats copies the tensor's numbers.
func (t Tensor) Floats() []float32 {
	values := make([]float32, len(t.Data)/sizes[t.DType])
	t.read(values, 0)
	return values
}

// read fills values with the numbers from the given one on.
func (t Tensor) read(values []float32, first int) {
	data := t.Data[first*sizes[t.DType]:]
	switch t.DType {
	case "F32":
		copy(FromFloats(values).Data, data)
	case "BF16":
		for i := range values {
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
		}
	case "F16":
		for i := range values {
			values[i] = fromHalf(binary.LittleEndian.Uint16(data[2*i:]))
		}
	}
}

// AppendAs appends the tensor's data in "F32", or rounded to the nearest "BF16".
func (t Tensor) AppendAs(data []byte, dtype string) []byte {
	count := len(t.Data) / sizes[t.DType]
	data = slices.Grow(data, count*sizes[dtype])
	var stretch [1024]float32
	for first := 0; first < count; first += len(stretch) {
		values := stretch[:min(len(stretch), count-first)]
		if t.read(values, first); dtype == "F32" {
			data = append(data, FromFloats(values).Data...)
			continue
		}
		for _, v := range values {
			bits := math.Float32bits(v)
			if bits&0x7FFF_FFFF > 0x7F80_0000 { // NaN, which rounding could make infinite
				bits = 0x7FC0_0000
			}
			data = binary.LittleEndian.AppendUint16(data, uint16((bits+0x7FFF+bits>>16&1)>>16))
		}
	}
	return data
}

func fromHalf(h uint16) float32 {
	sign, rest := uint32(h&0x8000)<<16, uint32(h&0x7FFF)<<13
	if h&0x7C00 == 0x7C00 { // infinite, or not a number
		return math.Float32frombits(sign | 0x7F80_0000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112 // the difference of the exponents' biases
}
