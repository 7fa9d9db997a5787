// Package model reads Hugging Face models and PEFT adapters onto a device, writes them back, and
// defines their forward pass.
package model

import (
	"fmt"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/safetensors"
	"github.com/rlpipe/rlpipe/internal/xla"
)

// Model is a model's weights on a device.
type Model struct {
	Engine
	*Config
	Dir     string // the folder that it was read from
	Weights xla.Values
	LoRA    LoRA // of rank 0 without an adapter

	angles []float32 // of the positions so far, HeadSize for each
	form   string    // everything but the numbers in the weights
}

// Load reads the model in dir, to be run but not changed.
func (e Engine) Load(dir string) (*Model, error) { return e.load(dir, "", false) }

// LoadTrainable reads the model in dir as float32, so that every weight can be trained.
// An adapter, if one is named, is merged in.
func (e Engine) LoadTrainable(dir, adapter string) (*Model, error) { return e.load(dir, adapter, true) }

func (e Engine) load(dir, adapterDir string, trainable bool) (*Model, error) {
	config, err := ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	files, err := openWeights(dir, config)
	if err != nil {
		return nil, err
	}
	defer files.close()
	var merged adapter
	if adapterDir != "" {
		if merged, err = readAdapter(adapterDir, config); err != nil {
			return nil, err
		}
	}
	matrices := g.F32
	if !trainable {
		matrices = e.Ops.Storage(files.matrixType())
	}
	m := &Model{Engine: e, Config: config, Dir: dir, Weights: xla.Values{}}
	for name, tensor := range files.tensors {
		as := g.F32
		if len(tensor.Dims) == 2 {
			as = matrices
		}
		if err := m.set(name, merged.merge(name, tensor), as); err != nil {
			m.Free()
			return nil, err
		}
	}
	m.describe()
	return m, nil
}

func (m *Model) set(name string, tensor safetensors.Tensor, as g.DType) error {
	m.Weights[name].Free()
	m.Weights[name] = m.Device.Upload(as.Of(tensor.Dims...), tensor.As(strings.ToUpper(string(as))).Data)
	return m.Weights[name].Err()
}

// Free gives back the weights' memory.
func (m *Model) Free() { m.Weights.Free() }

// Run is [xla.Device.Run] for a program that was built from the model's graph. The key need not
// describe the model: models of one form share their programs.
func (m *Model) Run(key any, build func() g.Program, scopes ...xla.Scope) (xla.Values, error) {
	type programKey struct {
		form string
		key  any
	}
	return m.Device.Run(programKey{m.form, key}, build, scopes...)
}

// describe must be called whenever the set of weights changes.
func (m *Model) describe() {
	m.form = fmt.Sprintf("%+v %+v %v %s", *m.Config, m.Ops, m.LoRA, m.Weights[embeddingName].DType)
}
