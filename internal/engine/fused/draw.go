package fused

// This file launches the kernel of triton/draw.py.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Draw implements [nn.Ops].
func (o Ops) Draw(x, head, uniform *g.Node, sampling nn.Sampling) []*g.Node {
	if o.Sampler == Off {
		return o.Plain.Draw(x, head, uniform, sampling)
	}
	rows, vocabulary := x.Dims[0], head.Dims[0]
	greedy := 0
	if sampling.Temperature == 0 {
		greedy = 1
	}
	scratch := []int{1}
	if greedy == 0 && (sampling.TopK > 0 || sampling.TopP < 1) {
		scratch = []int{rows, vocabulary}
	}
	block := 2048
	if o.Sampler == Small {
		block = 512
	}

	perRow := g.F32.Of(rows)
	results := o.Launcher.Launch(Launch{
		Kernel: "draw",
		Grid:   [3]int{rows, 1, 1},
		Warps:  block / 128, // each thread loads four logits at once
		Stages: 1,
		Constants: Constants{
			"vocabulary":      vocabulary,
			"greedy":          greedy,
			"top_k":           min(sampling.TopK, vocabulary),
			"top_p":           sampling.TopP,
			"inv_temperature": float64(1 / sampling.LogProbTemperature()),
			"BLOCK":           block,
		},
		Inputs:  []*g.Node{sampling.Logits.Of(g.Einsum("ti,vi->tv", rounded(x), rounded(head))), uniform},
		Outputs: []g.Shape{g.I32.Of(rows), perRow, perRow, perRow, g.F32.Of(scratch...), g.I32.Of(scratch...)},
	})
	if sampling.Margins {
		return results[:4]
	}
	return results[:3]
}
