package model

// This file has the ways in which a model's files can differ from the weights that its modules declare.

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// A Format converts a weight that files hold in another form than modules read: transposed, in pieces or quantized.
// It works on one weight at a time, so that a model need not fit in the host's memory. W always has its full name.
type Format interface {
	// Keys checks the stored tensors that hold w, and returns their names.
	Keys(w Weight, stored map[string]safetensors.Tensor) ([]string, error)
	// Read returns w as its module declares it. The result may share memory with the stored tensors.
	Read(w Weight, stored map[string]safetensors.Tensor) safetensors.Tensor
	// Pieces lists the tensors in which w is written, in order.
	Pieces(w Weight) []safetensors.Entry
	// Encode takes w's values to a tensor of the same type, whose Data is the bytes of the Pieces end to end.
	Encode(w Weight, values safetensors.Tensor) safetensors.Tensor
}

// format returns the weight's Format, which is never nil.
func (w Weight) format() Format {
	if w.Format == nil {
		return asDeclared{}
	}
	return w.Format
}

// asDeclared is the Format of most weights: one tensor, with the declared name and dimensions.
type asDeclared struct{}

func (asDeclared) Keys(w Weight, stored map[string]safetensors.Tensor) ([]string, error) {
	return []string{w.Name}, CheckTensor(stored, w.Name, w.Dims)
}

func (asDeclared) Read(w Weight, stored map[string]safetensors.Tensor) safetensors.Tensor {
	return stored[w.Name]
}

func (asDeclared) Pieces(w Weight) []safetensors.Entry {
	return []safetensors.Entry{{Name: w.Name, Dims: w.Dims}}
}

func (asDeclared) Encode(_ Weight, values safetensors.Tensor) safetensors.Tensor { return values }

// Transposed is the Format of a matrix that files hold as [in, out], as GPT-2's do.
type Transposed struct{}

// Keys implements [Format].
func (t Transposed) Keys(w Weight, stored map[string]safetensors.Tensor) ([]string, error) {
	return []string{w.Name}, CheckTensor(stored, w.Name, t.Pieces(w)[0].Dims)
}

// Read implements [Format].
func (Transposed) Read(w Weight, stored map[string]safetensors.Tensor) safetensors.Tensor {
	defer stored[w.Name].Release()
	return transposeMatrix(stored[w.Name])
}

// Pieces implements [Format].
func (Transposed) Pieces(w Weight) []safetensors.Entry {
	return []safetensors.Entry{{Name: w.Name, Dims: []int{w.Dims[1], w.Dims[0]}}}
}

// Encode implements [Format].
func (Transposed) Encode(_ Weight, values safetensors.Tensor) safetensors.Tensor {
	return transposeMatrix(values)
}

func transposeMatrix(matrix safetensors.Tensor) safetensors.Tensor {
	const band = 16 // this many rows are read side by side, so that writes fill whole cache lines
	rows := matrix.Dims[0]
	cols := matrix.Dims[1]
	size := len(matrix.Data) / (rows * cols)
	data := make([]byte, len(matrix.Data))
	for first := 0; first < rows; first += band {
		for col := range cols {
			for row := first; row < min(rows, first+band); row++ {
				copy(data[(col*rows+row)*size:][:size], matrix.Data[(row*cols+col)*size:])
			}
		}
	}
	return safetensors.Tensor{DType: matrix.DType, Dims: []int{cols, rows}, Data: data}
}

// A Rename says that names which start with InFiles are those that modules declare with the start Declared.
// Modules use the names that transformers has in memory, because PEFT's adapters have those.
type Rename struct{ InFiles, Declared string }

// FileNames says how the names in a family's files relate to those that its modules declare.
type FileNames struct {
	// Renames are tried in order, and the first that fits a name is used.
	Renames []Rename
	// Carried has the starts of the names, after renaming, of tensors that the text model does not read, such as a
	// vision tower's. They are written unchanged with the model.
	Carried []string
	// Derived has the ends of the names of tensors that follow from the config, such as a causal mask. They are dropped.
	Derived []string
}

// renameOf returns the Rename that fits a name in the files. The zero value changes nothing.
func (n FileNames) renameOf(name string) Rename {
	for _, rename := range n.Renames {
		if strings.HasPrefix(name, rename.InFiles) {
			return rename
		}
	}
	return Rename{}
}

func (n FileNames) isCarried(name string) bool {
	return slices.ContainsFunc(n.Carried, func(start string) bool { return strings.HasPrefix(name, start) })
}

func (n FileNames) isDerived(name string) bool {
	const ropeFrequencies = "rotary_emb.inv_freq" // old checkpoints of any family store them
	hasEnd := func(end string) bool { return strings.HasSuffix(name, end) }
	return hasEnd(ropeFrequencies) || slices.ContainsFunc(n.Derived, hasEnd)
}
