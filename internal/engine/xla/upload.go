package xla

// This file makes buffers from the host's data.

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/gomlx/gopjrt/dtypes"
	"github.com/gomlx/gopjrt/pjrt"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

const (
	// viewAlignment is the alignment in bytes that XLA requires of memory that it does not own.
	viewAlignment = 16
	// maxUploaders bounds the number of tensors that are being converted in the host's memory at once.
	maxUploaders = 4
	// maxQueuedUpload is the most bytes that the host copies to a GPU without waiting for it.
	maxQueuedUpload = 16 << 20
)

var pjrtTypes = map[graph.DType]dtypes.DType{
	graph.F32:  dtypes.Float32,
	graph.BF16: dtypes.BFloat16,
	graph.F16:  dtypes.Float16,
	graph.I32:  dtypes.Int32,
	graph.Bool: dtypes.Bool,
}

// Upload copies little-endian data to the device.
func (d *Device) Upload(shape graph.Shape, data []byte) *Buffer {
	if len(data) != shape.Bytes() {
		return &Buffer{Shape: shape, device: d, err: fmt.Errorf("%d bytes do not make a %s", len(data), shape)}
	}
	if d.isJoined {
		return d.join(func(peer *Device) *Buffer { return peer.Upload(shape, data) })
	}
	if d.offline != nil {
		b := d.newOfflineBuffer(shape)
		if shape.DType == graph.I32 { // these say which pages and tokens a program reads
			b.contents = slices.Clone(data)
		}
		return b
	}
	handle, err := d.transfer(shape, data)
	if err != nil {
		err = fmt.Errorf("copying %d bytes to %s: %w", len(data), d, d.share.explain(firstLine(err)))
		return &Buffer{Shape: shape, device: d, err: err}
	}
	return &Buffer{Shape: shape, device: d, handle: handle, cPointer: cPointer(handle, "wrapper", "c")}
}

// transfer makes a buffer from data. A GPU starts a transfer only after the programs that it was given earlier,
// since the buffer may get memory that they still use. So the host does not wait for the inputs of a program.
// It does wait for weights, or else a whole model could pile up in its memory.
func (d *Device) transfer(shape graph.Shape, data []byte) (*pjrt.Buffer, error) {
	if !d.isCPU && len(data) <= maxQueuedUpload {
		return d.startUpload(shape, data)
	}
	source := d.client.BufferFromHost().FromRawData(data, pjrtTypes[shape.DType], shape.Dims)
	return source.ToDeviceNum(d.number).Done()
}

// Floats copies values to the device. Without dims they form a vector.
func (d *Device) Floats(values []float32, dims ...int) *Buffer {
	return uploadValues(d, graph.F32, values, dims)
}

// Ints copies values to the device. Without dims they form a vector.
func (d *Device) Ints(values []int32, dims ...int) *Buffer {
	return uploadValues(d, graph.I32, values, dims)
}

func uploadValues[T float32 | int32](d *Device, dtype graph.DType, values []T, dims []int) *Buffer {
	if dims == nil {
		dims = []int{len(values)}
	}
	return d.Upload(dtype.Of(dims...), asBytes(values))
}

// View returns a buffer that reads a matrix where it lies in a mapped file, or nil if the caller must upload a copy.
// No program may write to the buffer, and the file must stay mapped.
//
// Only a CPU has views. If data is not aligned, the view starts at the aligned address before it, and is the holder
// of a [graph.Inset]. AllowInset says that the programs can use such a matrix without copying it.
func (d *Device) View(shape graph.Shape, data []byte, allowInset bool) *Buffer {
	if !d.IsCPU() || d.isJoined || len(data) != shape.Bytes() {
		return nil
	}
	start := unsafe.Pointer(unsafe.SliceData(data))
	misalignment := int(uintptr(start) % viewAlignment)
	skip := misalignment / shape.DType.Size()
	if misalignment > 0 {
		// The holder has one more row, which must be enough for the skipped elements.
		if !allowInset || misalignment%shape.DType.Size() != 0 || skip > shape.Dims[1] {
			return nil
		}
		shape = shape.DType.Of(shape.Dims[0]+1, shape.Dims[1])
	}
	aligned := unsafe.Add(start, -misalignment)
	handle, err := d.client.CreateViewOfDeviceBuffer(aligned, pjrtTypes[shape.DType], shape.Dims, d.pjrtDevice())
	if err != nil {
		return nil
	}
	return &Buffer{Shape: shape, Skip: skip, device: d, handle: handle, cPointer: cPointer(handle, "wrapper", "c")}
}

// UploadEach uploads the tensor that get returns for each name. It uses several threads, because touching
// a model's memory for the first time can take longer than a training step.
//
// Get is called concurrently. It may build the data in *scratch, which each thread reuses from tensor to tensor.
func (d *Device) UploadEach(
	names []string, get func(name string, scratch *[]byte) (graph.Shape, []byte),
) (Values, error) {
	pending := make(chan int, len(names))
	for i := range names {
		pending <- i
	}
	close(pending)

	buffers := make([]*Buffer, len(names))
	var uploaders sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxUploaders) {
		uploaders.Go(func() {
			var scratch []byte
			for i := range pending {
				buffers[i] = d.Upload(get(names[i], &scratch))
			}
		})
	}
	uploaders.Wait()

	values := Values{}
	var firstErr error
	for i, name := range names {
		values[name] = buffers[i]
		firstErr = cmp.Or(firstErr, buffers[i].err)
	}
	return values, firstErr
}

// Zeros returns a buffer of zeros for each shape.
func (d *Device) Zeros(shapes map[string]graph.Shape) (Values, error) {
	if d.IsCPU() {
		return d.uploadZeros(shapes) // this is cheaper than compiling a program for each shape
	}
	type zerosKey string
	values := Values{}
	for name, shape := range shapes {
		build := func() graph.Program { return graph.Build(graph.Named{"zeros": graph.Zeros(shape)}, nil) }
		results, err := d.Run(zerosKey(shape.String()), build)
		if err != nil {
			return values, err
		}
		values[name] = results["zeros"]
	}
	return values, nil
}

func (d *Device) uploadZeros(shapes map[string]graph.Shape) (Values, error) {
	largest := 0
	for _, shape := range shapes {
		largest = max(largest, shape.Bytes())
	}
	zeros := make([]byte, largest)
	return d.UploadEach(slices.Collect(maps.Keys(shapes)), func(name string, _ *[]byte) (graph.Shape, []byte) {
		shape := shapes[name]
		return shape, zeros[:shape.Bytes()]
	})
}
