package adapter

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/random"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// PEFT's names for prompt tuning.
const (
	softPrefixesType = "PROMPT_TUNING"
	softVectors      = "prompt_embeddings"
)

// maxSoftTokens bounds the vectors in all of an adapter's prefixes.
const maxSoftTokens = 1 << 16

// SoftPrefixes is prompt tuning with a pool of Count prefixes, each of Length trained vectors.
// To the rest of the engine the vectors are tokens, with the ids that follow the vocabulary.
// The zero value is an empty pool, which leaves prompts as they are.
type SoftPrefixes struct {
	Count  int `json:"num_prefixes"`
	Length int `json:"num_virtual_tokens"`
}

// PrefixesOf returns the adapter if it is a SoftPrefixes. For nil or any other adapter it returns an empty pool.
func PrefixesOf(adapter Adapter) SoftPrefixes {
	pool, _ := adapter.(SoftPrefixes)
	return pool
}

// CheckTakesPrefixes returns an error if the model cannot read a vector in place of a token.
func CheckTakesPrefixes(config *model.Config) error {
	if config.Embedding.NeedsIDs() {
		return errors.New("soft prefixes are not supported for a model with an embedding for each layer")
	}
	return nil
}

// NewSoftPrefixes returns a pool whose vectors are the embeddings of random tokens of the model in files.
func NewSoftPrefixes(pool SoftPrefixes, files *model.Files, seed int64) Stored {
	config := files.Config
	table := files.Tensors[config.Embedding.Name+model.WeightSuffix]
	rowBytes := len(table.Data) / config.VocabSize
	stream := random.New("soft prefixes", seed)
	var values []float32
	for range pool.Count * pool.Length {
		id := int(stream.Below(int64(config.VocabSize)))
		data := table.Data[id*rowBytes:][:rowBytes]
		row := safetensors.Tensor{DType: table.DType, Dims: []int{config.HiddenSize}, Data: data}
		for _, value := range row.Floats() {
			values = append(values, value*float32(cmp.Or(config.Embedding.Scale, 1)))
		}
	}
	vectors := safetensors.FromFloats(values, pool.Count*pool.Length, config.HiddenSize)
	return Stored{Adapter: pool, Tensors: map[string]safetensors.Tensor{softVectors: vectors}}
}

// Before returns the prompt with the token ids of the numbered prefix in front of it.
func (p SoftPrefixes) Before(config *model.Config, prefix int32, prompt []int32) []int32 {
	if p.Count == 0 {
		return prompt
	}
	ids := make([]int32, p.Length, p.Length+len(prompt))
	for i := range ids {
		ids[i] = int32(config.VocabSize + int(prefix)*p.Length + i)
	}
	return append(ids, prompt...)
}

// Check returns an error unless the pool has a prefix with this number.
func (p SoftPrefixes) Check(prefix int32) error {
	if p.Count == 0 {
		return errors.New("the row has a soft_prefix, and the model has none; rlpipe prefixes makes a model that has")
	}
	if prefix < 0 || int(prefix) >= p.Count {
		return fmt.Errorf("soft_prefix is %d, and the model has those from 0 to %d", prefix, p.Count-1)
	}
	return nil
}

func (p SoftPrefixes) String() string { return fmt.Sprintf("%d soft prefixes", p.Count) }

// Shapes implements [model.Adapter].
func (p SoftPrefixes) Shapes(config *model.Config) map[string][]int {
	return map[string][]int{softVectors: {p.Count * p.Length, config.HiddenSize}}
}

// AdaptLinear implements [model.Adapter].
func (SoftPrefixes) AdaptLinear(_ model.Scope, _ string, linear nn.Linear) nn.Linear { return linear }

// Embed implements [model.Adapter].
func (SoftPrefixes) Embed(s model.Scope, tokens *g.Node, lookup func(*g.Node) *g.Node) *g.Node {
	isSoft := g.LessEqual(g.Int(s.VocabSize()), tokens)
	softIDs := g.Where(isSoft, g.Sub(tokens, g.Int(s.VocabSize())), g.Int(0))
	soft := nn.Plain{MatmulType: s.MatmulType}.Embed(s.Weight(softVectors), softIDs)
	words := lookup(g.Where(isSoft, g.Int(0), tokens))
	return g.Where(g.Reshape(isSoft, -1, 1), soft, words)
}

func (p SoftPrefixes) peftConfig(config *model.Config) map[string]any {
	settings := map[string]any{
		"peft_type":                  softPrefixesType,
		"num_virtual_tokens":         p.Length,
		"token_dim":                  config.HiddenSize,
		"num_transformer_submodules": 1,
	}
	if p.Count > 1 {
		settings["num_prefixes"] = p.Count
	}
	return settings
}

// inFile stores a single prefix in the shape that PEFT expects.
// Several prefixes get an extra axis, which PEFT cannot read.
func (p SoftPrefixes) inFile(config *model.Config) map[string]fileTensor {
	dims := []int{p.Count, p.Length, config.HiddenSize}
	if p.Count == 1 {
		dims = dims[1:]
	}
	return map[string]fileTensor{softVectors: {key: softVectors, dims: dims}}
}

func readSoftPrefixes(configPath string, _ []string, config *model.Config) (Adapter, error) {
	if err := CheckTakesPrefixes(config); err != nil {
		return nil, err
	}
	pool := SoftPrefixes{Count: 1}
	if err := jsonfile.Read(configPath, &pool); err != nil {
		return nil, err
	}
	if min(pool.Count, pool.Length) < 1 || pool.Count > maxSoftTokens/pool.Length {
		return nil, fmt.Errorf("%s: %d prefixes of %d tokens; there must be from 1 to %d tokens in all",
			configPath, pool.Count, pool.Length, maxSoftTokens)
	}
	return pool, nil
}
