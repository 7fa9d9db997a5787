// Package safetensors reads and writes the file format of Hugging Face's weights.
//
// A file is the length of its header as a little-endian uint64, a JSON header that lists the tensors, and their data.
// [Open] maps a file into memory (read.go), [Write] streams one out (write.go), and convert.go converts between
// float32, bfloat16 and float16.
package safetensors

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// lengthBytes is the size of the number that starts a file.
	lengthBytes = 8
	// maxHeader is the format's own limit on the size of the header.
	maxHeader = 100_000_000
)

// A Tensor is a row-major array of little-endian numbers.
type Tensor struct {
	DType string // "F32", "BF16", ...
	Dims  []int
	Data  []byte

	mapped bool // Data is part of a File
}

// A headerEntry describes one tensor. Its offsets count from the end of the header.
type headerEntry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// bytesPerElement has the types whose numbers this package can read.
var bytesPerElement = map[string]int{"F32": 4, "BF16": 2, "F16": 2}

// File is a file mapped into memory. Its tensors are read-only, and valid until Close.
type File struct {
	Tensors map[string]Tensor
	mapped  []byte
}

// Open maps the file at path. It checks the size of every floating-point tensor.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < lengthBytes {
		return nil, fmt.Errorf("%s is not a safetensors file: it has %d bytes", path, info.Size())
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	f := &File{mapped: mapped}
	f.Tensors, err = parse(mapped)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Close unmaps the file.
func (f *File) Close() { _ = unix.Munmap(f.mapped) }

// parse returns the tensors of a file, which share its memory.
func parse(file []byte) (map[string]Tensor, error) {
	length := binary.LittleEndian.Uint64(file)
	rest := file[lengthBytes:]
	if bytes.HasPrefix(file, []byte("version ")) {
		return nil, errors.New("this is a Git LFS pointer, not the weights; run `git lfs pull`")
	}
	if length > maxHeader || length > uint64(len(rest)) {
		return nil, errors.New("not a safetensors file, or cut short: its header does not fit")
	}
	var header map[string]json.RawMessage
	if err := json.Unmarshal(rest[:length], &header); err != nil {
		return nil, fmt.Errorf("damaged header: %w", err)
	}
	delete(header, "__metadata__")
	data := rest[length:]
	tensors := map[string]Tensor{}
	for name, raw := range header {
		var e headerEntry
		if err := json.Unmarshal(raw, &e); err != nil {
			return nil, fmt.Errorf("damaged header for %q: %w", name, err)
		}
		from := e.Offsets[0]
		to := e.Offsets[1]
		if from < 0 || from > to || to > int64(len(data)) {
			return nil, fmt.Errorf("the file is cut short: %q lies past its end", name)
		}
		if size, known := bytesPerElement[e.DType]; known && !isSizeOf(e.Shape, size, to-from) {
			return nil, fmt.Errorf("damaged header: %q has %d bytes for %s%v", name, to-from, e.DType, e.Shape)
		}
		tensors[name] = Tensor{DType: e.DType, Dims: e.Shape, Data: data[from:to:to], mapped: true}
	}
	return tensors, nil
}

// isSizeOf reports whether a tensor with these dimensions and this element size takes exactly size bytes.
func isSizeOf(dims []int, elementSize int, size int64) bool {
	total := float64(elementSize) // A float cannot overflow here, and is exact up to the size of any file.
	for _, d := range dims {
		if d < 0 {
			return false
		}
		total *= float64(d)
	}
	return total == float64(size)
}

// Release tells the kernel that a tensor of a [File] has been read, so that its pages no longer count towards
// the memory of this process. The tensor can still be read again.
func (t Tensor) Release() {
	if !t.mapped {
		return
	}
	// Only the pages that lie wholly inside the tensor are released.
	page := os.Getpagesize()
	address := uintptr(unsafe.Pointer(unsafe.SliceData(t.Data)))
	start := (page - int(address%uintptr(page))) % page
	length := (len(t.Data) - start) / page * page
	if length > 0 {
		_ = unix.Madvise(t.Data[start:start+length], unix.MADV_DONTNEED) // It is only advice.
	}
}
