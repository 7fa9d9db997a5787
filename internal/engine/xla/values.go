package xla

import (
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Values is a set of buffers by name, like a PyTorch state dict.
type Values map[string]*Buffer

// Free frees every buffer, and empties the set.
func (v Values) Free() {
	for _, buffer := range v {
		buffer.Free()
	}
	clear(v)
}

// Param returns a parameter of a graph with the name and the shape of one of the values.
func (v Values) Param(name string) *graph.Node { return graph.Param(name, v[name].Shape) }

// Shapes returns a text with every name and shape. It serves as a key for a program that takes these values.
func (v Values) Shapes() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(v)) {
		text.WriteString(name + v[name].String())
	}
	return text.String()
}

// A Scope is where a program looks for its arguments. It is a [Values], or the result of [Values.Under].
type Scope interface {
	// slotOf returns where the argument with this name would be.
	slotOf(name string) slot
}

// A slot is one entry of a Values, which may be empty.
type slot struct {
	values Values
	name   string
}

func (s slot) get() *Buffer  { return s.values[s.name] }
func (s slot) set(b *Buffer) { s.values[s.name] = b }

func (v Values) slotOf(name string) slot { return slot{values: v, name: name} }

// Under returns a scope in which the name n refers to v[prefix+n].
// With a prefix for each layer, one program serves all the layers of a model.
func (v Values) Under(prefix string) Scope { return prefixedScope{values: v, prefix: prefix} }

type prefixedScope struct {
	values Values
	prefix string
}

func (p prefixedScope) slotOf(name string) slot { return p.values.slotOf(p.prefix + name) }

// findSlot returns the slot of the first scope that has a buffer for name.
func findSlot(scopes []Scope, name string) (s slot, found bool) {
	for _, scope := range scopes {
		s = scope.slotOf(name)
		if s.get() != nil {
			return s, true
		}
	}
	return slot{}, false
}
