package model

import (
	"fmt"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// The names of an attention module's state in the cache.
const (
	cachedKeys   = "keys"
	cachedValues = "values"
)

// Attention is causal grouped-query attention with rotary position embeddings.
type Attention struct {
	Q, K, V, O Linear
	// FusedQKV, if not empty, names one module that holds the rows of Q, K and V.
	FusedQKV string
	// QNorm and KNorm are both nil, or both set. A norm whose Size is HeadDim applies to each head, as in Qwen3.
	// A norm whose Size is the projection's Out applies to the whole projection, as in OLMo 2.
	QNorm, KNorm *RMSNorm
	HeadDim      int
	Rope         *Rope // nil in a layer without position embeddings
	Window       Window

	Scale, Cap float64 // see [nn.Softmax]
	Sinks      string  // if not empty, the name of the weight [H] that holds [nn.Softmax]'s sinks
	// Gated says that Q gives each head its query and then a gate of the same size, so Q.Out is twice O.In.
	// The head's result is multiplied by the sigmoid of its gate.
	Gated bool

	// These are for Gemma 4.
	NormalizesValues     bool           // each head of the values gets an RMSNorm without a scale, with KNorm's Eps
	ValuesFromKeys       bool           // there is no V, and the values are K's result before its norm
	KeysFromEarlierLayer bool           // there is no K, V or KNorm, and the keys and values are those in shared
	shared               *keysAndValues // if the module has its own keys and values, Forward puts them here; it may be nil
}

// keysAndValues are those of some tokens, as attention reads them.
type keysAndValues struct{ keys, values *g.Node }

func (a Attention) projections() sameInput {
	switch {
	case a.KeysFromEarlierLayer:
		return sameInput{parts: []Linear{a.Q}}
	case a.ValuesFromKeys:
		return sameInput{parts: []Linear{a.Q, a.K}}
	}
	return sameInput{parts: []Linear{a.Q, a.K, a.V}, fusedAs: a.FusedQKV}
}

func (a *Attention) setBiases(bias bool) {
	a.Q.Bias = bias
	a.K.Bias = bias
	a.V.Bias = bias
	a.O.Bias = bias
}

// Weights declares the weights of the projections and the norms.
func (a Attention) Weights() []Weight {
	weights := slices.Concat(a.projections().weights(), a.O.Weights())
	if a.QNorm != nil {
		weights = append(weights, a.QNorm.Weights()...)
	}
	if a.KNorm != nil && !a.KeysFromEarlierLayer {
		weights = append(weights, a.KNorm.Weights()...)
	}
	if a.Sinks != "" {
		weights = append(weights, Weight{Name: a.Sinks, Dims: []int{a.Heads().Queries}})
	}
	return weights
}

// Inputs declares what the host computes for each token: its RoPE angles, and the keys that it may attend to.
func (a Attention) Inputs() []TokenInput {
	if a.Rope == nil {
		return []TokenInput{a.Window}
	}
	return []TokenInput{a.Rope, a.Window}
}

// Heads returns the numbers and the size of the heads.
func (a Attention) Heads() nn.Heads {
	return nn.Heads{
		Queries:  a.O.In / a.HeadDim,
		Keys:     a.K.Out / a.HeadDim,
		Size:     a.HeadDim,
		Cap:      a.Cap,
		HasSinks: a.Sinks != "",
	}
}

// EmptyCache declares a KV cache with the given number of pages.
func (a Attention) EmptyCache(ops nn.Ops, pages int) g.Named {
	kvHeads := a.Heads().Keys
	return g.Named{
		cachedKeys:   ops.NewCache(pages, kvHeads, a.HeadDim),
		cachedValues: ops.NewCache(pages, kvHeads, a.HeadDim),
	}
}

// ActivationBytes is what one token saves for the backward pass: the residual stream, q, k, v and the input of O.
func (a Attention) ActivationBytes(matmulType g.DType) int {
	return g.F32.Size()*(a.Q.In+a.Q.Out+a.K.Out+a.V.Out) + matmulType.Size()*a.O.In
}

// Forward returns residual + attention(x), for x [T, Hidden]. The residual may be nil, and then nothing is added.
// If the scope has a KV cache, Forward also stores the tokens' keys and values there.
func (a Attention) Forward(s Scope, x, residual *g.Node) *g.Node {
	tokens := x.Dims[0]
	const rounded = false
	projected := a.projections().project(s, x, rounded)
	queries, gates := a.separateGates(projected[0])
	q := a.splitHeads(s, queries, a.QNorm)
	k, v := a.keysAndValues(s, tokens, projected[1:])
	if a.Rope != nil {
		q = a.Rope.Rotate(s, q)
		if !a.KeysFromEarlierLayer {
			k = a.Rope.Rotate(s, k)
		}
	}
	if a.shared != nil {
		*a.shared = keysAndValues{keys: k, values: v}
	}
	attended := a.attend(s, q, k, v)
	if a.Gated {
		attended = g.Mul(g.Convert(attended, g.F32), g.Sigmoid(gates))
	}
	return a.O.ForwardOnto(s, g.Reshape(attended, tokens, -1), residual)
}

// keysAndValues returns both as [T, Hkv, HeadDim], given the results of those of K and V that the module has.
func (a Attention) keysAndValues(s Scope, tokens int, projected []*g.Node) (k, v *g.Node) {
	if a.KeysFromEarlierLayer {
		return g.Reshape(a.shared.keys, tokens, -1, a.HeadDim), g.Reshape(a.shared.values, tokens, -1, a.HeadDim)
	}
	k = a.splitHeads(s, projected[0], a.KNorm)
	v = g.Reshape(projected[len(projected)-1], tokens, -1, a.HeadDim)
	if a.NormalizesValues {
		v = s.Ops.Norm(v, nn.Norm{Scale: g.Broadcast(g.Float(1), a.HeadDim), Eps: a.KNorm.Eps})
	}
	return k, v
}

// separateGates returns the queries in Q's result, and their gates [T, H, HeadDim] if the attention is Gated.
func (a Attention) separateGates(projection *g.Node) (queries, gates *g.Node) {
	if !a.Gated {
		return projection, nil
	}
	heads := g.Reshape(projection, projection.Dims[0], -1, 2*a.HeadDim)
	return g.Slice(heads, 0, a.HeadDim), g.Slice(heads, a.HeadDim, 2*a.HeadDim)
}

// splitHeads reshapes a projection to [T, heads, HeadDim]. If norm is not nil, it first normalises
// each run of norm.Size values, which is one head or the whole projection.
func (a Attention) splitHeads(s Scope, projection *g.Node, norm *RMSNorm) *g.Node {
	tokens := projection.Dims[0]
	if norm != nil {
		projection = norm.Forward(s, g.Reshape(projection, tokens, -1, norm.Size))
	}
	return g.Reshape(projection, tokens, -1, a.HeadDim)
}

func (a Attention) attend(s Scope, q, k, v *g.Node) *g.Node {
	view := a.Window.view(s)
	view.Softmax = nn.Softmax{Scale: a.Scale, Cap: a.Cap}
	if a.Sinks != "" {
		view.Softmax.Sinks = s.Weight(a.Sinks)
	}
	if s.Cache == nil {
		return s.Ops.Attend(q, k, v, view)
	}
	before := nn.KVCache{Keys: s.Cache[cachedKeys], Values: s.Cache[cachedValues]}
	attended, after := s.Ops.AttendCached(q, k, v, s.Input(SlotsInput), before, view)
	s.Cache[cachedKeys] = after.Keys
	s.Cache[cachedValues] = after.Values
	return attended
}

// A Window is how many tokens an attention module looks back over, the current token included. 0 means no limit.
type Window int

// newWindow converts sliding_window of config.json. A null there means no limit.
func newWindow(size *int) (Window, error) {
	if size == nil {
		return 0, nil
	}
	if *size < 0 {
		return 0, fmt.Errorf("sliding_window is %d", *size)
	}
	return Window(*size), nil
}

func (w Window) pagesInput() string  { return fmt.Sprint("pages ", int(w)) }
func (w Window) rangesInput() string { return fmt.Sprint("ranges ", int(w)) }

// upload implements [TokenInput].
func (w Window) upload(m *Model, tokens *Tokens, in Input) {
	contexts := make([]nn.Context, len(tokens.contexts))
	for i, context := range tokens.contexts {
		contexts[i] = context.Window(int(w))
	}
	layout := m.Ops.AttentionLayout(contexts, in.Size, in.layout.Pages, in.layout.Consecutive)
	in.Values[w.pagesInput()] = m.Device.Ints(layout.Pages, layout.Blocks, len(layout.Pages)/layout.Blocks)
	in.Values[w.rangesInput()] = m.Device.Ints(layout.Ranges, in.Size, 4)
}

func (w Window) view(s Scope) nn.View {
	return nn.View{Pages: s.Input(w.pagesInput()), Ranges: s.Input(w.rangesInput())}
}
