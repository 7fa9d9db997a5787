package model

import (
	"log"
	"maps"
	"slices"
	"strings"
	"sync"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// A Merge returns one of a model's weights with an adapter's change added to it.
type Merge func(name string, weight safetensors.Tensor) safetensors.Tensor

// noteOnce keeps a stage that loads a model after every step from repeating a note on it.
var noteOnce sync.Once

// newModel returns a model without weights, with the architecture that each device runs and the kernels that suit it.
func (r Runtime) newModel(config *Config) (*Model, error) {
	part, err := config.Split(r.Device.Parts())
	if err != nil {
		return nil, err
	}
	checked, err := r.checkedFor(part)
	if err != nil {
		return nil, err
	}
	return &Model{Runtime: checked, Config: part, Weights: xla.Values{}}, nil
}

// Load reads the model in dir with frozen weights, for sampling, scoring or training an adapter.
// A CPU reads the matrices straight from the files where it can, so that processes share them.
// On a joined device, the model is split as [Config.Split] says, and serves only for sampling.
func (r Runtime) Load(dir string) (*Model, error) {
	files, err := OpenFiles(dir)
	if err != nil {
		return nil, err
	}
	m, err := r.newModel(files.Config)
	if err != nil {
		files.Close()
		return nil, err
	}
	if m.contextNote != "" {
		noteOnce.Do(func() { log.Print(m.contextNote) })
	}
	m.Dir = dir
	m.mapped = files
	matrixType := r.Ops.Storage(files.matrixType())
	var copied []string
	for _, weight := range files.Config.Weights() {
		name := weight.Name
		var view *xla.Buffer
		if weight.Format == nil {
			view = m.view(files.Tensors[name], matrixType)
		}
		if view == nil {
			copied = append(copied, name)
		} else {
			m.Weights[name] = view
		}
	}
	hasViews := len(m.Weights) > 0
	err = m.upload(copied, func(name string) (safetensors.Tensor, g.DType) {
		tensor := files.Tensor(name)
		return tensor, StoredShape(tensor.Dims, matrixType).DType
	})
	if err != nil {
		m.Free()
		return nil, err
	}
	if !hasViews {
		files.Close()
		m.mapped = nil
	}
	m.updateProgramKeys()
	m.Weights.Replicate()
	return m, nil
}

// view returns a buffer that reads the matrix straight from its mapped file, or nil if the matrix must be copied.
func (m *Model) view(tensor safetensors.Tensor, dtype g.DType) *xla.Buffer {
	if len(tensor.Dims) != 2 || tensor.DType != fileType(dtype) {
		return nil
	}
	return m.Device.View(dtype.Of(tensor.Dims...), tensor.Data, m.Kernels != NoKernels)
}

// LoadTrainable reads the model in dir as float32, so that every weight can be trained. Merge may be nil.
// On several devices the weights are sharded.
func (r Runtime) LoadTrainable(dir string, merge Merge) (*Model, error) {
	files, err := OpenFiles(dir)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	return r.UploadTrainable(dir, files, merge)
}

// UploadTrainable is [Runtime.LoadTrainable] for the open files of the model in dir.
func (r Runtime) UploadTrainable(dir string, files *Files, merge Merge) (*Model, error) {
	r, err := r.checkedFor(files.Config)
	if err != nil {
		return nil, err
	}
	if r.Device.Mesh().Size() > 1 {
		return r.uploadShards(dir, files, g.F32, merge)
	}
	m := &Model{Runtime: r, Config: files.Config, Dir: dir, Weights: xla.Values{}}
	err = m.upload(slices.Collect(maps.Keys(m.Shapes())), func(name string) (safetensors.Tensor, g.DType) {
		if merge == nil {
			return files.Tensor(name), g.F32
		}
		return merge(name, files.Tensor(name)), g.F32
	})
	if err != nil {
		m.Free()
		return nil, err
	}
	m.updateProgramKeys()
	return m, nil
}

// Zeros returns a model whose weights are all zero.
// They have the types that Load would give a bf16 checkpoint, or that LoadTrainable would if trainable is set.
func (r Runtime) Zeros(config *Config, trainable bool) (*Model, error) {
	if trainable && r.Device.Mesh().Size() > 1 {
		return r.ZeroShards(config, g.F32)
	}
	m, err := r.newModel(config)
	if err != nil {
		return nil, err
	}
	matrixType := r.Ops.Storage(g.BF16)
	if trainable {
		matrixType = g.F32
	}
	dims := m.Shapes()
	for device, names := range r.Device.Shard(dims, slices.Collect(maps.Keys(dims))) {
		shapes := map[string]g.Shape{}
		for _, name := range names {
			shapes[name] = StoredShape(dims[name], matrixType)
		}
		zeros, err := device.Zeros(shapes)
		if err != nil {
			return nil, err
		}
		maps.Copy(m.Weights, zeros)
	}
	m.updateProgramKeys()
	if !trainable {
		m.Weights.Replicate()
	}
	return m, nil
}

// StoredShape returns the shape that a weight has on a device. All but matrices stay in float32.
func StoredShape(dims []int, matrixType g.DType) g.Shape {
	if len(dims) == 2 {
		return matrixType.Of(dims...)
	}
	return g.F32.Of(dims...)
}

// fileType is the name that safetensors files have for a type.
func fileType(dtype g.DType) string { return strings.ToUpper(string(dtype)) }

// A weightSource returns a weight by its name, and the type that it is to have on the device.
type weightSource func(name string) (safetensors.Tensor, g.DType)

// convertWeight returns a tensor's data in the given type. It may build that data in *scratch.
func convertWeight(tensor safetensors.Tensor, dtype g.DType, scratch *[]byte) (g.Shape, []byte) {
	if tensor.DType == fileType(dtype) {
		return dtype.Of(tensor.Dims...), tensor.Data
	}
	*scratch = tensor.AppendAs((*scratch)[:0], fileType(dtype))
	tensor.Release()
	return dtype.Of(tensor.Dims...), *scratch
}

// upload adds the named weights. With several devices that are not joined, each weight goes to one of them.
func (m *Model) upload(names []string, get weightSource) error {
	dims := m.Shapes()
	maps.Copy(dims, m.adapterShapes())
	if m.Device.Parts() > 1 {
		return m.uploadSplit(names, dims, get)
	}
	convert := func(name string, scratch *[]byte) (g.Shape, []byte) {
		tensor, dtype := get(name)
		return convertWeight(tensor, dtype, scratch)
	}
	for device, names := range m.Device.Shard(dims, names) {
		weights, err := device.UploadEach(names, convert)
		maps.Copy(m.Weights, weights) // also after an error, so that Free releases the uploaded weights
		if err != nil {
			return err
		}
	}
	return nil
}
