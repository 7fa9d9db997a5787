package fused

// This file launches the kernels of triton/flash.py.

import (
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// inOrder is the page size that tells a kernel to read the keys without a page table.
const inOrder = 0

// flashTiling is how a kernel of flash attention cuts its work. Each program holds one tile, of queries or of keys,
// and goes through the others in blocks.
type flashTiling struct{ tile, block, warps, stages int }

func (o Ops) flashTiling(headSize int) flashTiling {
	switch {
	case o.FlashAttention == Large && headSize <= 128:
		return flashTiling{tile: 128, block: 64, warps: 8, stages: 2}
	case o.FlashAttention == Large || headSize <= 128:
		return flashTiling{tile: 64, block: 32, warps: 4, stages: 2}
	default:
		return flashTiling{tile: 32, block: 32, warps: 4, stages: 1}
	}
}

// flashLaunch describes a kernel with a program for each head and each tile of queries.
func (o Ops) flashLaunch(kernel string, q, k *g.Node, view nn.View) Launch {
	tokens, heads, headSize := q.Dims[0], q.Dims[1], q.Dims[2]
	tiling := o.flashTiling(headSize)
	return Launch{
		Kernel: kernel,
		Grid:   [3]int{heads, ceilDiv(tokens, tiling.tile), 1},
		Warps:  tiling.warps,
		Stages: tiling.stages,
		Ranges: view.Ranges,
		Constants: Constants{
			"tokens":    tokens,
			"heads":     heads,
			"kv_heads":  k.Dims[1],
			"head_size": headSize,
			"scale":     view.Softmax.ScaleFor(headSize),
			"cap":       view.Softmax.Cap,
			"QUERIES":   tiling.tile,
			"KEYS":      tiling.block,
			"HEAD":      tileFor(headSize),
		},
	}
}

// flashForward returns the attention's result, and the log of each softmax's denominator [H, T].
func (o Ops) flashForward(q, k, v *g.Node, view nn.View, pageSize int) (output, logSums *g.Node) {
	launch := o.flashLaunch("flash_forward", q, k, view)
	launch.Stages++ // it holds half as many tiles as the backward pass does
	launch.Constants["page_size"] = pageSize
	launch.Inputs = []*g.Node{q, k, v, view.Pages, view.Ranges}
	launch.addSinks(view.Softmax.Sinks)
	launch.Outputs = []g.Shape{q.Shape, g.F32.Of(q.Dims[1], q.Dims[0])}
	results := o.Launcher.Launch(launch)
	return results[0], results[1]
}

// Attend implements [nn.Ops]. Every token attends to itself, so the view's table lists all pages in order.
func (o Ops) Attend(q, k, v *g.Node, view nn.View) *g.Node {
	if o.FlashAttention == Off {
		return o.Plain.Attend(q, k, v, view)
	}
	q, k, v = rounded(q), rounded(k), rounded(v)
	output, logSums := o.flashForward(q, k, v, view, inOrder)
	g.Save(output)
	g.Save(logSums)
	inputs := []*g.Node{q, k, v}
	sinks := view.Softmax.Sinks
	if sinks != nil {
		inputs = append(inputs, sinks)
	}

	backward := func(grads []*g.Node, _ []bool) []*g.Node {
		gradOutput := rounded(grads[0])
		launch := o.flashLaunch("flash_query_grads", q, k, view)
		launch.Inputs = []*g.Node{q, k, v, view.Ranges, output, logSums, gradOutput}
		launch.Outputs = []g.Shape{q.Shape, logSums.Shape}
		results := o.Launcher.Launch(launch)
		gradQ, meanGrads := results[0], results[1]

		// This kernel holds a tile of keys, and goes through the queries.
		launch = o.flashLaunch("flash_key_grads", q, k, view)
		tiling := o.flashTiling(q.Dims[2])
		launch.Constants["KEYS"] = tiling.tile
		launch.Constants["QUERIES"] = tiling.block
		launch.Inputs = []*g.Node{q, k, v, view.Ranges, readers(view.Ranges, tiling.tile), logSums, meanGrads, gradOutput}
		launch.Outputs = []g.Shape{q.Shape, q.Shape}
		results = o.Launcher.Launch(launch)
		inputGrads := []*g.Node{gradQ, sumOverGroup(results[0], k.Dims[1]), sumOverGroup(results[1], k.Dims[1])}
		if sinks != nil {
			inputGrads = append(inputGrads, sinkGrads(sinks, logSums, meanGrads))
		}
		return inputGrads
	}
	return g.CustomGrad([]*g.Node{output}, inputs, backward)[0]
}

// addSinks gives a kernel its last input. Sinks may be nil.
func (l *Launch) addSinks(sinks *g.Node) {
	l.Constants["has_sinks"] = 1
	if sinks == nil {
		l.Constants["has_sinks"] = 0
		sinks = g.Float(0) // a placeholder, which is never read
	}
	l.Inputs = append(l.Inputs, sinks)
}

// sinkGrads returns the gradient of the sinks [H]. A sink is a key whose value is zero,
// so its score has the gradient weight × (0 - the mean gradient).
func sinkGrads(sinks, logSums, meanGrads *g.Node) *g.Node {
	weights := g.Exp(g.Sub(g.Reshape(sinks, -1, 1), g.Scale(logSums, math.Ln2)))
	return g.Reshape(g.Neg(g.Sum(g.Mul(weights, meanGrads))), sinks.Dims...)
}

// sumOverGroup takes x [T, H, D] to [T, Hkv, D], by adding up the query heads that share a key head.
func sumOverGroup(x *g.Node, kvHeads int) *g.Node {
	tokens, headSize := x.Dims[0], x.Dims[2]
	grouped := g.Reshape(g.Convert(x, g.F32), tokens, kvHeads, -1, headSize)
	return g.Reshape(g.Sum(g.Transpose(grouped, 0, 1, 3, 2)), tokens, kvHeads, headSize)
}

// readers returns, as [tiles, 4], two runs of queries for each tile of keys. The first holds every query that sees
// any of the tile. The queries in the second see all of it, and so need no mask.
func readers(ranges *g.Node, tileSize int) *g.Node {
	tokens := ranges.Dims[0]
	tileStart := g.Reshape(g.Mul(g.Iota(ceilDiv(tokens, tileSize)), g.Int(tileSize)), -1, 1)
	tileEnd := g.Add(tileStart, g.Int(tileSize))
	// span says for each tile and each query whether one of the query's spans has some of the tile, and all of it.
	span := func(column int) (some, all *g.Node) {
		from := g.Reshape(g.Slice(ranges, column, column+1), tokens)
		to := g.Reshape(g.Slice(ranges, column+1, column+2), tokens)
		some = g.And(g.Less(from, tileEnd), g.Less(tileStart, to))
		all = g.And(g.LessEqual(from, tileStart), g.LessEqual(tileEnd, to))
		return some, all
	}
	someShared, allShared := span(0)
	someOwn, allOwn := span(2)
	seesAll := g.Or(allShared, allOwn)

	first, end := extent(g.Or(someShared, someOwn))
	clearFrom, clearTo := extent(seesAll)
	count := g.Sum(g.Convert(seesAll, g.I32))
	unbroken := g.And(g.Less(g.Int(0), count), g.Equal(count, g.Sub(clearTo, clearFrom)))
	clearRun := g.Where(unbroken, g.Concat(clearFrom, clearTo), first)
	return g.Concat(g.Concat(first, end), clearRun)
}

// extent returns where the true entries of each row start and end. For a row without any, both are 0.
func extent(mask *g.Node) (first, end *g.Node) {
	size := mask.Dims[1]
	end = g.Max(g.Where(mask, g.Add(g.Iota(size), g.Int(1)), g.Int(0)))
	first = g.Neg(g.Max(g.Neg(g.Where(mask, g.Iota(size), g.Int(size))))) // the minimum
	return g.Where(g.Less(first, end), first, end), end
}
