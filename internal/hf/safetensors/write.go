package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

// alignment makes the data start at a cache-line boundary, so that a reader can use a mapped file as it is.
const alignment = 64

// Write stores float32 tensors with these dimensions. It asks for their data one at a time, so that
// a model larger than the host's memory can be saved. The same tensors give the same bytes.
func Write(w io.Writer, dims map[string][]int, data func(name string) ([]byte, error)) error {
	return WriteAs(w, "F32", dims, data)
}

// WriteAs is like [Write], for tensors of the given type.
func WriteAs(w io.Writer, dtype string, dims map[string][]int, data func(name string) ([]byte, error)) error {
	names := slices.Sorted(maps.Keys(dims))
	header, err := encodeHeader(dtype, names, dims)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, name := range names {
		bytes, err := data(name)
		if err != nil {
			return err
		}
		if !isSizeOf(dims[name], bytesPerElement[dtype], int64(len(bytes))) {
			return fmt.Errorf("%s has %d bytes for %s%v", name, len(bytes), dtype, dims[name])
		}
		if _, err := w.Write(bytes); err != nil {
			return err
		}
	}
	return nil
}

// encodeHeader returns all of a file that comes before the data, for tensors in the order of names.
func encodeHeader(dtype string, names []string, dims map[string][]int) ([]byte, error) {
	entries := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	var end int64
	for _, name := range names {
		size := int64(bytesPerElement[dtype])
		for _, d := range dims[name] {
			size *= int64(d)
		}
		shape := append([]int{}, dims[name]...) // A scalar's shape must be [], and not null.
		entries[name] = headerEntry{DType: dtype, Shape: shape, Offsets: [2]int64{end, end + size}}
		end += size
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	for (lengthBytes+len(header))%alignment != 0 {
		header = append(header, ' ')
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), nil
}
