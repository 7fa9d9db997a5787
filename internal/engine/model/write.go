package model

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// Write writes a safetensors file that is laid out as these files are, and has their Carried tensors.
// It holds the weights that config declares, in "F32" or "BF16", and asks for their values one at a time.
func (f *Files) Write(
	w io.Writer, config *Config, dtype string, values func(Weight) (safetensors.Tensor, error),
) error {
	weights := config.Weights()
	slices.SortFunc(weights, func(a, b Weight) int { return strings.Compare(a.Name, b.Name) })
	var groups []safetensors.Group
	var scratch []byte
	for _, weight := range weights {
		group := safetensors.Group{DType: dtype}
		if weight.Precise {
			group.DType = "F32"
		}
		for _, piece := range f.piecesOf(weight) {
			piece.Name = f.nameInFiles(piece.Name)
			group.Entries = append(group.Entries, piece)
		}
		group.Data = func() ([]byte, error) {
			tensor, err := values(weight)
			if err != nil {
				return nil, err
			}
			if tensor.DType != group.DType {
				scratch = tensor.AppendAs(scratch[:0], group.DType)
				tensor.Release()
				tensor = safetensors.Tensor{DType: group.DType, Dims: weight.Dims, Data: scratch}
			}
			return weight.format().Encode(weight, tensor).Data, nil
		}
		groups = append(groups, group)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Carried)) {
		tensor := f.Carried[name]
		groups = append(groups, safetensors.Group{
			DType:   tensor.DType,
			Entries: []safetensors.Entry{{Name: name, Dims: tensor.Dims}},
			Data:    func() ([]byte, error) { return tensor.Data, nil },
		})
	}
	return safetensors.WriteInOrder(w, groups)
}

// piecesOf lists the tensors in which a weight is written. Experts that these files hold in one tensor stay in one.
func (f *Files) piecesOf(weight Weight) []safetensors.Entry {
	_, maySeparate := weight.Format.(expertMatrices)
	if _, isStacked := f.Tensors[weight.Name]; maySeparate && isStacked {
		return []safetensors.Entry{stackedEntry(weight)}
	}
	return weight.format().Pieces(weight)
}

// nameInFiles undoes the renames that reading these files has needed.
func (f *Files) nameInFiles(declared string) string {
	for _, rename := range f.Config.FileNames.Renames {
		rest, fits := strings.CutPrefix(declared, rename.Declared)
		if fits && f.renamed[rename] {
			return rename.InFiles + rest
		}
	}
	return declared
}
