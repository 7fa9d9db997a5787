package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// alignment starts the data on a cache line, so that a reader can use a mapped file as it is.
const alignment = 64

// Write stores float32 tensors with these dimensions. It asks for their data one at a time, so that
// a model larger than the host's memory can be saved. The same tensors give the same bytes.
func Write(w io.Writer, dims map[string][]int, data func(name string) ([]byte, error)) error {
	return WriteAs(w, "F32", dims, data)
}

// WriteAs is Write for tensors of another type.
func WriteAs(w io.Writer, dtype string, dims map[string][]int, data func(name string) ([]byte, error)) error {
	names := slices.Sorted(maps.Keys(dims))
	entries := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	var end int64
	for _, name := range names {
		size := int64(sizes[dtype])
		for _, d := range dims[name] {
			size *= int64(d)
		}
		entries[name] = entry{dtype, append([]int{}, dims[name]...), [2]int64{end, end + size}}
		end += size
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	header = append(header, strings.Repeat(" ", -(8+len(header))&(alignment-1))...)

	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	for _, name := range names {
		bytes, err := data(name)
		if err != nil {
			return err
		}
		if !fills(dims[name], sizes[dtype], int64(len(bytes))) {
			return fmt.Errorf("%s has %d bytes for %s%v", name, len(bytes), dtype, dims[name])
		}
		if _, err := w.Write(bytes); err != nil {
			return err
		}
	}
	return nil
}
