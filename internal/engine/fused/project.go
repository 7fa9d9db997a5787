package fused

// This file launches the kernel of triton/project.py.

import (
	"fmt"
	"math"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

const (
	// layersAtOnce is how many linear layers the kernel takes.
	layersAtOnce = 3
	// maxRank is the largest LoRA that the kernel takes. Every tile repeats LoRA's first product.
	maxRank        = 64
	maxInputSplits = 8
	inputsTile     = 64
)

// Project implements [nn.Ops].
func (o Ops) Project(x *g.Node, layers ...nn.Linear) []*g.Node {
	if !o.decoding {
		return o.projectMany(x, layers)
	}
	if o.Projection == Off || len(layers) > layersAtOnce || slices.ContainsFunc(layers, tooLarge) {
		return o.Plain.Project(x, layers...)
	}
	launch := o.projectLaunch(rounded(x), layers)
	partials := o.Launcher.Launch(launch)[0]

	// XLA fuses these additions into the kernel that reads their result.
	sum := g.Rows(partials, g.Int(0), 1)
	for split := 1; split < partials.Dims[0]; split++ {
		sum = g.Add(sum, g.Rows(partials, g.Int(split), 1))
	}
	sum = g.Reshape(sum, x.Dims[0], -1)
	var outputs []*g.Node
	start := 0
	for _, layer := range layers {
		end := start + layer.Weight.Dims[0]
		outputs = append(outputs, o.Finish(g.Convert(g.Slice(sum, start, end), g.F32), layer))
		start = end
	}
	return outputs
}

// tooLarge reports whether a layer is beyond the kernel, whose offsets have 32 bits.
func tooLarge(layer nn.Linear) bool {
	return layer.Weight.Len() > math.MaxInt32 || rankOf(layer) > maxRank
}

func rankOf(layer nn.Linear) int {
	if layer.A == nil {
		return 0
	}
	return layer.A.Dims[0]
}

// projectLaunch describes the kernel whose result is [splits, rows, the outputs of all layers].
func (o Ops) projectLaunch(x *g.Node, layers []nn.Linear) Launch {
	rows, inputs := x.Dims[0], x.Dims[1]
	tiling := o.projectTiling(rows, inputs, layers)
	launch := Launch{
		Kernel: "project",
		Grid:   [3]int{ceilDiv(rows, tiling.rows), countTiles(layers, tiling.outputs), tiling.splits},
		Warps:  max(4, tiling.rows*tiling.outputs/2048),
		Stages: tiling.stages,
		Constants: Constants{
			"rows":         rows,
			"inputs":       inputs,
			"split_inputs": ceilDiv(inputs, tiling.splits*inputsTile) * inputsTile,
			"ROWS":         tiling.rows,
			"OUTPUTS":      tiling.outputs,
			"INPUTS":       inputsTile,
		},
		Inputs: []*g.Node{x},
	}

	width, rank := 0, 0
	for i, layer := range append(slices.Clone(layers), make([]nn.Linear, layersAtOnce-len(layers))...) {
		outputs := 0
		if layer.Weight != nil {
			outputs = layer.Weight.Dims[0]
		}
		launch.Constants[fmt.Sprint("outputs", i)] = outputs
		launch.Constants[fmt.Sprint("rank", i)] = rankOf(layer)
		launch.Constants[fmt.Sprint("scale", i)] = layer.Scale
		for _, matrix := range []*g.Node{layer.Weight, layer.A, layer.B} {
			if matrix == nil {
				matrix = g.Float(float64(len(launch.Inputs))) // a placeholder, with a buffer of its own, that is never read
			}
			launch.Inputs = append(launch.Inputs, rounded(matrix))
		}
		width += outputs
		rank = max(rank, rankOf(layer))
	}
	launch.Constants["RANK"] = tileFor(rank)

	launch.Outputs = []g.Shape{g.F32.Of(tiling.splits, rows, width)}
	needsSum := func(layer nn.Linear) bool { return !layer.Rounded || layer.Bias != nil || layer.Onto != nil }
	if tiling.splits == 1 && !slices.ContainsFunc(layers, needsSum) {
		launch.Kernel = "project_rounded"
		launch.Outputs[0].DType = g.BF16
	}
	return launch
}

type projectTiling struct{ rows, outputs, splits, stages int }

func (o Ops) projectTiling(rows, inputs int, layers []nn.Linear) projectTiling {
	tiling := projectTiling{rows: min(128, tileFor(rows)), outputs: 128, stages: 4}
	if o.Projection == Small {
		tiling.rows = min(64, tiling.rows)
		tiling.stages = 3
	}
	// Writing and reading the partial sums must cost at most half as much as reading the weights.
	mostSplits := max(1, min(maxInputSplits, inputs/(8*rows), inputs/(4*inputsTile)))
	programs := func() int { return ceilDiv(rows, tiling.rows) * countTiles(layers, tiling.outputs) }
	wanted := multiprocessors
	if programs()*mostSplits < wanted {
		tiling.outputs = 64
		if o.Projection == Large && tiling.rows <= 64 {
			// With more loads in flight, half of the multiprocessors can use all of the memory's bandwidth.
			tiling.stages = 6
			wanted /= 2
		}
	}
	tiling.splits = min(mostSplits, ceilDiv(wanted, programs()))
	return tiling
}

func countTiles(layers []nn.Linear, tileSize int) int {
	tiles := 0
	for _, layer := range layers {
		tiles += ceilDiv(layer.Weight.Dims[0], tileSize)
	}
	return tiles
}
