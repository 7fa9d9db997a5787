// Package safetensors reads and writes the file format of Hugging Face's weights.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxHeader is the format's own limit on the JSON that lists a file's tensors.
const maxHeader = 100_000_000

// Tensor is a row-major array of little-endian numbers.
type Tensor struct {
	DType string // "F32", "BF16", ...
	Dims  []int
	Data  []byte

	mapped bool
}

type entry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

var sizes = map[string]int{"F32": 4, "BF16": 2, "F16": 2}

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
	if info.Size() < 8 {
		return nil, fmt.Errorf("%s is not a safetensors file: it has %d bytes", path, info.Size())
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	f := &File{mapped: mapped}
	if f.Tensors, err = parse(mapped); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Close unmaps the file.
func (f *File) Close() { _ = unix.Munmap(f.mapped) }

func parse(file []byte) (map[string]Tensor, error) {
	length, rest := binary.LittleEndian.Uint64(file), file[8:]
	if string(file[:8]) == "version " {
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
	data, tensors := rest[length:], map[string]Tensor{}
	for name, raw := range header {
		var e entry
		if err := json.Unmarshal(raw, &e); err != nil {
			return nil, fmt.Errorf("damaged header for %q: %w", name, err)
		}
		from, to := e.Offsets[0], e.Offsets[1]
		if from < 0 || from > to || to > int64(len(data)) {
			return nil, fmt.Errorf("the file is cut short: %q lies past its end", name)
		}
		if size, known := sizes[e.DType]; known && !fills(e.Shape, size, to-from) {
			return nil, fmt.Errorf("damaged header: %q has %d bytes for %s%v", name, to-from, e.DType, e.Shape)
		}
		tensors[name] = Tensor{e.DType, e.Shape, data[from:to:to], true}
	}
	return tensors, nil
}

func fills(dims []int, size int, bytes int64) bool {
	total := float64(size) // cannot overflow, and is exact up to any file's size
	for _, d := range dims {
		if d < 0 {
			return false
		}
		total *= float64(d)
	}
	return total == float64(bytes)
}

// Release says that a tensor of a File has been read, so its pages need no longer count towards
// this process. It can still be read again.
func (t Tensor) Release() {
	page := os.Getpagesize()
	if skip := -int(uintptr(unsafe.Pointer(unsafe.SliceData(t.Data)))) & (page - 1); t.mapped && len(t.Data)-skip >= page {
		_ = unix.Madvise(t.Data[skip:][:(len(t.Data)-skip)&-page], unix.MADV_DONTNEED) // only advice
	}
}
