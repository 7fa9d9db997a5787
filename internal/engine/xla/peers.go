package xla

// This file places and copies tensors among the devices of one process.

import (
	"cmp"
	"fmt"
	"slices"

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

// DropReplicas undoes Replicate, so that the buffers may change again.
func (v Values) DropReplicas() {
	for _, b := range v {
		for _, replica := range b.replicas {
			replica.Free()
		}
		b.replicas = nil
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
