package xla

// This file shards, copies and sums tensors across the devices of one process.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Peers returns the devices that were opened together, including this one.
func (d *Device) Peers() []*Device { return d.peers }

// Shard assigns each of the named tensors to one of the peers, so that they all hold about the same amount.
// It gives the largest remaining tensor to the device that has the least so far.
func (d *Device) Shard(dims map[string][]int, names []string) map[*Device][]string {
	if d.isJoined {
		return map[*Device][]string{d: names}
	}
	elements := func(name string) int { return graph.F32.Of(dims[name]...).Len() }
	largestFirst := func(a, b string) int { return cmp.Or(elements(b)-elements(a), cmp.Compare(a, b)) }

	assigned := map[*Device][]string{}
	loads := make([]int, len(d.peers))
	for _, name := range slices.SortedFunc(slices.Values(names), largestFirst) {
		lightest := slices.Index(loads, slices.Min(loads))
		peer := d.peers[lightest]
		assigned[peer] = append(assigned[peer], name)
		loads[lightest] += elements(name)
	}
	return assigned
}

// Replicate copies the buffers to every peer, so that no program has to fetch them. They must not change afterwards.
func (v Values) Replicate() {
	for _, b := range v {
		for _, peer := range b.device.peers {
			if b.existingOn(peer) == nil && !b.device.isJoined {
				b.replicas = append(b.replicas, b.copyTo(peer))
			}
		}
	}
}

// MoveTo moves every buffer to the device d.
func (v Values) MoveTo(d *Device) {
	for name, b := range v {
		if b.device != d {
			v[name] = b.copyTo(d)
			b.Free()
		}
	}
}

// existingOn returns b or its replica on d, or nil if d has neither.
func (b *Buffer) existingOn(d *Device) *Buffer {
	if b.device == d {
		return b
	}
	for _, replica := range b.replicas {
		if replica.device == d {
			return replica
		}
	}
	return nil
}

// readableOn returns a buffer on d with b's contents. If that is a temporary copy, the caller must free it.
func (b *Buffer) readableOn(d *Device) (local *Buffer, isTemporary bool) {
	local = b.existingOn(d)
	if local != nil {
		return local, false
	}
	return b.copyTo(d), true
}

func (b *Buffer) copyTo(d *Device) *Buffer {
	if d.offline != nil {
		return d.newOfflineBuffer(b.Shape)
	}
	if b.err != nil {
		return &Buffer{Shape: b.Shape, Skip: b.Skip, device: d, err: b.err}
	}
	handle, err := b.handle.CopyToDevice(d.pjrtDevice())
	if err != nil {
		err = fmt.Errorf("copying %d bytes between devices: %w", b.Bytes(), firstLine(err))
	}
	return &Buffer{Shape: b.Shape, Skip: b.Skip, device: d, handle: handle, err: err}
}

// sumSuffix ends the names of an all-reduce's results. A result with the same name as an argument would overwrite it.
const sumSuffix = " sum"

// AllReduce sums buffers over the peers. Parts[i] holds the buffers of peer i, with the names and shapes of parts[0].
// If there are fewer parts than peers, the remaining peers contribute zeros. Each peer gets its own copy of the sums.
func (d *Device) AllReduce(parts []Values) ([]Values, error) {
	type allReduceKey string
	build := func() graph.Program { return allReduceProgram(parts[0], len(d.peers)) }
	p, err := d.cachedProgram(allReduceKey(parts[0].Shapes()), len(d.peers), build)
	if err != nil {
		return nil, err
	}

	shapes := map[string]graph.Shape{}
	for name, b := range parts[0] {
		shapes[name] = b.Shape
	}
	parts = slices.Clone(parts)
	for _, idlePeer := range d.peers[len(parts):] {
		zeros, err := idlePeer.Zeros(shapes)
		defer zeros.Free()
		if err != nil {
			return nil, err
		}
		parts = append(parts, zeros)
	}

	var inputs []*Buffer
	for _, part := range parts {
		for _, argument := range p.arguments {
			inputs = append(inputs, part[argument.Name])
		}
	}
	outputs, err := p.execute(d.peers, inputs)
	if err != nil {
		return nil, err
	}

	var sumsByPeer []Values
	for peerOutputs := range slices.Chunk(outputs, len(p.results)) {
		sums := Values{}
		for i, result := range p.results {
			sums[strings.TrimSuffix(result.Name, sumSuffix)] = peerOutputs[i]
		}
		sumsByPeer = append(sumsByPeer, sums)
	}
	return sumsByPeer, nil
}

func allReduceProgram(values Values, devices int) graph.Program {
	sums := graph.Named{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		sums[name+sumSuffix] = graph.SumOverDevices(values.Param(name), devices)
	}
	return graph.Build(sums, nil).Replicated(devices)
}
