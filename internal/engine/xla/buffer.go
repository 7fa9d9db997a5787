package xla

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/gomlx/gopjrt/pjrt"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A Buffer is a tensor on a device.
// If the buffer could not be created, it holds the error, and returns that error when it is first used.
type Buffer struct {
	graph.Shape
	// Skip, if it is not 0, is the number of elements before the start of an unaligned matrix. See [graph.Inset].
	Skip int

	device   *Device
	handle   *pjrt.Buffer // nil after an error, and on an offline device
	err      error
	replicas []*Buffer // copies on the other devices; see Values.Replicate
	counted  bool      // the buffer's bytes are included in offlineGPU.liveBytes
}

// Device returns the device that holds the buffer.
func (b *Buffer) Device() *Device { return b.device }

// Err returns the reason why the buffer could not be made, or nil.
func (b *Buffer) Err() error { return b.err }

// Data returns the buffer's bytes. On a CPU they are not a copy, and last only until the buffer is freed or updated.
func (b *Buffer) Data() ([]byte, error) {
	if b.handle != nil && isCPU(b.handle.Client()) {
		start, err := b.handle.UnsafePointer()
		if err == nil {
			return unsafe.Slice((*byte)(start), b.Bytes()), nil
		}
	}
	data := make([]byte, b.Bytes())
	return data, b.download(b.DType, data)
}

// Floats copies a float32 buffer to the host.
func (b *Buffer) Floats() ([]float32, error) {
	values := make([]float32, b.Len())
	return values, b.download(graph.F32, asBytes(values))
}

// Ints copies an int32 buffer to the host.
func (b *Buffer) Ints() ([]int32, error) {
	values := make([]int32, b.Len())
	return values, b.download(graph.I32, asBytes(values))
}

func (b *Buffer) download(as graph.DType, into []byte) error {
	if b.err != nil {
		return b.err
	}
	if as != b.DType {
		return fmt.Errorf("a %s was read as %s", b.Shape, as)
	}
	if b.handle == nil {
		return nil // an offline buffer reads as zeros
	}
	if err := b.handle.ToHost(into); err != nil {
		return fmt.Errorf("copying from the device: %w", firstLine(err))
	}
	return nil
}

// Free releases the buffer's memory now. It does nothing to a nil buffer.
// The garbage collector would release it too, but far too late, because it does not know the size.
func (b *Buffer) Free() {
	if b == nil {
		return
	}
	for _, replica := range b.replicas {
		replica.Free()
	}
	if b.handle != nil {
		_ = b.handle.Destroy() // nothing can be done if this fails
	}
	if b.counted {
		b.device.offline.allocate(-b.Bytes())
		b.counted = false
	}
}

func isCPU(client *pjrt.Client) bool { return strings.EqualFold(client.Platform(), "cpu") }

// asBytes returns the memory of values, without copying it.
func asBytes[T float32 | int32](values []T) []byte {
	const elementSize = 4
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), elementSize*len(values))
}
