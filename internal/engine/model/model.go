package model

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// A Model is an architecture with its weights on a device.
type Model struct {
	Runtime
	*Config
	Dir     string     // the folder that it was read from
	Weights xla.Values // includes the adapter's weights
	Adapter Adapter    // nil without an adapter
	// LayerKinds has, for each layer, the index of the first layer with the same structure and weight types.
	// Layers of the same kind share their compiled programs.
	LayerKinds []int

	mapped     *Files // the mapped files, kept open while any weight is read straight from them
	programKey string // a hash of all that compiled programs depend on, which excludes the weights' values
}

// On returns a model that shares m's weights, and runs its programs on another of the devices opened with m's.
func (m *Model) On(device *xla.Device) *Model {
	if device == m.Device {
		return m
	}
	onPeer := *m
	onPeer.Device = device
	return &onPeer
}

// Free releases the weights' memory.
func (m *Model) Free() {
	m.Weights.Free()
	if m.mapped != nil {
		m.mapped.Close()
		m.mapped = nil
	}
}

// Run is [xla.Device.Run] for a program that was built from the model's graph.
// The key need not describe the model. Models that differ only in their weights' values share their programs.
func (m *Model) Run(key any, build func() g.Program, scopes ...xla.Scope) (xla.Values, error) {
	type modelKey struct {
		model string
		key   any
	}
	return m.Device.Run(modelKey{m.programKey, key}, build, scopes...)
}

// updateProgramKeys must be called whenever the set of weights changes.
func (m *Model) updateProgramKeys() {
	names := slices.Sorted(maps.Keys(m.Weights))
	m.LayerKinds = make([]int, len(m.Layers))
	storage := make([]string, len(m.Layers))
	for i, layer := range m.Layers {
		storage[i] = m.describeStorage(names, m.LayerPrefix(i))
		// A layer's kind is the index of the first layer with the same modules and the same weight storage.
		for kind := 0; kind <= i; kind++ {
			if storage[kind] == storage[i] && (kind == i || reflect.DeepEqual(m.Layers[kind], layer)) {
				m.LayerKinds[i] = kind
				break
			}
		}
	}
	description := fmt.Appendf(nil, "%x %+v %#v %s", m.source, m.Ops, m.Adapter, m.describeStorage(names, ""))
	m.programKey = fmt.Sprintf("%x", sha256.Sum256(description))
}

// describeStorage lists the name, type and alignment offset of each weight whose name starts with prefix.
func (m *Model) describeStorage(names []string, prefix string) string {
	var text strings.Builder
	for _, name := range names {
		rest, inside := strings.CutPrefix(name, prefix)
		if inside {
			fmt.Fprintln(&text, rest, m.Weights[name].DType, m.Weights[name].Skip)
		}
	}
	return text.String()
}
