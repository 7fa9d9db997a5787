package adapter

// This file folds LoRA adapters into a model's weights, or into each other.

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// storedLoRA is a [Stored] that is known to be a LoRA.
type storedLoRA struct {
	LoRA
	tensors  map[string]safetensors.Tensor
	byWeight map[string]adapted // by the name of the model's weight
}

func readStoredLoRA(dir string, config *model.Config) (storedLoRA, error) {
	stored, err := Read(dir, config)
	if err != nil {
		return storedLoRA{}, err
	}
	lora, isLoRA := BodyOf(stored.Adapter).(LoRA)
	if !isLoRA {
		return storedLoRA{}, fmt.Errorf("%s holds %s, which cannot be merged into weights or averaged", dir, stored.Adapter)
	}
	byWeight := map[string]adapted{}
	for _, a := range lora.adaptedIn(config) {
		byWeight[a.Name] = a
	}
	return storedLoRA{lora, stored.Tensors, byWeight}, nil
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
	module, isTarget := l.byWeight[name]
	if !isTarget {
		return weight
	}
	a := asMatrix(l.tensors[module.path+suffixA])
	b := asMatrix(l.tensors[module.path+suffixB])
	sum := asMatrix(weight)
	for expert := range module.copies() {
		part := func(stacked blas32.General) blas32.General {
			stacked.Rows /= module.copies()
			stacked.Data = stacked.Data[expert*stacked.Rows*stacked.Cols:]
			return stacked
		}
		blas32.Gemm(blas.NoTrans, blas.NoTrans, float32(l.scale(module.Target)), part(b), part(a), 1, part(sum))
	}
	return safetensors.FromFloats(sum.Data, weight.Dims...)
}

func asMatrix(t safetensors.Tensor) blas32.General {
	return blas32.General{Rows: t.Dims[0], Cols: t.Dims[1], Stride: t.Dims[1], Data: t.Floats()}
}

// Mean returns an adapter whose weight change scale·B·A is the mean of the changes of the adapters in dirs.
// Averaging A and B separately would not give that mean. So it concatenates them, and its rank is the sum of the ranks.
func Mean(dirs []string, config *model.Config) (Stored, error) {
	var parts []storedLoRA
	for _, dir := range dirs {
		part, err := readStoredLoRA(dir, config)
		if err != nil {
			return Stored{}, err
		}
		sameModule := func(a, b Target) bool { return a.Module == b.Module }
		if len(parts) > 0 && !slices.EqualFunc(part.Targets, parts[0].Targets, sameModule) {
			return Stored{}, fmt.Errorf("%s and %s adapt different layers, so they make no one adapter", dirs[0], dir)
		}
		parts = append(parts, part)
	}

	// Every scale is 1, as each part's scale is multiplied into its B.
	combined := LoRA{Targets: make([]Target, len(parts[0].Targets))}
	for _, part := range parts {
		combined.Rank += part.Rank
		for i, target := range part.Targets {
			rank := combined.Targets[i].Rank + target.Rank
			combined.Targets[i] = Target{Module: target.Module, Rank: rank, Alpha: float64(rank)}
		}
	}
	combined.Alpha = float64(combined.Rank)

	tensors := map[string]safetensors.Tensor{}
	for _, module := range combined.adaptedIn(config) {
		tensors[module.path+suffixA] = safetensors.FromFloats(stackRows(parts, module), module.dimsOfA()...)
		tensors[module.path+suffixB] = safetensors.FromFloats(stackScaledColumns(parts, module), module.dimsOfB()...)
	}
	return Stored{Adapter: combined, Tensors: tensors}, nil
}

// stackRows joins the parts' A, each [rank, in], for one expert after another.
func stackRows(parts []storedLoRA, module adapted) []float32 {
	var values []float32
	for expert := range module.copies() {
		for _, part := range parts {
			a := part.tensors[module.path+suffixA]
			size := len(a.Data) / module.copies()
			a.Data = a.Data[expert*size:][:size]
			values = append(values, a.Floats()...)
		}
	}
	return values
}

// stackScaledColumns joins the parts' B, each [out, rank], side by side.
func stackScaledColumns(parts []storedLoRA, module adapted) []float32 {
	values := make([]float32, module.Dims[0]*module.Rank)
	firstColumn := 0
	for _, part := range parts {
		own := part.byWeight[module.Name].Target
		share := float32(part.scale(own) / float64(len(parts)))
		for i, value := range part.tensors[module.path+suffixB].Floats() {
			row := i / own.Rank
			column := firstColumn + i%own.Rank
			values[row*module.Rank+column] = value * share
		}
		firstColumn += own.Rank
	}
	return values
}
