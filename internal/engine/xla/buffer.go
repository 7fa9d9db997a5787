package xla

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gomlx/gopjrt/dtypes"
	"github.com/gomlx/gopjrt/pjrt"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Buffer is a tensor on a device. One that could not be made carries its error to its first use.
type Buffer struct {
	graph.Shape
	Skip    int // if not 0, the buffer holds a matrix as in [graph.Inset]
	device  *pjrt.Buffer
	err     error
	on      *Device
	copies  []*Buffer // on other devices; see Replicate
	counted bool      // by an Offline, in place of device
}

var elementTypes = map[graph.DType]dtypes.DType{
	graph.F32: dtypes.Float32, graph.BF16: dtypes.BFloat16, graph.F16: dtypes.Float16, graph.I32: dtypes.Int32, graph.Bool: dtypes.Bool,
}

// Upload copies little-endian data to the device.
func (d *Device) Upload(shape graph.Shape, data []byte) *Buffer {
	if len(data) != shape.Bytes() {
		return &Buffer{Shape: shape, on: d, err: fmt.Errorf("%d bytes do not make a %s", len(data), shape)}
	}
	if d.offline != nil {
		return d.newOffline(shape)
	}
	buffer, err := d.client.BufferFromHost().FromRawData(data, elementTypes[shape.DType], shape.Dims).ToDeviceNum(d.number).Done()
	if err != nil {
		err = fmt.Errorf("copying %d bytes to %s: %w", len(data), d, oneLine(err))
	}
	return &Buffer{Shape: shape, device: buffer, on: d, err: err}
}

// viewAlignment is what XLA asks of memory that it does not own.
const viewAlignment = 16

// View is a matrix in a mapped file, which programs on a CPU read where it lies. They must not write
// to it, and the file must stay mapped. It is nil if the data must be copied after all: when it is
// not aligned, unless the programs can take an inset matrix without copying it.
func (d *Device) View(shape graph.Shape, data []byte, inset bool) *Buffer {
	start, size := unsafe.Pointer(unsafe.SliceData(data)), shape.DType.Size()
	before := int(uintptr(start) % viewAlignment)
	if !d.IsCPU() || len(data) != shape.Bytes() || before > 0 && (!inset || before%size != 0 || before/size > shape.Dims[1]) {
		return nil
	}
	if before > 0 {
		shape = shape.DType.Of(shape.Dims[0]+1, shape.Dims[1])
	}
	buffer, err := d.client.CreateViewOfDeviceBuffer(unsafe.Add(start, -before), elementTypes[shape.DType], shape.Dims, d.client.AddressableDevices()[d.number])
	if err != nil {
		return nil
	}
	return &Buffer{Shape: shape, Skip: before / size, device: buffer, on: d}
}

// Floats copies values to the device, with the given dimensions or else as a vector.
func (d *Device) Floats(values []float32, dims ...int) *Buffer {
	return d.Upload(graph.F32.Of(orVector(dims, len(values))...), asBytes(values))
}

// Ints copies values to the device, with the given dimensions or else as a vector.
func (d *Device) Ints(values []int32, dims ...int) *Buffer {
	return d.Upload(graph.I32.Of(orVector(dims, len(values))...), asBytes(values))
}

// UploadEach copies the tensor that get gives for each name. It works on every thread, as the first
// touch of memory can take longer than a step. Get may keep the data in room, which is its own until it is next called with it.
func (d *Device) UploadEach(names []string, get func(name string, room *[]byte) (graph.Shape, []byte)) (Values, error) {
	buffers := make([]*Buffer, len(names))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxUploaders) {
		workers.Go(func() {
			var room []byte
			for i := next.Add(1) - 1; int(i) < len(names); i = next.Add(1) - 1 {
				buffers[i] = d.Upload(get(names[i], &room))
			}
		})
	}
	workers.Wait()
	values, err := Values{}, error(nil)
	for i, name := range names {
		values[name], err = buffers[i], cmp.Or(err, buffers[i].err)
	}
	return values, err
}

// maxUploaders bounds the tensors that are converted on the host at once.
const maxUploaders = 4

// Zeros makes a buffer of zeros for each shape.
func (d *Device) Zeros(shapes map[string]graph.Shape) (Values, error) {
	if d.IsCPU() { // cheaper than compiling programs
		largest := 0
		for _, shape := range shapes {
			largest = max(largest, shape.Bytes())
		}
		zeros := make([]byte, largest)
		return d.UploadEach(slices.Collect(maps.Keys(shapes)), func(name string, _ *[]byte) (graph.Shape, []byte) { return shapes[name], zeros[:shapes[name].Bytes()] })
	}
	type zeros string
	values := Values{}
	for name, shape := range shapes {
		out, err := d.Run(zeros(shape.String()), func() graph.Program { return graph.Build(graph.Named{"zeros": graph.Zeros(shape)}, nil) })
		if err != nil {
			return values, err
		}
		values[name] = out["zeros"]
	}
	return values, nil
}

func orVector(dims []int, n int) []int {
	if dims == nil {
		return []int{n}
	}
	return dims
}

func asBytes[T float32 | int32](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
}

// Err tells why the buffer could not be made.
func (b *Buffer) Err() error { return b.err }

// Data is the buffer's bytes. On a CPU they are its own memory, which lasts only until it is freed or updated.
func (b *Buffer) Data() ([]byte, error) {
	if b.device != nil && strings.EqualFold(b.device.Client().Platform(), "cpu") {
		if start, err := b.device.UnsafePointer(); err == nil {
			return unsafe.Slice((*byte)(start), b.Bytes()), nil
		}
	}
	data := make([]byte, b.Bytes())
	return data, b.read(b.DType, data)
}

// Floats copies a float32 buffer to the host.
func (b *Buffer) Floats() ([]float32, error) {
	values := make([]float32, b.Len())
	return values, b.read(graph.F32, asBytes(values))
}

// Ints copies an int32 buffer to the host.
func (b *Buffer) Ints() ([]int32, error) {
	values := make([]int32, b.Len())
	return values, b.read(graph.I32, asBytes(values))
}

func (b *Buffer) read(as graph.DType, into []byte) error {
	if b.err != nil {
		return b.err
	}
	if as != b.DType {
		return fmt.Errorf("a %s was read as %s", b.Shape, as)
	}
	if b.device == nil {
		return nil
	}
	if err := b.device.ToHost(into); err != nil {
		return fmt.Errorf("copying from the device: %w", oneLine(err))
	}
	return nil
}

// Free gives the memory back now. The garbage collector would too, but it does not know the size.
func (b *Buffer) Free() {
	if b == nil {
		return
	}
	for _, copied := range b.copies {
		copied.Free()
	}
	if b.device != nil {
		_ = b.device.Destroy() // nothing can be done about a buffer that will not go
	} else if b.counted {
		b.on.offline.count(-b.Bytes())
		b.counted = false
	}
}
