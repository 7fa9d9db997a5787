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
	var groups []Group
	for _, name := range slices.Sorted(maps.Keys(dims)) {
		groups = append(groups, Group{
			DType:   dtype,
			Entries: []Entry{{Name: name, Dims: dims[name]}},
			Data:    func() ([]byte, error) { return data(name) },
		})
	}
	return WriteInOrder(w, groups)
}

// An Entry names one tensor of a file that is being written.
type Entry struct {
	Name string
	Dims []int
}

// A Group is tensors of one type that follow each other in a file, and whose data is made in one piece.
type Group struct {
	DType   string // "F32", "BF16" or "F16"
	Entries []Entry
	Data    func() ([]byte, error) // returns the entries' bytes, end to end
}

// WriteInOrder is like [Write], but stores the tensors in the order of their groups.
func WriteInOrder(w io.Writer, groups []Group) error {
	header, err := encodeHeader(groups)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, group := range groups {
		bytes, err := group.Data()
		if err != nil {
			return err
		}
		var size int64
		for _, entry := range group.Entries {
			size += entry.size(group.DType)
		}
		if int64(len(bytes)) != size {
			first := group.Entries[0]
			return fmt.Errorf("%s has %d bytes for %s%v", first.Name, len(bytes), group.DType, first.Dims)
		}
		if _, err := w.Write(bytes); err != nil {
			return err
		}
	}
	return nil
}

func (e Entry) size(dtype string) int64 {
	size := int64(bytesPerElement[dtype])
	for _, d := range e.Dims {
		size *= int64(d)
	}
	return size
}

// encodeHeader returns all of a file that comes before the data.
func encodeHeader(groups []Group) ([]byte, error) {
	entries := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	var end int64
	for _, group := range groups {
		for _, entry := range group.Entries {
			size := entry.size(group.DType)
			shape := append([]int{}, entry.Dims...) // A scalar's shape must be [], and not null.
			entries[entry.Name] = headerEntry{DType: group.DType, Shape: shape, Offsets: [2]int64{end, end + size}}
			end += size
		}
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
