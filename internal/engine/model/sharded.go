package model

// This file loads a model whose weights are sharded by rows over the replicas of a mesh. Only package train can run
// such a model, since it gathers each layer before it is used.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// LoadSharded is like [Runtime.Load], but each replica holds only its share of the frozen weights.
func (r Runtime) LoadSharded(dir string) (*Model, error) {
	files, err := OpenFiles(dir)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	if r, err = r.checkedFor(files.Config); err != nil {
		return nil, err
	}
	return r.uploadShards(dir, files, r.Ops.Storage(files.matrixType()), nil)
}

// uploadShards reads only this rank's rows from the files, unless an adapter must be merged in. Merge may be nil.
func (r Runtime) uploadShards(dir string, files *Files, matrixType g.DType, merge Merge) (*Model, error) {
	m := &Model{Runtime: r, Config: files.Config, Dir: dir, Weights: xla.Values{}}
	var scratch []byte
	for name := range m.Shapes() {
		stored := files.Tensor(name)
		tensor := stored
		if merge != nil {
			tensor = merge(name, stored)
		}
		shape := StoredShape(tensor.Dims, matrixType)
		rows := func(from, to int) []byte {
			rowBytes := len(tensor.Data) / tensor.Dims[0]
			part := safetensors.Tensor{DType: tensor.DType, Data: tensor.Data[from*rowBytes : to*rowBytes]}
			scratch = part.AppendAs(scratch[:0], fileType(shape.DType))
			return scratch
		}
		var err error
		m.Weights[name], err = r.Device.Mesh().UploadShards(shape, rows)
		stored.Release()
		if err != nil {
			m.Free()
			return nil, err
		}
	}
	m.updateProgramKeys()
	return m, nil
}

// ZeroShards returns a sharded model whose weights are all zero, with matrices of the given type.
func (r Runtime) ZeroShards(config *Config, matrixType g.DType) (*Model, error) {
	r, err := r.checkedFor(config)
	if err != nil {
		return nil, err
	}
	shapes := map[string]g.Shape{}
	for name, dims := range config.Shapes() {
		shapes[name] = StoredShape(dims, matrixType)
	}
	weights, err := r.Device.Mesh().ZeroShards(shapes)
	if err != nil {
		weights.Free()
		return nil, err
	}
	m := &Model{Runtime: r, Config: config, Weights: weights}
	m.updateProgramKeys()
	return m, nil
}

// IsSharded reports whether the model's own weights are sharded. An adapter never is.
func (m *Model) IsSharded() bool { return m.Weights[m.Embedding.Name+WeightSuffix].IsSharded() }
