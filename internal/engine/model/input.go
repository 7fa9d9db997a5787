package model

import (
	"encoding/binary"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// The names of inputs in a program. Each has a row for each token.
const (
	// TokensInput is the token ids.
	TokensInput = "tokens"
	// SlotsInput is each token's position in the KV cache. The sampler supplies it.
	SlotsInput = "slots"

	embeddingsInput   = "embeddings"
	hasEmbeddingInput = "has embedding"
)

// Tokens is what one pass through the model reads: the tokens of many texts, side by side.
type Tokens struct {
	ids        []int32
	positions  []int
	contexts   []nn.Context
	embeddings map[int][]float32 // the vectors from AddEmbedding, by token index
	states     []StateSlots      // nil except in sampling
}

// Len is the number of tokens so far.
func (t *Tokens) Len() int { return len(t.ids) }

// Add appends a token, with its position in its own text and the keys that it attends to.
func (t *Tokens) Add(id int32, position int, context nn.Context) {
	t.ids = append(t.ids, id)
	t.positions = append(t.positions, position)
	t.contexts = append(t.contexts, context)
}

// AddCached is Add for sampling, where a hybrid model's recurrent states are kept from one pass to the next.
// If one token of a pass is added with it, all must be.
func (t *Tokens) AddCached(id int32, position int, context nn.Context, states StateSlots) {
	t.Add(id, position, context)
	t.states = append(t.states, states)
}

// AddEmbedding is Add for a vector [Hidden] that takes the place of a token's embedding.
func (t *Tokens) AddEmbedding(vector []float32, position int, context nn.Context) {
	if t.embeddings == nil {
		t.embeddings = map[int][]float32{}
	}
	t.embeddings[t.Len()] = vector
	t.Add(0, position, context)
}

// A TokenInput is a per-token input of a module, which the host computes.
// If several layers declare equal inputs, the input is uploaded once.
type TokenInput interface {
	upload(m *Model, tokens *Tokens, in Input)
}

// A Layout describes the size and the arrangement of the tokens in one pass.
type Layout struct {
	Size  int // T: the number of tokens, with padding
	Pages int // how many pages of keys there are to attend to
	// Consecutive says that neighbouring tokens mostly belong to the same text, as in a prompt.
	// It is false in decoding.
	Consecutive bool
}

// Input is [Tokens] on the device. The caller of [Model.Upload] must free it.
type Input struct {
	xla.Values
	Size int // T

	layout Layout
}

// Upload pads tokens, and copies them to the device with all the inputs that the layers have declared.
func (m *Model) Upload(tokens *Tokens, layout Layout) Input {
	in := Input{Values: xla.Values{}, Size: layout.Size, layout: layout}
	in.Values[TokensInput] = m.Device.Ints(Padded(tokens.ids, in.Size, 0))
	if tokens.embeddings != nil {
		m.uploadEmbeddings(tokens, in)
	}
	for _, input := range m.Embedding.Inputs() {
		input.upload(m, tokens, in)
	}
	uploaded := map[TokenInput]bool{}
	for _, layer := range m.Layers {
		for _, input := range layer.Inputs() {
			if !uploaded[input] {
				input.upload(m, tokens, in)
				uploaded[input] = true
			}
		}
	}
	return in
}

func (m *Model) uploadEmbeddings(tokens *Tokens, in Input) {
	vectors := make([]float32, in.Size*m.HiddenSize)
	hasVector := make([]int32, in.Size)
	for i, vector := range tokens.embeddings {
		copy(vectors[i*m.HiddenSize:][:m.HiddenSize], vector)
		hasVector[i] = 1
	}
	in.Values[embeddingsInput] = m.Device.Floats(vectors, in.Size, m.HiddenSize)
	in.Values[hasEmbeddingInput] = m.Device.Ints(hasVector)
}

// ShapesOutsideLayers is the cache key of the programs for the embedding and the heads.
// Unlike Shapes, it leaves out the attention inputs, so those programs are compiled less often.
func (in Input) ShapesOutsideLayers() string {
	return fmt.Sprint(in.Size, in.Values[embeddingsInput] != nil)
}

// Padded returns a copy of values, filled up to size.
func Padded[T any](values []T, size int, fill T) []T {
	padded := make([]T, size)
	for i := copy(padded, values); i < size; i++ {
		padded[i] = fill
	}
	return padded
}

// Key returns a map key that is equal for equal tokens.
func Key(tokens []int32) string {
	key, _ := binary.Append(nil, binary.LittleEndian, tokens) // cannot fail for integers
	return string(key)
}
