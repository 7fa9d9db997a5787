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

// ReadMerge returns the function that adds the adapter in dir to the model's weights. An empty dir adds nothing.
func ReadMerge(dir string, config *model.Config) (model.Merge, error) {
	if dir == "" {
		return storedLoRA{}.merge, nil
	}
	lora, err := readStoredLoRA(dir, config)
	return lora.merge, err
}

// merge is weight + scale·B·A, or weight itself if it is no target.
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

// Mean returns one adapter that makes the mean of the changes of those in dirs. The mean of their factors would not,
// so it lays the factors side by side, and its rank is the sum of theirs.
func Mean(dirs []string, config *model.Config) (Stored, error) {
	var parts []storedLoRA
	var wide LoRA
	for _, dir := range dirs {
		part, err := readStoredLoRA(dir, config)
		if err != nil {
			return Stored{}, err
		}
		if len(parts) > 0 && !slices.Equal(part.Targets, wide.Targets) {
			return Stored{}, fmt.Errorf("%s and %s adapt different layers, so they make no one adapter", dirs[0], dir)
		}
		parts = append(parts, part)
		wide.Targets = part.Targets
		wide.Rank += part.Rank
	}
	wide.Alpha = float64(wide.Rank) // a scale of 1, as each part's own goes into its B

	tensors := map[string]safetensors.Tensor{}
	for name, dims := range wide.Shapes(config) {
		if strings.HasSuffix(name, suffixA) {
			tensors[name] = safetensors.FromFloats(stackRows(parts, name), dims...)
		} else {
			tensors[name] = safetensors.FromFloats(stackScaledColumns(parts, name, dims), dims...)
		}
	}
	return Stored{Adapter: wide, Tensors: tensors}, nil
}

// stackRows joins the parts' A, each [rank, in].
func stackRows(parts []storedLoRA, name string) []float32 {
	var values []float32
	for _, part := range parts {
		values = append(values, part.tensors[name].Floats()...)
	}
	return values
}

// stackScaledColumns joins the parts' B, each [out, rank], into one of the given dimensions.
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
