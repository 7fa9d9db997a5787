package nn

// This file implements [ExpertOps] in standard StableHLO.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Route implements [ExpertOps].
func (Plain) Route(logits *g.Node, router Router) Routing {
	tokens := logits.Dims[0]
	experts := logits.Dims[1]
	routing := Routing{Preferred: g.TopK(logits, router.Active)}
	routing.Chosen = routing.Preferred
	if router.Forced != nil {
		routing.Chosen = g.Where(g.Less(router.Forced, g.Int(0)), routing.Preferred, router.Forced)
	}
	// Saving the choice ensures that the backward pass cannot settle a near tie in another way.
	g.Save(routing.Chosen)

	// A gather would do, but its gradient is a scatter, which a GPU sums in no fixed order.
	isChosen := g.Equal(g.Reshape(routing.Chosen, tokens, router.Active, 1), g.Iota(experts))
	picked := g.Reshape(g.Sum(g.Where(isChosen, g.Reshape(logits, tokens, 1, experts), g.Float(0))), tokens, -1)
	rivals := logits
	if router.Normalize {
		rivals = picked
	}
	largest := g.Max(rivals)
	routing.Weights = g.Div(g.Exp(g.Sub(picked, largest)), g.Sum(g.Exp(g.Sub(rivals, largest))))
	return routing
}

// GateExperts implements [ExpertOps].
func (p Plain) GateExperts(gateUp, weights *g.Node, form ExpertGate) *g.Node {
	gate, up := form.split(g.Convert(gateUp, g.F32))
	if form.Limit > 0 {
		gate = atMost(gate, form.Limit)
		up = g.Neg(atMost(g.Neg(atMost(up, form.Limit)), form.Limit))
	}
	opened := g.Mul(gate, g.Sigmoid(g.Scale(gate, form.Sharpness)))
	activation := g.Mul(opened, g.Add(up, g.Float(form.UpOffset)))
	return g.Convert(g.Mul(activation, g.Reshape(weights, -1, 1)), p.MatmulType)
}

func (e ExpertGate) split(gateUp *g.Node) (gate, up *g.Node) {
	width := gateUp.Dims[1] / 2
	if !e.Interleaved {
		return g.Slice(gateUp, 0, width), g.Slice(gateUp, width, 2*width)
	}
	pairs := g.Reshape(gateUp, -1, width, 2)
	return g.Reshape(g.Slice(pairs, 0, 1), -1, width), g.Reshape(g.Slice(pairs, 1, 2), -1, width)
}

func atMost(x *g.Node, limit float64) *g.Node {
	return g.Where(g.Less(g.Float(limit), x), g.Float(limit), x)
}

// ExpertTiles is the choices of experts, sorted by expert and cut into tiles that each have one expert.
type ExpertTiles struct {
	Size   int     // the most choices in a tile
	Order  *g.Node // [T·K]: the numbers of the choices, sorted by expert
	Bounds *g.Node // [E, 2]: where each expert's choices start and end in Order
	// Table has a row for each tile that any routing could need: its expert, and where it starts and ends in Order.
	// The tiles in use come first. The others are empty.
	Table *g.Node
	Used  *g.Node // the number of tiles in use
}

// TileByExpert sorts the choices [T, K] into tiles of a size.
func TileByExpert(chosen *g.Node, experts, size int) ExpertTiles {
	choices := chosen.Len()
	flat := g.Reshape(chosen, choices)
	expert := g.Iota(experts)
	asRow := func(x *g.Node) *g.Node { return g.Reshape(x, -1) }
	sumWhere := func(condition, x *g.Node) *g.Node { return g.Sum(g.Where(condition, x, g.Int(0))) }

	// These are columns with a row for each expert.
	isEarlier := g.Less(expert, asColumn(expert))
	counts := sumWhere(g.Equal(flat, asColumn(expert)), g.Int(1))
	starts := sumWhere(isEarlier, asRow(counts))
	ends := g.Add(starts, counts)
	tileCounts := g.Div(g.Add(counts, g.Int(size-1)), g.Int(size))
	firstTiles := sumWhere(isEarlier, asRow(tileCounts))

	// These are columns with a row for each tile. An expert leaves at most one tile partly filled.
	mostTiles := (choices + min(experts, choices)*(size-1)) / size
	rank := g.Sub(asColumn(g.Iota(mostTiles)), asRow(firstTiles)) // [tiles, E]: which of the expert's tiles it is
	belongs := g.And(g.LessEqual(g.Int(0), rank), g.Less(rank, asRow(tileCounts)))
	tileExperts := sumWhere(belongs, expert)
	tileStarts := sumWhere(belongs, g.Add(asRow(starts), g.Mul(rank, g.Int(size))))
	expertEnds := sumWhere(belongs, asRow(ends))
	fullEnds := g.Add(tileStarts, g.Int(size))
	tileEnds := g.Where(g.Less(fullEnds, expertEnds), fullEnds, expertEnds)

	return ExpertTiles{
		Size:   size,
		Order:  g.Save(g.ArgSort(flat)),
		Bounds: g.Concat(starts, ends),
		Table:  g.Concat(g.Concat(tileExperts, tileStarts), tileEnds),
		Used:   g.Reshape(g.Sum(asRow(tileCounts))),
	}
}

// SumChoices takes y, which has a row for each choice, to the shape that [GroupedProduct.Result] asks for.
func SumChoices(y *g.Node, result g.Shape) *g.Node {
	rows := result.Dims[0]
	if rows == y.Dims[0] {
		return g.Convert(y, result.DType)
	}
	byToken := g.Reshape(g.Convert(y, g.F32), rows, -1, result.Dims[1])
	return g.Convert(g.Reshape(g.Sum(g.Transpose(byToken, 0, 2, 1)), result.Dims...), result.DType)
}

// GroupByExpert implements [ExpertOps]. Its products are loops over the tiles that are in use.
func (p Plain) GroupByExpert(chosen *g.Node, experts int) Groups {
	const largestTile = 512
	size := min(largestTile, max(minPadded, ceilPowerOfTwo(1+chosen.Len()/experts)))
	return plainGroups{Plain: p, ExpertTiles: TileByExpert(chosen, experts, size)}
}

type plainGroups struct {
	Plain
	ExpertTiles
}

// A plainTile is one row of [ExpertTiles.Table].
type plainTile struct {
	plainGroups
	expert  *g.Node
	choices *g.Node // [Size]; those that only fill the tile up are past the last choice
}

func (p plainGroups) choiceCount() int { return p.Order.Len() }

// eachTile passes a matrix through update, once for each tile in use. The matrix starts as zeros.
func (p plainGroups) eachTile(shape g.Shape, update func(tile plainTile, matrix *g.Node) *g.Node) *g.Node {
	return g.For(p.Used, []*g.Node{g.Zeros(shape)}, func(i *g.Node, state []*g.Node) []*g.Node {
		entry := g.Rows(p.Table, i, 1)
		field := func(column int) *g.Node { return g.Reshape(g.Slice(entry, column, column+1)) }
		places := g.Add(field(1), g.Iota(p.Size))
		choices := g.Where(g.Less(places, field(2)), g.Take(p.Order, places), g.Int(p.choiceCount()))
		return []*g.Node{update(plainTile{plainGroups: p, expert: field(0), choices: choices}, state[0])}
	})[0]
}

// rowsOf returns the tile's rows of x, filled up with zeros.
func (t plainTile) rowsOf(x *g.Node) *g.Node {
	rows := g.Take(x, g.Div(t.choices, g.Int(t.choiceCount()/x.Dims[0])))
	isReal := g.Less(g.Reshape(t.choices, -1, 1), g.Int(t.choiceCount()))
	return g.Where(isReal, rows, g.Zeros(x.DType.Of()))
}

// partOf returns the tile's expert's part of stacked matrices, and the row at which it starts.
func (t plainTile) partOf(stacked *g.Node) (part, start *g.Node) {
	rows := stacked.Dims[0] / t.Bounds.Dims[0]
	start = g.Mul(t.expert, g.Int(rows))
	return g.Rows(stacked, start, rows), start
}

// Multiply implements [Groups].
func (p plainGroups) Multiply(product GroupedProduct) *g.Node {
	spec := "ti,oi->to"
	if product.Back {
		spec = "to,oi->ti"
	}
	shape := g.F32.Of(p.choiceCount(), product.Result.Dims[1])
	y := p.eachTile(shape, func(tile plainTile, y *g.Node) *g.Node {
		term := func(x, stacked *g.Node) *g.Node {
			weight, _ := tile.partOf(stacked)
			return p.matmul(spec, tile.rowsOf(x), weight)
		}
		sum := term(product.X, product.Weight)
		if product.LoRA != nil {
			sum = g.Add(sum, term(product.LowRank, product.LoRA))
		}
		return g.Put(y, tile.choices, g.Scale(sum, product.Scale))
	})
	return SumChoices(y, product.Result)
}

// WeightGrad implements [Groups].
func (p plainGroups) WeightGrad(gradY, x *g.Node) *g.Node {
	shape := g.F32.Of(p.Bounds.Dims[0]*gradY.Dims[1], x.Dims[1])
	return p.eachTile(shape, func(tile plainTile, grad *g.Node) *g.Node {
		sum, start := tile.partOf(grad)
		return g.SetRows(grad, start, g.Add(sum, p.matmul("to,ti->oi", tile.rowsOf(gradY), tile.rowsOf(x))))
	})
}
