package model

// This file has the ways in which files hold the weights of experts.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// expertMatrices is the [Format] of an [ExpertLinear]'s matrices. Files have either one tensor [experts, out, in] under
// the weight's name, or a matrix for each expert and part, such as mlp.experts.7.up_proj.weight.
type expertMatrices struct {
	parts []string // the modules whose matrices, one below the other, make an expert's
}

func stackedEntry(w Weight) safetensors.Entry {
	return safetensors.Entry{Name: w.Name, Dims: []int{w.Experts, w.Dims[0] / w.Experts, w.Dims[1]}}
}

func (f expertMatrices) Pieces(w Weight) []safetensors.Entry {
	list := w.Name[:strings.LastIndex(w.Name, ".")]
	dims := []int{w.Dims[0] / w.Experts / len(f.parts), w.Dims[1]}
	var entries []safetensors.Entry
	for expert := range w.Experts {
		for _, part := range f.parts {
			name := fmt.Sprintf("%s.%d.%s%s", list, expert, part, WeightSuffix)
			entries = append(entries, safetensors.Entry{Name: name, Dims: dims})
		}
	}
	return entries
}

func (f expertMatrices) Keys(w Weight, stored map[string]safetensors.Tensor) ([]string, error) {
	if _, isStacked := stored[w.Name]; isStacked {
		return []string{w.Name}, CheckTensor(stored, w.Name, stackedEntry(w).Dims)
	}
	var keys []string
	for _, entry := range f.Pieces(w) {
		if err := CheckTensor(stored, entry.Name, entry.Dims); err != nil {
			return nil, err
		}
		keys = append(keys, entry.Name)
		if stored[entry.Name].DType != stored[keys[0]].DType {
			return nil, fmt.Errorf("the weights %s and %s differ in type", keys[0], entry.Name)
		}
	}
	return keys, nil
}

func (f expertMatrices) Read(w Weight, stored map[string]safetensors.Tensor) safetensors.Tensor {
	if stacked, isStacked := stored[w.Name]; isStacked {
		stacked.Dims = w.Dims
		return stacked
	}
	entries := f.Pieces(w)
	first := stored[entries[0].Name]
	data := make([]byte, 0, len(entries)*len(first.Data))
	for _, entry := range entries {
		data = append(data, stored[entry.Name].Data...)
		stored[entry.Name].Release()
	}
	return safetensors.Tensor{DType: first.DType, Dims: w.Dims, Data: data}
}

func (expertMatrices) Encode(_ Weight, values safetensors.Tensor) safetensors.Tensor { return values }

// stackedVectors is the [Format] of the experts' biases, which files hold as [experts, out].
// They are declared as one vector, since a matrix would be rounded to the type of the products.
type stackedVectors struct{ experts int }

func (f stackedVectors) Keys(w Weight, stored map[string]safetensors.Tensor) ([]string, error) {
	return []string{w.Name}, CheckTensor(stored, w.Name, f.Pieces(w)[0].Dims)
}

func (stackedVectors) Read(w Weight, stored map[string]safetensors.Tensor) safetensors.Tensor {
	vector := stored[w.Name]
	vector.Dims = w.Dims
	return vector
}

func (f stackedVectors) Pieces(w Weight) []safetensors.Entry {
	return []safetensors.Entry{{Name: w.Name, Dims: []int{f.experts, w.Dims[0] / f.experts}}}
}

func (stackedVectors) Encode(_ Weight, values safetensors.Tensor) safetensors.Tensor { return values }

// transposedOrMXFP4 is the [Format] of gpt-oss's experts. Files have either one tensor [experts, in, out], or the
// matrices [experts, out, in] in MXFP4. It writes the first, as rounding to four bits would undo the training.
type transposedOrMXFP4 struct{}

// The ends of the names of an MXFP4 tensor's two parts.
const (
	blocksSuffix = "_blocks"
	scalesSuffix = "_scales"
)

func (f transposedOrMXFP4) Keys(w Weight, stored map[string]safetensors.Tensor) ([]string, error) {
	blocks, isQuantized := stored[w.Name+blocksSuffix]
	if !isQuantized {
		return []string{w.Name}, CheckTensor(stored, w.Name, f.Pieces(w)[0].Dims)
	}
	scales, hasScales := stored[w.Name+scalesSuffix]
	if !hasScales {
		return nil, fmt.Errorf("the weight %s is missing", w.Name+scalesSuffix)
	}
	if err := safetensors.CheckMXFP4(blocks, scales, stackedEntry(w).Dims); err != nil {
		return nil, fmt.Errorf("the weight %s: %w", w.Name, err)
	}
	return []string{w.Name + blocksSuffix, w.Name + scalesSuffix}, nil
}

func (f transposedOrMXFP4) Read(w Weight, stored map[string]safetensors.Tensor) safetensors.Tensor {
	if blocks, isQuantized := stored[w.Name+blocksSuffix]; isQuantized {
		defer blocks.Release()
		return safetensors.FromMXFP4(blocks, stored[w.Name+scalesSuffix], w.Dims...)
	}
	defer stored[w.Name].Release()
	matrices := transposeEach(stored[w.Name], f.Pieces(w)[0].Dims)
	matrices.Dims = w.Dims
	return matrices
}

func (transposedOrMXFP4) Pieces(w Weight) []safetensors.Entry {
	return []safetensors.Entry{{Name: w.Name, Dims: []int{w.Experts, w.Dims[1], w.Dims[0] / w.Experts}}}
}

func (transposedOrMXFP4) Encode(w Weight, values safetensors.Tensor) safetensors.Tensor {
	return transposeEach(values, stackedEntry(w).Dims)
}

// transposeEach takes matrices [count, rows, cols] to [count, cols, rows].
func transposeEach(matrices safetensors.Tensor, dims []int) safetensors.Tensor {
	data := make([]byte, 0, len(matrices.Data))
	for matrix := range slices.Chunk(matrices.Data, len(matrices.Data)/dims[0]) {
		data = append(data, transposeMatrix(safetensors.Tensor{Dims: dims[1:], Data: matrix}).Data...)
	}
	return safetensors.Tensor{DType: matrices.DType, Dims: []int{dims[0], dims[2], dims[1]}, Data: data}
}
