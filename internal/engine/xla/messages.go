package xla

// This file sends Go values between the ranks of a mesh. They travel by the same collectives as tensors do.

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A messenger moves bytes between ranks, which all know the lengths.
type messenger interface {
	// Broadcast overwrites data with that of rank 0.
	Broadcast(data []byte) error
	// AllGather fills whole with every rank's part, in the order of the ranks. The parts have equal lengths.
	AllGather(part, whole []byte) error
}

func (m Mesh) messenger() messenger {
	if m.host() != nil {
		return m.host()
	}
	return deviceMessenger{Mesh: m, exchange: m.exchangeChunk}
}

// lengthBytes is the size of the length that goes ahead of each message.
const lengthBytes = 8

func lengthOf(message []byte) []byte {
	return binary.LittleEndian.AppendUint64(nil, uint64(len(message)))
}

func encode(value any) ([]byte, error) {
	var message bytes.Buffer
	err := gob.NewEncoder(&message).Encode(value)
	return message.Bytes(), err
}

func decode[T any](message []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(message)).Decode(&value)
	return value, err
}

// Broadcast returns rank 0's value on every rank. The others get a copy of its exported fields.
func Broadcast[T any](m Mesh, value T) (T, error) {
	if m.Ranks() == 1 || m.Err() != nil {
		return value, m.Err()
	}
	var message []byte
	var err error
	if m.Leads() {
		if message, err = encode(value); err != nil {
			return value, err
		}
	}
	length := lengthOf(message)
	if err := m.messenger().Broadcast(length); err != nil {
		return value, err
	}
	message = withLength(message, int(binary.LittleEndian.Uint64(length)))
	if err := m.messenger().Broadcast(message); err != nil || m.Leads() {
		return value, err
	}
	return decode[T](message)
}

// Collect returns a copy of every rank's value, in the order of the ranks.
func Collect[T any](m Mesh, value T) ([]T, error) {
	if m.Ranks() == 1 || m.Err() != nil {
		return []T{value}, m.Err()
	}
	message, err := encode(value)
	if err != nil {
		return nil, err
	}
	lengths := make([]byte, m.Ranks()*lengthBytes)
	if err := m.messenger().AllGather(lengthOf(message), lengths); err != nil {
		return nil, err
	}
	longest := 0
	for length := range slices.Chunk(lengths, lengthBytes) {
		longest = max(longest, int(binary.LittleEndian.Uint64(length)))
	}
	messages := make([]byte, m.Ranks()*longest)
	if err := m.messenger().AllGather(withLength(message, longest), messages); err != nil {
		return nil, err
	}
	values := make([]T, m.Ranks())
	for rank := range values {
		if values[rank], err = decode[T](messages[rank*longest:]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// A deviceMessenger sends bytes through the devices, as int32 tensors. Each rank speaks through its first device.
type deviceMessenger struct {
	Mesh
	exchange func(collective chunkCollective, sent []byte) (received []byte, err error)
}

// A chunkCollective is one of the two programs of a deviceMessenger.
type chunkCollective int

const (
	sumChunks chunkCollective = iota
	joinChunks
)

// chunkBytes is the one size of those tensors, so that two programs serve all messages.
const chunkBytes = 128 << 10

// Broadcast is an all-reduce to which all other replicas add zeros.
func (m deviceMessenger) Broadcast(data []byte) error {
	for chunk := range slices.Chunk(data, chunkBytes) {
		var sent []byte
		if m.Leads() {
			sent = chunk
		}
		received, err := m.exchange(sumChunks, sent)
		if err != nil {
			return err
		}
		if !m.Leads() {
			copy(chunk, received)
		}
	}
	return nil
}

func (m deviceMessenger) AllGather(part, whole []byte) error {
	for start := 0; start < len(part); start += chunkBytes {
		chunk := part[start:min(start+chunkBytes, len(part))]
		received, err := m.exchange(joinChunks, chunk)
		if err != nil {
			return err
		}
		for rank := range m.Ranks() {
			ofRank := received[rank*len(m.Local())*chunkBytes:][:len(chunk)]
			if m.device.offline != nil {
				ofRank = chunk // each simulated host says what this one says
			}
			copy(whole[rank*len(part)+start:], ofRank)
		}
	}
	return nil
}

// exchangeChunk runs a collective on one chunk, which is sent on the first device and zeros on the others.
func (m Mesh) exchangeChunk(collective chunkCollective, sent []byte) ([]byte, error) {
	shape := graph.I32.Of(chunkBytes / graph.I32.Size())
	build := func() graph.Program {
		chunk := graph.Param("sent", shape)
		received := graph.SumOverDevices(chunk, m.Size())
		if collective == joinChunks {
			received = graph.GatherShards(chunk, m.Size()*shape.Len(), m.Size())
		}
		return graph.Build(graph.Named{"received": received}, nil)
	}
	var scopes [][]Scope
	for _, d := range m.Local() {
		input := Values{"sent": d.Upload(shape, withLength(sent, chunkBytes))}
		defer input.Free()
		scopes = append(scopes, []Scope{input})
		sent = nil
	}
	results, err := m.device.RunTogether(collective, build, scopes)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		defer result.Free()
	}
	received, err := results[0]["received"].Ints()
	return asBytes(received), err
}
