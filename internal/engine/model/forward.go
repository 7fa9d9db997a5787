package model

import (
	"fmt"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Weights have their names from Hugging Face.
const (
	embeddingName = "model.embed_tokens.weight"
	finalNormName = "model.norm.weight"
	headName      = "lm_head.weight"

	layerPrefixFormat = "model.layers.%d."
)

var (
	attentionLayers = []string{"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj"}
	mlpLayers       = []string{"mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}
	linearLayers    = slices.Concat(attentionLayers, mlpLayers)
)

// LayerPrefix starts the names of layer i's weights.
func LayerPrefix(i int) string { return fmt.Sprintf(layerPrefixFormat, i) }

// Graph builds the model's forward pass, for sampling, scoring and training alike.
type Graph struct {
	*Model
	// Params holds the weights that were used so far, by their names in the program.
	Params g.Named
	// Relative leaves the layer's prefix out of those names, so that one program serves every layer.
	Relative bool
}

// NewGraph starts a graph.
func (m *Model) NewGraph() *Graph { return &Graph{Model: m, Params: g.Named{}} }

// weight is nil if the model has no such weight.
func (b *Graph) weight(prefix, name string) *g.Node {
	buffer := b.Weights[prefix+name]
	if buffer == nil {
		return nil
	}
	if !b.Relative {
		name = prefix + name
	}
	if b.Params[name] == nil {
		b.Params[name] = g.Param(name, buffer.Shape)
	}
	if buffer.Skip > 0 {
		return g.Inset(b.Params[name], buffer.Skip)
	}
	return b.Params[name]
}

// Embed takes tokens [T] to the first hidden states [T, Hidden].
func (b *Graph) Embed(tokens *g.Node) *g.Node {
	pool := b.weight("", softName)
	if pool == nil {
		return b.embedWords(tokens)
	}
	isSoft := g.AtMost(g.Int(b.Vocabulary), tokens)
	soft := nn.Plain{Products: b.DType}.Embed(pool, g.Where(isSoft, g.Sub(tokens, g.Int(b.Vocabulary)), g.Int(0)))
	return g.Where(g.Reshape(isSoft, -1, 1), soft, b.embedWords(g.Where(isSoft, g.Int(0), tokens)))
}

func (b *Graph) embedWords(tokens *g.Node) *g.Node {
	x := []*g.Node{b.Ops.Embed(b.weight("", embeddingName), tokens)}
	// As in transformers, the padding token's embedding is not trained, even where that token is real.
	return g.WithRule(x, x, func(grads []*g.Node, _ []bool) []*g.Node {
		return []*g.Node{g.Where(g.Equal(g.Reshape(tokens, -1, 1), g.Int(b.PadID)), g.Float(0), grads[0])}
	})[0]
}

// Layer is layer i on x [T, Hidden]. Angles come from the Input. Attend mixes tokens, with a cache or without.
func (b *Graph) Layer(i int, x, angles *g.Node, attend func(q, k, v *g.Node) *g.Node) *g.Node {
	ops, prefix, tokens := b.Ops, LayerPrefix(i), x.Dims[0]
	norm := func(x *g.Node, name string) *g.Node { return ops.Norm(x, b.weight(prefix, name+".weight"), b.NormEps) }
	heads := func(x *g.Node) *g.Node { return g.Reshape(x, tokens, -1, b.HeadSize) }
	linear := func(name string, onto *g.Node) nn.Linear {
		return nn.Linear{
			Weight: b.weight(prefix, name+".weight"), Bias: b.weight(prefix, name+".bias"), Onto: onto,
			A: b.weight(prefix, name+suffixA), B: b.weight(prefix, name+suffixB), Scale: b.LoRA.scale(),
		}
	}

	qkv := ops.Project(norm(x, "input_layernorm"), linear("self_attn.q_proj", nil), linear("self_attn.k_proj", nil), linear("self_attn.v_proj", nil))
	q, k, v := heads(qkv[0]), heads(qkv[1]), heads(qkv[2])
	if b.headNorm {
		q, k = norm(q, "self_attn.q_norm"), norm(k, "self_attn.k_norm")
	}
	mixed := attend(ops.Rotate(q, angles), ops.Rotate(k, angles), v)
	x = ops.Project(g.Reshape(mixed, tokens, -1), linear("self_attn.o_proj", x))[0]

	gate, up := linear("mlp.gate_proj", nil), linear("mlp.up_proj", nil)
	gate.Rounded, up.Rounded = true, true
	wide := ops.Project(norm(x, "post_attention_layernorm"), gate, up)
	return ops.Project(ops.Gate(wide[0], wide[1]), linear("mlp.down_proj", x))[0]
}

// Head gives the two factors of the logits, from the last hidden states [T, Hidden].
func (b *Graph) Head(x *g.Node) (normed, weight *g.Node) {
	name := headName
	if b.Tied {
		name = embeddingName
	}
	return b.Ops.Norm(x, b.weight("", finalNormName), b.NormEps), b.weight("", name)
}

// LastHidden is the first factor of the logits, in float32 whatever the products' type.
func (b *Graph) LastHidden(x *g.Node) *g.Node {
	return nn.Plain{Products: g.F32}.Norm(x, b.weight("", finalNormName), b.NormEps)
}

// IsLinearWeight reports whether name is the matrix of a linear layer inside a block.
func IsLinearWeight(name string) bool {
	return slices.ContainsFunc(linearLayers, func(layer string) bool { return strings.HasSuffix(name, "."+layer+".weight") })
}

// Shapes lists the weights that the forward pass reads, with their dimensions.
func (c *Config) Shapes() map[string][]int {
	all := map[string][]int{embeddingName: {c.Vocabulary, c.Hidden}, finalNormName: {c.Hidden}}
	if !c.Tied {
		all[headName] = all[embeddingName]
	}
	queries, keys := c.Heads*c.HeadSize, c.KeyHeads*c.HeadSize
	linear := [][]int{
		{queries, c.Hidden}, {keys, c.Hidden}, {keys, c.Hidden}, {c.Hidden, queries},
		{c.Inner, c.Hidden}, {c.Inner, c.Hidden}, {c.Hidden, c.Inner},
	}
	for i := range c.Layers {
		prefix := LayerPrefix(i)
		all[prefix+"input_layernorm.weight"], all[prefix+"post_attention_layernorm.weight"] = []int{c.Hidden}, []int{c.Hidden}
		if c.headNorm {
			all[prefix+"self_attn.q_norm.weight"], all[prefix+"self_attn.k_norm.weight"] = []int{c.HeadSize}, []int{c.HeadSize}
		}
		for j, name := range linearLayers {
			all[prefix+name+".weight"] = linear[j]
			if slices.Contains(c.biased, name) {
				all[prefix+name+".bias"] = linear[j][:1]
			}
		}
	}
	return all
}
