package fused

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// publishedDeltaHeads have the sizes of Qwen's, but are few.
var publishedDeltaHeads = nn.DeltaHeads{Keys: 2, Values: 4, KeySize: 128, ValueSize: 128}

// A deltaTrial is the gated delta rule.
type deltaTrial struct {
	Heads  nn.DeltaHeads
	Groups [][]int // each has the length of a prompt, and then those of its completions
	// Stored has the runs start from stored states and leave their own, as in prefill. Otherwise there are gradients.
	Stored bool
	Rows   int // if not 0, the trial is a step of decoding with so many rows, and has no Groups
}

// runs gives each run a slot of its own. Every other prompt goes on from what its slot holds.
func (c deltaTrial) runs() (runs []nn.Run, tokens int) {
	for row := range c.Rows {
		// The rows start from zeros, from a prompt's slot and from their own, in turn.
		load := []int32{nn.None, int32(c.Rows), int32(row)}[row%3]
		runs = append(runs, nn.Run{Start: row, Length: 1, Parent: nn.None, Load: load, Store: int32(row)})
		tokens++
	}
	for group, lengths := range c.Groups {
		prompt := len(runs)
		for i, length := range lengths {
			run := nn.Run{Start: tokens, Length: length, Parent: prompt, Load: nn.None, Store: int32(len(runs))}
			if i == 0 {
				run.Parent = nn.None
			}
			if c.Stored && (i > 0 || group%2 == 0) {
				run.Load = int32(prompt)
			}
			runs = append(runs, run)
			tokens += length
		}
	}
	return runs, tokens
}

func (c deltaTrial) results(ops nn.Ops, in *inputs) g.Named {
	h := c.Heads
	runs, used := c.runs()
	tokens := ops.Pad(max(nn.PageSize, used+1))
	ints := func(values []int32, dims ...int) *g.Node { return in.add(in.device.Ints(values, dims...)) }
	r := nn.Recurrence{Links: ints(nn.Links(runs, tokens), tokens, nn.LinkSize)}
	r.Chunks = nn.NewChunkLayout(runs, tokens).View(ints)
	rule := nn.DeltaRule{
		Heads:     h,
		QKV:       in.normal(unit, tokens, h.Channels()),
		Decay:     in.normal(unit, tokens, h.Values),
		Strength:  in.normal(unit, tokens, h.Values),
		LogRate:   g.Sub(in.normal(unit, h.Values), g.Float(4)), // a state lasts for about a chunk
		DecayBias: in.normal(unit, h.Values),
	}
	if c.Stored || c.Rows > 0 {
		r.States = in.normal(unit/4, len(runs)+1, h.Values, h.KeySize, h.ValueSize)
	}
	apply := ops.DeltaRule
	if c.Rows > 0 {
		apply = ops.DeltaStep
	}
	y, states := apply(rule, r)
	y = firstRows(y, used)
	if states != nil {
		return g.Named{"the result": y, "the states": states}
	}

	trained := []*g.Node{rule.QKV, rule.Decay, rule.Strength}
	grads := g.Grad([]*g.Node{y}, []*g.Node{in.normal(unit, y.Dims...)}, trained)
	// A token has only one decay and one strength for each head, so those are compared a page of tokens at a time.
	inPages := func(grad *g.Node) *g.Node { return g.Reshape(grad, tokens/nn.PageSize, -1) }
	width := h.Keys * h.KeySize
	return g.Named{
		"the result":              y,
		"the queries' gradient":   inPages(g.Slice(grads[0], 0, width)),
		"the keys' gradient":      inPages(g.Slice(grads[0], width, 2*width)),
		"the values' gradient":    inPages(g.Slice(grads[0], 2*width, h.Channels())),
		"the decays' gradient":    inPages(grads[1]),
		"the strengths' gradient": inPages(grads[2]),
	}
}
