package xla

// This file makes the devices of one process look like one, for tensor parallelism.

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Joined returns a device that stands for all of d's peers, which must be all the replicas that there are.
//
// Each of its buffers has a part on every peer, and the buffer's shape is that of one part. An upload gives all parts
// the same contents, and [Device.Join] makes buffers whose parts differ. Reading a buffer reads the first part.
// A program runs on all peers together, each on its own parts, so it may hold collectives.
func (d *Device) Joined() *Device {
	if len(d.peers) == 1 {
		return d
	}
	return d.joined
}

// Parts returns the number of parts in each of the device's buffers. It is 1 unless the device is [Device.Joined].
func (d *Device) Parts() int {
	if d.isJoined {
		return len(d.peers)
	}
	return 1
}

// Join returns buffers of a joined device. They take over parts[i], which holds the buffers of peer i.
func (d *Device) Join(parts []Values) Values {
	joined := Values{}
	for name := range parts[0] {
		joined[name] = d.join(func(peer *Device) *Buffer { return parts[peer.number][name] })
	}
	return joined
}

func (d *Device) join(partOn func(peer *Device) *Buffer) *Buffer {
	b := &Buffer{device: d}
	for _, peer := range d.peers {
		part := partOn(peer)
		b.Shape = part.Shape
		b.parts = append(b.parts, part)
		b.err = cmp.Or(b.err, part.err)
	}
	return b
}

// forEachPart returns the program that every peer of a joined device runs. On any other device it changes nothing.
func (d *Device) forEachPart(program graph.Program) graph.Program {
	if d.isJoined {
		return program.Replicated(d.Parts())
	}
	return program
}

func (p *Program) executeJoined(d *Device, inputs []*Buffer) ([]*Buffer, error) {
	var inputParts []*Buffer
	for number := range d.peers {
		for _, input := range inputs {
			inputParts = append(inputParts, input.parts[number])
		}
	}
	outputParts, err := p.execute(d.peers, inputParts)
	if err != nil {
		return nil, err
	}
	p.releaseDonated(inputs)

	outputsByPeer := slices.Collect(slices.Chunk(outputParts, len(p.results)))
	outputs := make([]*Buffer, len(p.results))
	for i := range outputs {
		outputs[i] = d.join(func(peer *Device) *Buffer { return outputsByPeer[peer.number][i] })
	}
	return outputs, nil
}
