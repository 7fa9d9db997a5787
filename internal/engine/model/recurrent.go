package model

// This file has what the recurrent token mixers share: their states, their inputs, and the short convolution.

import (
	"fmt"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A recurrentMixer is a [TokenMixer] that keeps a state of fixed size for each text, and no KV cache.
type recurrentMixer interface {
	// stateDims declares the states of one text, by their names in the layer's cache.
	stateDims() map[string][]int
}

// withoutAttention gives a recurrent mixer the declarations that concern attention.
type withoutAttention struct{}

// Heads implements [TokenMixer].
func (withoutAttention) Heads() nn.Heads { return nn.Heads{} }

// EmptyCache implements [TokenMixer].
func (withoutAttention) EmptyCache(nn.Ops, int) g.Named { return nil }

// EmptyStates declares a layer's recurrent states while sampling, with a slot for each of a number of texts.
// They are part of the layer's cache. A layer with attention has none.
func (c *Config) EmptyStates(layer int, ops nn.Ops, slots int) g.Named {
	states := g.Named{}
	block, _ := c.Layers[layer].(Block)
	if mixer, isRecurrent := block.Mixer.(recurrentMixer); isRecurrent {
		for name, dims := range mixer.stateDims() {
			states[name] = ops.NewStates(slices.Concat([]int{slots}, dims)...)
		}
	}
	return states
}

// StateBytes is the size of one text's recurrent states in all layers. It is 0 unless the model is a hybrid.
func (c *Config) StateBytes() int {
	bytes := 0
	for layer := range c.Layers {
		for _, state := range c.EmptyStates(layer, nn.Plain{}, 1) {
			bytes += state.Bytes()
		}
	}
	return bytes
}

// PadsRuns reports whether a pass pads each prompt and each completion to a multiple of [nn.ChunkSize] tokens.
func (m *Model) PadsRuns() bool { return m.Ops.NeedsChunks() && m.hasDeltaRule() }

func (c *Config) hasDeltaRule() bool {
	readsChunks := func(layer Layer) bool { return slices.Contains(layer.Inputs(), TokenInput(chunksInput{})) }
	return slices.ContainsFunc(c.Layers, readsChunks)
}

// StateSlots says where a token finds the recurrent states that precede it, and where it leaves its own.
// Within one pass, states go from token to token without being stored.
type StateSlots struct{ Load, Store int32 }

// runs cuts the tokens into runs, and finds each run's parent. The contexts say which token follows which.
func (t *Tokens) runs(layout Layout) []nn.Run {
	var runs []nn.Run
	// A span from the start of a sequence stands for the token at its end.
	endingWith := map[nn.Span]int{}
	for i := 0; i < t.Len(); {
		first := t.contexts[i]
		if first.Own.Sequence == nil { // padding
			i++
			continue
		}
		run := nn.Run{Start: i, Length: 1, Parent: nn.None, Load: nn.None, Store: nn.None}
		last := first.Own
		for i++; layout.Consecutive && i < t.Len() && follows(t.contexts[i].Own, last); i++ {
			last = t.contexts[i].Own
			run.Length++
		}
		parent, hasParent := endingWith[first.Shared]
		if hasParent && first.Own.To == first.Own.From+1 {
			run.Parent = parent
		}
		if t.states != nil {
			run.Load = t.states[run.Start].Load
			run.Store = t.states[i-1].Store
		}
		endingWith[last] = len(runs)
		runs = append(runs, run)
	}
	return runs
}

// follows reports whether next has the keys of span, and one more.
func follows(next, span nn.Span) bool {
	span.To++
	return next == span
}

const linksName = "links"

// linksInput is the [TokenInput] for [nn.Recurrence.Links].
type linksInput struct{}

func (linksInput) upload(m *Model, tokens *Tokens, in Input) {
	in.Values[linksName] = m.Device.Ints(nn.Links(tokens.runs(in.layout), in.Size), in.Size, nn.LinkSize)
}

// chunksInput is the [TokenInput] for [nn.Recurrence.Chunks].
type chunksInput struct{}

// chunkTableNames returns a function that names the tables of a layout, one after another.
func chunkTableNames() func() string {
	count := 0
	return func() string {
		count++
		return fmt.Sprint("chunk table ", count)
	}
}

func (chunksInput) upload(m *Model, tokens *Tokens, in Input) {
	if !in.layout.Consecutive || !m.Ops.NeedsChunks() {
		return
	}
	nextName := chunkTableNames()
	nn.NewChunkLayout(tokens.runs(in.layout), in.Size).View(func(values []int32, dims ...int) *g.Node {
		in.Values[nextName()] = m.Device.Ints(values, dims...)
		return nil
	})
}

func (chunksInput) view(s Scope) nn.ChunkView {
	if !s.Ops.NeedsChunks() {
		return nn.ChunkView{}
	}
	nextName := chunkTableNames()
	return nn.ChunkLayout{}.View(func([]int32, ...int) *g.Node { return s.Input(nextName()) })
}

// recur applies a recurrent operation. In sampling, it gives it the named states and keeps their new values.
func recur(s Scope, states string, operation func(nn.Recurrence) (y, states *g.Node)) *g.Node {
	y, next := operation(nn.Recurrence{Links: s.Input(linksName), States: s.Cache[states]})
	if s.Cache != nil {
		s.Cache[states] = next
	}
	return y
}

// recentInputs names a Convolution's states.
const recentInputs = "recent inputs"

// Convolution mixes each token with the Width - 1 before it, in each channel alone.
type Convolution struct {
	Name            string
	Channels, Width int
	Bias            bool
	SiLU            bool // applies that activation to the result
}

// checkWidth refuses a width that is out of range. Key is its name in config.json.
func (c Convolution) checkWidth(key string) error {
	const widest = 16
	if c.Width < 2 || c.Width > widest {
		return fmt.Errorf("%s is not between 2 and %d", key, widest)
	}
	return nil
}

// Weights declares the weight, in the shape of PyTorch's Conv1d, and the bias.
func (c Convolution) Weights() []Weight {
	weights := []Weight{{Name: c.Name + WeightSuffix, Dims: []int{c.Channels, 1, c.Width}}}
	if c.Bias {
		weights = append(weights, Weight{Name: c.Name + biasSuffix, Dims: []int{c.Channels}})
	}
	return weights
}

func (c Convolution) stateDims() map[string][]int {
	return map[string][]int{recentInputs: {c.Width - 1, c.Channels}}
}

// Forward convolves x [T, Channels].
func (c Convolution) Forward(s Scope, x *g.Node) *g.Node {
	conv := nn.Convolution{Weight: g.Reshape(s.Weight(c.Name+WeightSuffix), c.Channels, c.Width), SiLU: c.SiLU}
	if c.Bias {
		conv.Bias = s.Weight(c.Name + biasSuffix)
	}
	return recur(s, recentInputs, func(r nn.Recurrence) (y, states *g.Node) { return s.Ops.Convolve(x, conv, r) })
}
