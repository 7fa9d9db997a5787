// Package model reads Hugging Face models and PEFT adapters onto a device, writes them back, and
// defines their forward pass.
package model

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// Model is a model's weights on a device.
type Model struct {
	Engine
	*Config
	Dir     string // the folder that it was read from
	Weights xla.Values
	LoRA    LoRA // of rank 0 without an adapter
	// LayerForms has a number for each layer. Layers with the same number can share a program.
	LayerForms []int

	files  *weightFiles // while some weights are read from their mapping
	angles []float32    // of the positions so far, HeadSize for each
	form   string       // everything but the numbers in the weights
}

// Load reads the model in dir, to be run but not changed. A CPU reads its matrices straight from
// the file where it can, so processes share them.
func (e Engine) Load(dir string) (*Model, error) { return e.load(dir, "", false) }

// LoadTrainable reads the model in dir as float32, so that every weight can be trained.
// An adapter, if one is named, is merged in.
func (e Engine) LoadTrainable(dir, adapter string) (*Model, error) { return e.load(dir, adapter, true) }

// Zeros is a model of this architecture whose weights are all zero, as Load or LoadTrainable would hold it.
func (e Engine) Zeros(config *Config, trainable bool) (*Model, error) {
	m, dims := &Model{Engine: e, Config: config, Weights: xla.Values{}}, config.Shapes()
	for home, names := range e.Device.Spread(dims, slices.Collect(maps.Keys(dims))) {
		shapes := map[string]g.Shape{}
		for _, name := range names {
			if shapes[name] = g.F32.Of(dims[name]...); len(dims[name]) == 2 && !trainable {
				shapes[name] = e.Ops.Storage(g.BF16).Of(dims[name]...)
			}
		}
		zeros, err := home.Zeros(shapes)
		if maps.Copy(m.Weights, zeros); err != nil {
			return nil, err
		}
	}
	if m.describe(); !trainable {
		m.Weights.Replicate()
	}
	return m, nil
}

func (e Engine) load(dir, adapterDir string, trainable bool) (*Model, error) {
	config, err := ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	files, err := openWeights(dir, config)
	if err != nil {
		return nil, err
	}
	m := &Model{Engine: e, Config: config, Dir: dir, Weights: xla.Values{}}
	if err = m.fill(files, adapterDir, trainable); m.files == nil {
		files.close()
	}
	if err != nil {
		m.Free()
		return nil, err
	}
	if m.describe(); !trainable {
		m.Weights.Replicate()
	}
	return m, nil
}

func (m *Model) fill(files *weightFiles, adapterDir string, trainable bool) error {
	merged, err := readMergeable(adapterDir, m.Config)
	if err != nil {
		return err
	}
	matrices := g.F32
	if !trainable {
		matrices = m.Ops.Storage(files.matrixType())
	}
	typeOf := func(t safetensors.Tensor) g.DType {
		if len(t.Dims) == 2 {
			return matrices
		}
		return g.F32
	}
	var copied []string
	for name, t := range files.tensors {
		if !trainable && len(t.Dims) == 2 && t.DType == fileType(matrices) {
			if view := m.Device.View(matrices.Of(t.Dims...), t.Data, m.Kernels != NoKernels); view != nil {
				m.Weights[name], m.files = view, files
				continue
			}
		}
		copied = append(copied, name)
	}
	return m.upload(copied, func(name string) (safetensors.Tensor, g.DType) {
		return merged.merge(name, files.tensors[name]), typeOf(files.tensors[name])
	})
}

func fileType(t g.DType) string { return strings.ToUpper(string(t)) }

// upload adds weights, each converted to the type that comes with it.
func (m *Model) upload(names []string, get func(name string) (safetensors.Tensor, g.DType)) error {
	convert := func(name string, room *[]byte) (g.Shape, []byte) {
		tensor, as := get(name)
		if tensor.DType == fileType(as) {
			return as.Of(tensor.Dims...), tensor.Data
		}
		*room = tensor.AppendAs((*room)[:0], fileType(as))
		tensor.Release()
		return as.Of(tensor.Dims...), *room
	}
	dims := m.Shapes()
	maps.Copy(dims, m.LoRA.shapes(m.Config))
	for home, names := range m.Device.Spread(dims, names) {
		weights, err := home.UploadEach(names, convert)
		if maps.Copy(m.Weights, weights); err != nil {
			return err
		}
	}
	return nil
}

// On is the same model, to be run on one of its device's peers.
func (m *Model) On(d *xla.Device) *Model {
	if d == m.Device {
		return m
	}
	there := *m
	there.Device = d
	return &there
}

// Free gives back the weights' memory.
func (m *Model) Free() {
	if m.Weights.Free(); m.files != nil {
		m.files.close()
		m.files = nil
	}
}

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
	var all strings.Builder
	layers := make([]string, m.Layers)
	for _, name := range slices.Sorted(maps.Keys(m.Weights)) {
		held := fmt.Sprint(m.Weights[name].DType, m.Weights[name].Skip)
		all.WriteString(name + held)
		var layer int
		if _, err := fmt.Sscanf(name, layerPrefixFormat, &layer); err == nil {
			layers[layer] += held
		}
	}
	m.LayerForms = nil
	for i, window := range m.Windows {
		layers[i] += fmt.Sprint(" ", window)
		m.LayerForms = append(m.LayerForms, slices.Index(layers, layers[i]))
	}
	m.form = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%+v %+v %v %s", *m.Config, m.Ops, m.LoRA, &all)))
}
