package model

import (
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// An Adapter changes a frozen model's forward pass through a few weights of its own. Package adapter implements it.
// Compiled programs are cached by an adapter's %#v text, so two adapters with the same text must build the same graph.
type Adapter interface {
	// Shapes declares the adapter's weights. The name of a weight in a layer starts with that layer's prefix.
	Shapes(config *Config) map[string][]int
	// AdaptLinear returns the operands of the named linear module with the adapter's additions, such as LoRA's A and B.
	AdaptLinear(s Scope, module string, linear nn.Linear) nn.Linear
	// Embed maps token ids [T] to vectors [T, Hidden]. It calls lookup for the ids in the model's own vocabulary.
	Embed(s Scope, tokens *g.Node, lookup func(tokens *g.Node) *g.Node) *g.Node
}

// Attach replaces the model's adapter, and uploads its tensors in the given type. A nil adapter removes the old one.
func (m *Model) Attach(adapter Adapter, tensors map[string]safetensors.Tensor, dtype g.DType) error {
	for _, name := range m.AdapterWeights() {
		m.Weights[name].Free()
		delete(m.Weights, name)
	}
	m.Adapter = adapter
	err := m.upload(m.AdapterWeights(), func(name string) (safetensors.Tensor, g.DType) {
		return tensors[name], dtype
	})
	m.updateProgramKeys()
	return err
}

// AdapterWeights lists the names of the adapter's weights, sorted. The list is empty without an adapter.
func (m *Model) AdapterWeights() []string { return slices.Sorted(maps.Keys(m.adapterShapes())) }

func (m *Model) adapterShapes() map[string][]int {
	if m.Adapter == nil {
		return nil
	}
	return m.Adapter.Shapes(m.Config)
}

// WithoutAdapter returns the base model. It shares its weights' buffers with m.
func (m *Model) WithoutAdapter() *Model {
	base := &Model{Runtime: m.Runtime, Config: m.Config, Dir: m.Dir, Weights: xla.Values{}}
	for name := range m.Shapes() {
		base.Weights[name] = m.Weights[name]
	}
	base.updateProgramKeys()
	return base
}
