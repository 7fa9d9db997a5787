package main

// This file writes models with random weights, quickly enough for billions of them.

import (
	"hash/fnv"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// period is the number of values after which a tensor repeats. It is prime, so that no two rows are the same.
const period = 1_048_573

// A randomModel is a folder that rlpipe and transformers can both load.
type randomModel struct {
	Shape shapes.Model
	Dir   string
}

func writeModel(m randomModel) error { return m.write(unitWeights) }

// write stores the model in bfloat16. Values returns the start of a weight, which is repeated to fill it.
func (m randomModel) write(values func(name string, dims []int) []float32) error {
	add := folder.At(m.Dir)
	if err := add.Bytes("config.json", m.Shape.JSON()); err != nil {
		return err
	}
	dims := map[string][]int{}
	for _, weight := range m.Shape.Config().Weights() {
		if weight.Format == nil {
			dims[weight.Name] = weight.Dims
			continue
		}
		for _, piece := range weight.Format.Pieces(weight) {
			dims[piece.Name] = piece.Dims
		}
	}
	var data []byte
	fill := func(name string) ([]byte, error) { //nolint:unparam // the form that WriteAs takes
		start := safetensors.FromFloats(values(name, dims[name])).AppendAs(nil, "BF16")
		size := graph.BF16.Of(dims[name]...).Bytes()
		data = slices.Grow(data[:0], size)
		for len(data) < size {
			data = append(data, start[:min(len(start), size-len(data))]...)
		}
		return data, nil
	}
	return add(model.WeightsFile, func(w io.Writer) error { return safetensors.WriteAs(w, "BF16", dims, fill) })
}

// unitWeights keeps the activations of a model of any width near 1.
func unitWeights(name string, dims []int) []float32 {
	switch {
	case len(dims) >= 2:
		return noise(name, min(period, graph.F32.Of(dims...).Len()), 1/math.Sqrt(float64(dims[len(dims)-1])))
	case strings.HasSuffix(name, ".bias"):
		return noise(name, dims[0], 0.1)
	}
	scales := noise(name, dims[0], 0.1)
	for i := range scales {
		scales[i]++
	}
	return scales
}

// noise returns uniform values with a mean of 0 and the given standard deviation. The same name gives the same values.
func noise(name string, count int, deviation float64) []float32 {
	random := randomFor(name)
	width := float32(deviation * math.Sqrt(12))
	values := make([]float32, count)
	for i := range values {
		values[i] = (random.Float32() - 0.5) * width
	}
	return values
}

// randomTokens returns ids from first up to, but not including, end. The same name gives the same ids.
func randomTokens(name string, count, first, end int) []int32 {
	random := randomFor(name)
	tokens := make([]int32, count)
	for i := range tokens {
		tokens[i] = int32(first + random.IntN(end-first))
	}
	return tokens
}

func randomFor(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(hash.Sum64(), 0))
}
