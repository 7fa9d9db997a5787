package xla

// This file keeps tensors in shards, as FSDP does: each replica of a mesh holds an equal share of the rows.

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

var errSharded = errors.New("a sharded tensor is used without being gathered")

// Sharded returns a buffer that stands for a whole tensor, and owns the shards that this rank's devices hold of it.
// No program can take it and it cannot be read, except through [Mesh.Gather] and [Mesh.Read].
func (m Mesh) Sharded(whole graph.Shape, shards []*Buffer) *Buffer {
	return &Buffer{Shape: whole, device: m.device, err: errSharded, shards: shards}
}

// IsSharded reports whether the buffer is from [Mesh.Sharded].
func (b *Buffer) IsSharded() bool { return b.shards != nil }

// Shards returns the shard of each local device. To replace a shard, assign to the slice.
func (b *Buffer) Shards() []*Buffer { return b.shards }

// UploadShards returns a sharded tensor. It calls rows only for the rows that this rank holds.
func (m Mesh) UploadShards(whole graph.Shape, rows func(from, to int) []byte) (*Buffer, error) {
	shape := whole.Shard(m.Size())
	var shards []*Buffer
	var err error
	for i, d := range m.Local() {
		from := min((m.FirstLocal()+i)*shape.Dims[0], whole.Dims[0])
		to := min(from+shape.Dims[0], whole.Dims[0])
		shard := d.Upload(shape, withLength(rows(from, to), shape.Bytes()))
		shards = append(shards, shard)
		err = cmp.Or(err, shard.err)
	}
	return m.Sharded(whole, shards), err
}

// withLength returns values, or a copy with zeros after them if they are shorter than length.
func withLength[T any](values []T, length int) []T {
	if len(values) >= length {
		return values
	}
	padded := make([]T, length)
	copy(padded, values)
	return padded
}

// ZeroShards returns a sharded tensor of zeros for each shape.
func (m Mesh) ZeroShards(shapes map[string]graph.Shape) (Values, error) {
	tensors := Values{}
	shardShapes := map[string]graph.Shape{}
	for name, whole := range shapes {
		tensors[name] = m.Sharded(whole, make([]*Buffer, len(m.Local())))
		shardShapes[name] = whole.Shard(m.Size())
	}
	for i, d := range m.Local() {
		zeros, err := d.Zeros(shardShapes)
		tensors.setShards(i, zeros)
		if err != nil {
			return tensors, err
		}
	}
	return tensors, nil
}

// shardsOn returns the shards that a local device holds.
func (v Values) shardsOn(device int) Values {
	shards := Values{}
	for name, b := range v {
		shards[name] = b.shards[device]
	}
	return shards
}

func (v Values) setShards(device int, shards Values) {
	for name, shard := range shards {
		v[name].shards[device] = shard
	}
}

// Read returns the bytes of a sharded tensor on rank 0, and nil on the other ranks. It is a collective.
func (m Mesh) Read(sharded *Buffer) ([]byte, error) {
	const name = "tensor"
	gathered, err := m.Gather(Values{name: sharded}, sharded.DType)
	for _, values := range gathered {
		defer values.Free()
	}
	if err != nil || !m.Leads() {
		return nil, err
	}
	data, err := gathered[0][name].Data()
	if m.device.isCPU {
		data = slices.Clone(data) // it is the buffer's own memory, which is about to be freed
	}
	return data, err
}
