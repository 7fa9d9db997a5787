package fused

// This file launches the kernels of triton/experts.py.

import (
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// An expertTiling is the largest tile of a kernel, and how many of its loads are in flight.
type expertTiling struct{ rows, outputs, inputs, stages int }

// productTiling returns the tiling of experts_product, if an expert is chosen so many times on average.
func (o Ops) productTiling(meanChoices int) expertTiling {
	// Some experts are chosen more often than others, and an expert that needs a second tile is read twice.
	rows := min(128, tileFor(2*meanChoices))
	switch {
	case o.Experts == Small:
		return expertTiling{rows: min(64, rows), outputs: 128, inputs: 64, stages: 3}
	case rows <= 32: // the time is that of reading the weights
		return expertTiling{rows: rows, outputs: 64, inputs: 128, stages: 4}
	case rows == 64:
		return expertTiling{rows: rows, outputs: 128, inputs: 64, stages: 4}
	default:
		return expertTiling{rows: rows, outputs: 256, inputs: 64, stages: 3}
	}
}

// weightGradTiling returns the tiling of experts_weight_grad.
func (o Ops) weightGradTiling() expertTiling {
	if o.Experts == Small {
		return expertTiling{rows: 32, outputs: 128, inputs: 128, stages: 3}
	}
	return expertTiling{rows: 64, outputs: 128, inputs: 128, stages: 5}
}

// warpsFor returns enough warps to hold a tile of sums in registers.
func warpsFor(sums int) int { return min(8, max(4, sums/2048)) }

// GroupByExpert implements [nn.ExpertOps].
func (o Ops) GroupByExpert(chosen *g.Node, experts int) nn.Groups {
	if o.Experts == Off {
		return o.Plain.GroupByExpert(chosen, experts)
	}
	tiling := o.productTiling(ceilDiv(chosen.Len(), experts))
	return expertGroups{ops: o, tiling: tiling, tiles: nn.TileByExpert(chosen, experts, tiling.rows), experts: experts}
}

type expertGroups struct {
	ops     Ops
	tiling  expertTiling
	tiles   nn.ExpertTiles
	experts int
}

// repeatOf returns how many choices share a row of x.
func (e expertGroups) repeatOf(x *g.Node) int { return e.tiles.Order.Len() / x.Dims[0] }

// Multiply implements [nn.Groups].
func (e expertGroups) Multiply(p nn.GroupedProduct) *g.Node {
	inputs := p.X.Dims[1]
	outputs := p.Result.Dims[1]
	rank := 0
	lowRank := g.Float(1) // placeholders, with buffers of their own, that are never read
	lora := g.Float(2)
	if p.LoRA != nil {
		rank = p.LowRank.Dims[1]
		lowRank = p.LowRank
		lora = p.LoRA
	}
	outputsTile := min(e.tiling.outputs, tileFor(outputs))
	constants := Constants{
		"x_repeat": e.repeatOf(p.X),
		"inputs":   inputs,
		"outputs":  outputs,
		"rank":     rank,
		"scale":    p.Scale,
		"ROWS":     e.tiling.rows,
		"OUTPUTS":  outputsTile,
		"INPUTS":   min(e.tiling.inputs, tileFor(inputs)),
		"RANK":     min(32, tileFor(rank)),
	}
	for matrix, depth := range map[string]int{"weight": inputs, "lora": rank} {
		constants[matrix+"_input_stride"] = 1
		constants[matrix+"_output_stride"] = depth
		if p.Back {
			constants[matrix+"_input_stride"] = outputs
			constants[matrix+"_output_stride"] = 1
		}
	}
	y := e.ops.Launcher.Launch(Launch{
		Kernel:    "experts_product",
		Grid:      [3]int{ceilDiv(outputs, outputsTile), e.tiles.Table.Dims[0], 1},
		Warps:     warpsFor(e.tiling.rows * outputsTile),
		Stages:    e.tiling.stages,
		Constants: constants,
		Inputs:    []*g.Node{rounded(p.X), rounded(p.Weight), rounded(lowRank), rounded(lora), e.tiles.Order, e.tiles.Table},
		Outputs:   []g.Shape{g.BF16.Of(e.tiles.Order.Len(), outputs)},
	})[0]
	return nn.SumChoices(y, p.Result)
}

// WeightGrad implements [nn.Groups].
func (e expertGroups) WeightGrad(gradY, x *g.Node) *g.Node {
	inputs := x.Dims[1]
	outputs := gradY.Dims[1]
	tiling := e.ops.weightGradTiling()
	inputsTile := min(tiling.inputs, tileFor(inputs))
	outputsTile := min(tiling.outputs, tileFor(outputs))
	return e.ops.Launcher.Launch(Launch{
		Kernel: "experts_weight_grad",
		Grid:   [3]int{ceilDiv(inputs, inputsTile), ceilDiv(outputs, outputsTile), e.experts},
		Warps:  warpsFor(inputsTile * outputsTile),
		Stages: tiling.stages,
		Constants: Constants{
			"grad_y_repeat": e.repeatOf(gradY),
			"x_repeat":      e.repeatOf(x),
			"inputs":        inputs,
			"outputs":       outputs,
			"ROWS":          tiling.rows,
			"OUTPUTS":       outputsTile,
			"INPUTS":        inputsTile,
		},
		Inputs:  []*g.Node{rounded(gradY), rounded(x), e.tiles.Order, e.tiles.Bounds},
		Outputs: []g.Shape{g.F32.Of(e.experts*outputs, inputs)},
	})[0]
}

// expertsProductBytes counts each operand once, but only the experts that would be chosen if all were equally likely.
// A real router is less even, and then fewer are read.
func (l Launch) expertsProductBytes() int {
	experts := float64(l.Inputs[1].Len() / (l.size("inputs") * l.size("outputs")))
	chosenShare := 1 - math.Pow(1-1/experts, float64(l.Inputs[4].Len()))
	return l.buffersBytes(0, 2, 4, 5) + int(chosenShare*float64(l.Inputs[1].Bytes()+l.Inputs[3].Bytes()))
}
