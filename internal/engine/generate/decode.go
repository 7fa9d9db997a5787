package generate

import (
	"errors"
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// uniformInput holds the random number of each draw.
const uniformInput = "uniform"

// The results of the decoding program, in the order of [nn.Ops.Draw]. Each has an entry for each row at each step.
const (
	tokensOutput   = "next"
	logProbsOutput = "logprobs"
	entropyOutput  = "entropy"
	marginsOutput  = "margins"
)

// decode samples the next TokensPerCall tokens of each row, or fewer if the row's turn ends first.
func (s *Sampler) decode(rows []*row) error {
	m := s.Model
	batchSize := m.Ops.Pad(len(rows))
	in := s.decodeInput(rows, batchSize)
	defer in.Free()

	type decodeKey struct {
		shapes           string
		pages, batchSize int
		sampling         nn.Sampling
	}
	build := func() g.Program { return s.decodeProgram(in, batchSize) }
	out, err := m.Run(decodeKey{in.Shapes(), s.pages, batchSize, s.Sampling}, build, m.Weights, s.cache, in.Values)
	if err != nil {
		return err
	}
	defer out.Free()
	draws, err := s.readDraws(out)
	if err != nil {
		return err
	}
	for i, r := range rows {
		for step := 0; step < s.TokensPerCall && r.Finish == ""; step++ {
			if err := s.record(r, draws[step*batchSize+i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// decodeInput uploads TokensPerCall batches, one after another: one batch for each decoding step of the call.
// Positions, slots and random numbers are known in advance.
// Token ids are known only for the first step, and each later step reads the tokens that the device has just sampled.
func (s *Sampler) decodeInput(rows []*row, batchSize int) model.Input {
	size := s.TokensPerCall * batchSize
	slots := slices.Repeat([]int32{noSlot}, size)
	uniforms := make([]float32, size)
	var tokens model.Tokens
	for step := range s.TokensPerCall {
		for i := range batchSize {
			if i >= len(rows) || len(rows[i].Tokens)+step >= rows[i].turnEnd {
				tokens.Add(0, 0, nn.Context{}) // padding
				continue
			}
			r := rows[i]
			index := len(r.Tokens) + step
			tokens.Add(r.tokenAt(len(r.Tokens)), r.positionAt(index), r.contextAt(index))
			slots[step*batchSize+i] = r.own.Slot(index)
			uniforms[step*batchSize+i] = r.uniformAt(index)
		}
	}
	in := s.Model.Upload(&tokens, model.Layout{Size: size, Pages: s.pages})
	in.Values[model.SlotsInput] = s.Model.Device.Ints(slots)
	in.Values[uniformInput] = s.Model.Device.Floats(uniforms)
	return in
}

func (s *Sampler) readDraws(out xla.Values) ([]draw, error) {
	tokens, tokensErr := out[tokensOutput].Ints()
	logProbs, logProbsErr := out[logProbsOutput].Floats()
	entropy, entropyErr := out[entropyOutput].Floats()
	margins := make([]float32, len(tokens))
	var marginsErr error
	if s.Margins {
		margins, marginsErr = out[marginsOutput].Floats()
	}
	if err := errors.Join(tokensErr, logProbsErr, entropyErr, marginsErr); err != nil {
		return nil, err
	}
	draws := make([]draw, len(tokens))
	for i := range draws {
		draws[i] = draw{token: tokens[i], logProb: logProbs[i], entropy: entropy[i], margin: margins[i]}
	}
	return draws, nil
}

// decodeProgram loops over the steps of one call, and updates the cache in place.
func (s *Sampler) decodeProgram(in model.Input, batchSize int) g.Program {
	const inputTokens = "fed" // the tokens that the next step reads
	m := s.Model
	results := []string{tokensOutput, logProbsOutput, entropyOutput}
	if s.Margins {
		results = append(results, marginsOutput)
	}
	ids := in.Param(model.TokensInput)
	state := g.Named{inputTokens: g.Rows(ids, g.Int(0), batchSize), tokensOutput: ids}
	for _, name := range results[1:] {
		state[name] = g.Zeros(g.F32.Of(in.Size))
	}
	for name := range s.cache {
		state[name] = s.cache.Param(name)
	}

	graph := m.NewGraph(in)
	repeat(s.TokensPerCall, state, func(step *g.Node, state g.Named) {
		start := g.Mul(step, g.Int(batchSize))
		graph.Input = batchOfInputs(in, start, batchSize)
		x := graph.Embed(state[inputTokens])
		for layer := range m.Layers {
			x = s.cachedLayer(graph, layer, x, state)
		}
		normed, head := graph.Head(model.LanguageHead, x)
		drawn := m.Ops.Draw(normed, head, graph.Input(uniformInput), s.Sampling)
		state[inputTokens] = drawn[0]
		for i, name := range results {
			state[name] = g.SetRows(state[name], start, drawn[i])
		}
	})
	delete(state, inputTokens)
	return g.Build(state, nil)
}

// batchOfInputs returns a replacement for [model.Graph.Input] that gives only one step's rows of each input.
func batchOfInputs(in model.Input, start *g.Node, batchSize int) func(name string) *g.Node {
	sliced := g.Named{}
	return func(name string) *g.Node {
		if sliced[name] == nil {
			all := in.Param(name)
			sliced[name] = g.Rows(all, start, min(batchSize, all.Dims[0]))
		}
		return sliced[name]
	}
}

// cachedLayer applies a layer to x. It reads and replaces the entries of state that hold that layer's KV cache.
func (s *Sampler) cachedLayer(graph *model.Graph, layer int, x *g.Node, state g.Named) *g.Node {
	prefix := s.Model.LayerPrefix(layer)
	cache := g.Named{}
	for name := range s.cacheShapes[layer] {
		cache[name] = state[prefix+name]
	}
	x = graph.Layer(layer, x, cache)
	for name, updated := range cache {
		state[prefix+name] = updated
	}
	return x
}

// repeat adds a loop to the graph, in which body replaces entries of state. A single step needs no loop.
func repeat(steps int, state g.Named, body func(step *g.Node, state g.Named)) {
	if steps == 1 {
		body(g.Int(0), state)
		return
	}
	names := slices.Sorted(maps.Keys(state))
	flatten := func() []*g.Node {
		values := make([]*g.Node, len(names))
		for i, name := range names {
			values[i] = state[name]
		}
		return values
	}
	restore := func(values []*g.Node) {
		for i, name := range names {
			state[name] = values[i]
		}
	}
	restore(g.For(g.Int(steps), flatten(), func(step *g.Node, values []*g.Node) []*g.Node {
		restore(values)
		body(step, state)
		return flatten()
	}))
}
