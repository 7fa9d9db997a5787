package adapter

// This file folds LoRA adapters into a model's weights, or into each other.

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// storedLoRA is a [Stored] that is known to be a LoRA.
type storedLoRA struct {
	LoRA
	tensors map[string]safetensors.Tensor
}

func readStoredLoRA(dir string, config *model.Config) (storedLoRA, error) {
	stored, err := Read(dir, config)
	if err != nil {
		return storedLoRA{}, err
	}
	lora, isLoRA := stored.Adapter.(LoRA)
	if !isLoRA {
		return storedLoRA{}, fmt.Errorf("%s holds %s, which cannot be merged into weights or averaged", dir, stored.Adapter)
	}
	return storedLoRA{lora, stored.Tensors}, nil
}

// ReadMerge returns the function that adds the adapter in dir to the model's weights. If dir is "", it adds nothing.
func ReadMerge(dir string, config *model.Config) (model.Merge, error) {
	if dir == "" {
		return storedLoRA{}.merge, nil
	}
	lora, err := readStoredLoRA(dir, config)
	return lora.merge, err
}

// merge returns weight + scale·B·A, or the unchanged weight if the adapter does not target it.
func (l storedLoRA) merge(name string, weight safetensors.Tensor) safetensors.Tensor {
	a, isTarget := l.tensors[moduleOf(name)+suffixA]
	if !isTarget {
		return weight
	}
	b := l.tensors[moduleOf(name)+suffixB]
	sum := asMatrix(weight)
	blas32.Gemm(blas.NoTrans, blas.NoTrans, float32(l.scale()), asMatrix(b), asMatrix(a), 1, sum)
	return safetensors.FromFloats(sum.Data, weight.Dims...)
}

func asMatrix(t safetensors.Tensor) blas32.General {
	return blas32.General{Rows: t.Dims[0], Cols: t.Dims[1], Stride: t.Dims[1], Data: t.Floats()}
}

// Mean returns an adapter whose weight change scale·B·A is the mean of the changes of the adapters in dirs.
// Averaging A and B separately would not give that mean. So it concatenates them, and its rank is the sum of the ranks.
func Mean(dirs []string, config *model.Config) (Stored, error) {
	var parts []storedLoRA
	var combined LoRA
	for _, dir := range dirs {
		part, err := readStoredLoRA(dir, config)
		if err != nil {
			return Stored{}, err
		}
		if len(parts) > 0 && !slices.Equal(part.Targets, combined.Targets) {
			return Stored{}, fmt.Errorf("%s and %s adapt different layers, so they make no one adapter", dirs[0], dir)
		}
		parts = append(parts, part)
		combined.Targets = part.Targets
		combined.Rank += part.Rank
	}
	combined.Alpha = float64(combined.Rank) // the scale is 1, as each part's scale is multiplied into its B

	tensors := map[string]safetensors.Tensor{}
	for name, dims := range combined.Shapes(config) {
		if strings.HasSuffix(name, suffixA) {
			tensors[name] = safetensors.FromFloats(stackRows(parts, name), dims...)
		} else {
			tensors[name] = safetensors.FromFloats(stackScaledColumns(parts, name, dims), dims...)
		}
	}
	return Stored{Adapter: combined, Tensors: tensors}, nil
}

// stackRows joins the parts' A, each [rank, in].
func stackRows(parts []storedLoRA, name string) []float32 {
	var values []float32
	for _, part := range parts {
		values = append(values, part.tensors[name].Floats()...)
	}
	return values
}

// stackScaledColumns joins the parts' B, each [out, rank], into one matrix of the given dimensions.
func stackScaledColumns(parts []storedLoRA, name string, dims []int) []float32 {
	values := make([]float32, dims[0]*dims[1])
	firstColumn := 0
	for _, part := range parts {
		share := float32(part.scale() / float64(len(parts)))
		for i, value := range part.tensors[name].Floats() {
			row := i / part.Rank
			column := firstColumn + i%part.Rank
			values[row*dims[1]+column] = value * share
		}
		firstColumn += part.Rank
	}
	return values
}
