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
	Weights xla.Values // the adapter's too
	Adapter Adapter    // nil if there is none
	// LayerKinds has a number for each layer. Layers with the same number can share a compiled program.
	LayerKinds []int

	mapped     *Files // open for as long as some weights are read straight from them
	programKey string // identifies everything but the numbers in the weights
}

// On returns the same model, to be run on one of its device's peers.
func (m *Model) On(device *xla.Device) *Model {
	if device == m.Device {
		return m
	}
	there := *m
	there.Device = device
	return &there
}

// Free gives back the weights' memory.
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
		// The kind is the first layer that is built and stored like this one.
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

// describeStorage says how the weights whose names start with prefix lie on the device.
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
