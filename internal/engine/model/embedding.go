package model

import (
	"encoding/json"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// noPadding is the PadID of a model without a padding token.
const noPadding = -1

// A paddingID is the value of pad_token_id. A null there means noPadding, whatever the family's default is.
type paddingID int

// UnmarshalJSON implements [json.Unmarshaler].
func (id *paddingID) UnmarshalJSON(data []byte) error {
	*id = noPadding
	return json.Unmarshal(data, (*int)(id))
}

// Embedding is the table of token vectors.
type Embedding struct {
	Name            string
	VocabSize, Size int
	PadID           int
	Scale           float64        // multiplies the table's vectors; 0 means 1
	Then            EmbeddingStage // nil if the first layer reads the vectors as they are
}

// An EmbeddingStage comes between the tokens' vectors, among which may be soft prefixes, and the first layer.
// Its declarations mean what those of a [Layer] mean.
type EmbeddingStage interface {
	Weights() []Weight
	Inputs() []TokenInput
	// NeedsIDs reports whether Forward reads the token ids. Then no vector can take the place of a token.
	NeedsIDs() bool
	// Forward takes token ids [T] and their vectors [T, Hidden] to the first layer's input.
	Forward(s Scope, tokens, vectors *g.Node) *g.Node
}

// NeedsIDs reports whether the model reads more of a token than its vector, and so cannot have soft prefixes.
func (e Embedding) NeedsIDs() bool { return e.Then != nil && e.Then.NeedsIDs() }

// Inputs declares the per-token inputs of Then.
func (e Embedding) Inputs() []TokenInput {
	if e.Then == nil {
		return nil
	}
	return e.Then.Inputs()
}

// Weights declares the table, and the weights of Then.
func (e Embedding) Weights() []Weight {
	weights := []Weight{{Name: e.Name + WeightSuffix, Dims: []int{e.VocabSize, e.Size}}}
	if e.Then == nil {
		return weights
	}
	return append(weights, e.Then.Weights()...)
}

// Forward takes token ids [T] to vectors [T, Size]. It does not apply Then.
func (e Embedding) Forward(s Scope, tokens *g.Node) *g.Node {
	vectors := []*g.Node{s.Ops.Embed(s.Weight(e.Name+WeightSuffix), tokens)}
	// As in transformers, the padding token's vector is not trained, even where that token is real text.
	skipPadding := func(grads []*g.Node, _ []bool) []*g.Node {
		isPadding := g.Equal(g.Reshape(tokens, -1, 1), g.Int(e.PadID))
		return []*g.Node{g.Where(isPadding, g.Float(0), grads[0])}
	}
	y := g.CustomGrad(vectors, vectors, skipPadding)[0]
	if e.Scale == 0 {
		return y
	}
	return g.Scale(y, e.Scale)
}
