package nn

// This file defines the operations that carry a state of fixed size from each token to the next, in place of attention.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// RecurrentOps are the operations of the hybrid models' recurrent layers. They are part of [Ops].
//
// Each returns its output, and the new value of [Recurrence.States]. They have gradients only without States.
type RecurrentOps interface {
	// NewStates returns room for one layer's float32 states, [slots, ...]. A slot is always written before it is read.
	NewStates(dims ...int) *g.Node
	// NeedsChunks reports whether DeltaRule reads [Recurrence.Chunks].
	NeedsChunks() bool

	// Convolve applies a causal convolution to each channel of x [T, channels], which may be Rounded.
	// Its states are [slots, width - 1, channels]: a text's last inputs, with the latest first.
	Convolve(x *g.Node, conv Convolution, r Recurrence) (y, states *g.Node)
	// DeltaRule returns the outputs [T, value heads, value size] of the gated delta rule.
	// Its states are [slots, value heads, key size, value size].
	DeltaRule(rule DeltaRule, r Recurrence) (y, states *g.Node)
	// DeltaStep is DeltaRule for decoding, where each token is a run of its own and there are no Chunks.
	DeltaStep(rule DeltaRule, r Recurrence) (y, states *g.Node)
}

// A Recurrence says which token follows which, and holds the states that they start from.
type Recurrence struct {
	Links  *g.Node // [T, LinkSize], from [Links]
	Chunks ChunkView
	States *g.Node // nil in training and scoring, where every text starts from zeros
}

// Slots returns each token's Load and Store in decoding, each [T]. Padding has None.
func (r Recurrence) Slots() (loads, stores *g.Node) {
	return column(r.Links, linkLoad), column(r.Links, linkStore)
}

// A Convolution mixes each token's value with those of the few tokens before it, in each channel alone.
type Convolution struct {
	Weight *g.Node // [channels, width]; the last column multiplies the token's own value, as in PyTorch
	Bias   *g.Node // [channels], or nil
	SiLU   bool    // applies that activation to the result
}

// DeltaHeads is the shape of a gated delta rule. Each head of queries and keys serves Values / Keys heads of values.
type DeltaHeads struct {
	Keys, Values       int
	KeySize, ValueSize int
}

// Channels is the number of a token's queries, keys and values together.
func (h DeltaHeads) Channels() int { return 2*h.Keys*h.KeySize + h.Values*h.ValueSize }

// A DeltaRule holds the inputs of the gated delta rule (Yang, Kautz and Hatamizadeh, "Gated Delta Networks").
// Each head of values has a matrix S as its state, and each token does this:
//
//	S = α·S                     α = exp(-exp(LogRate) · softplus(Decay + DecayBias))
//	S = S + β·k·(v - Sᵀk)ᵀ      β = sigmoid(Strength), and k is scaled to length 1
//	y = Sᵀq                     q is scaled to length 1 / sqrt(KeySize)
type DeltaRule struct {
	Heads     DeltaHeads
	QKV       *g.Node // [T, Heads.Channels()]: all the queries, then the keys, then the values
	Decay     *g.Node // [T, value heads]
	Strength  *g.Node // [T, value heads]
	LogRate   *g.Node // [value heads]
	DecayBias *g.Node // [value heads]
}

// UnitEps is added to the squared length of a query or a key, before that is scaled.
const UnitEps = 1e-6

// None stands for a token, a run, a chunk or a slot that does not exist.
const None = -1

// A Run is some neighbouring tokens of a pass that follow each other in one text, such as a prompt or a completion.
type Run struct {
	Start, Length int
	// Parent is the earlier run of the same pass whose last token this one follows, or None.
	// All completions of a prompt have that prompt as their parent.
	Parent int
	// In sampling, the run starts from the state in slot Load, and leaves its own in slot Store.
	// Load is None at the start of a text, and is the parent's Store if there is a parent.
	Load, Store int32
}

// The columns of a token's row in [Links]. A padding token has a length of 0, and None in the other columns.
const (
	linkPrevious = iota // the token before it in its text, if that is in the same pass
	linkLength          // the length of its run, at a run's first token, and otherwise 0
	linkLoad            // its run's Load, at a run's first token
	linkStore           // its run's Store, at a run's last token
	LinkSize
)

// Links describes runs in the form that a device reads, as a matrix [tokens, LinkSize].
func Links(runs []Run, tokens int) []int32 {
	links := make([]int32, 0, tokens*LinkSize)
	for range tokens {
		links = append(links, None, 0, None, None)
	}
	linkOf := func(token int) []int32 { return links[token*LinkSize:] }
	for _, run := range runs {
		first := linkOf(run.Start)
		first[linkLength] = int32(run.Length)
		first[linkLoad] = run.Load
		if run.Parent != None {
			first[linkPrevious] = int32(runs[run.Parent].last())
		}
		for token := run.Start + 1; token <= run.last(); token++ {
			linkOf(token)[linkPrevious] = int32(token - 1)
		}
		linkOf(run.last())[linkStore] = run.Store
	}
	return links
}

func (r Run) last() int { return r.Start + r.Length - 1 }

// NewStates implements [RecurrentOps].
func (Plain) NewStates(dims ...int) *g.Node { return g.Zeros(g.F32.Of(dims...)) }

// column returns one column of a matrix, as a vector.
func column(matrix *g.Node, index int) *g.Node { return asVector(g.Slice(matrix, index, index+1)) }

// takeOr returns table[rows], with otherwise in place of the rows that are None.
func takeOr(table, rows, otherwise *g.Node) *g.Node {
	taken := g.Take(table, rows)
	dims := append([]int{}, rows.Dims...)
	for len(dims) < len(taken.Dims) {
		dims = append(dims, 1)
	}
	return g.Where(g.Reshape(g.Equal(rows, g.Int(None)), dims...), otherwise, taken)
}

// takeOrZeros returns table[rows], with zeros in place of the rows that are None.
func takeOrZeros(table, rows *g.Node) *g.Node { return takeOr(table, rows, g.Zeros(table.DType.Of())) }
