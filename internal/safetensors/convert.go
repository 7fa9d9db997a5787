package safetensors

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// IsFloat reports whether the tensor is of a type that Floats and As can read.
func (t Tensor) IsFloat() bool { return sizes[t.DType] != 0 }

// FromFloats is a float32 tensor that shares its memory with values.
func FromFloats(values []float32, dims ...int) Tensor {
	return Tensor{DType: "F32", Dims: dims, Data: unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))}
}

// Floats copies the tensor's numbers.
func (t Tensor) Floats() []float32 {
	values := make([]float32, len(t.Data)/sizes[t.DType])
	switch t.DType {
	case "F32":
		copy(FromFloats(values).Data, t.Data)
	case "BF16":
		for i := range values {
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(t.Data[2*i:])) << 16)
		}
	case "F16":
		for i := range values {
			values[i] = fromHalf(binary.LittleEndian.Uint16(t.Data[2*i:]))
		}
	}
	return values
}

// As is the tensor in "F32", or rounded to the nearest "BF16".
func (t Tensor) As(dtype string) Tensor {
	if t.DType == dtype {
		return t
	}
	values := t.Floats()
	if dtype == "F32" {
		return FromFloats(values, t.Dims...)
	}
	data := make([]byte, 2*len(values))
	for i, v := range values {
		bits := math.Float32bits(v)
		if math.IsNaN(float64(v)) {
			bits = 0x7FC0_0000
		}
		binary.LittleEndian.PutUint16(data[2*i:], uint16((bits+0x7FFF+bits>>16&1)>>16))
	}
	return Tensor{DType: "BF16", Dims: t.Dims, Data: data}
}

func fromHalf(h uint16) float32 {
	sign, rest := uint32(h&0x8000)<<16, uint32(h&0x7FFF)<<13
	if h&0x7C00 == 0x7C00 { // infinite, or not a number
		return math.Float32frombits(sign | 0x7F80_0000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112 // the difference of the exponents' biases
}
