package xla

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Peers lists the devices that were opened together, this one among them.
func (d *Device) Peers() []*Device { return d.peers }

// Spread gives each tensor a home among the peers, so that they hold about as much each.
func (d *Device) Spread(dims map[string][]int, names []string) map[*Device][]string {
	size := func(name string) int { return graph.F32.Of(dims[name]...).Len() }
	homes, loads := map[*Device][]string{}, make([]int, len(d.peers))
	for _, name := range slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Or(size(b)-size(a), cmp.Compare(a, b)) }) {
		least := slices.Index(loads, slices.Min(loads))
		homes[d.peers[least]], loads[least] = append(homes[d.peers[least]], name), loads[least]+size(name)
	}
	return homes
}

// Device is where the buffer lies.
func (b *Buffer) Device() *Device { return b.on }

func (b *Buffer) copyTo(d *Device) *Buffer {
	copied := &Buffer{Shape: b.Shape, Skip: b.Skip, on: d, err: b.err}
	if d.offline != nil {
		copied = d.newOffline(b.Shape)
	} else if b.err == nil {
		if copied.device, copied.err = b.device.CopyToDevice(d.client.AddressableDevices()[d.number]); copied.err != nil {
			copied.err = fmt.Errorf("copying %d bytes between devices: %w", b.Bytes(), oneLine(copied.err))
		}
	}
	return copied
}

// Replicate gives each peer a copy of buffers that will not change, so that no program need fetch them.
func (v Values) Replicate() {
	for _, b := range v {
		for _, d := range b.on.peers {
			if d != b.on && b.copyOn(d) == nil {
				b.copies = append(b.copies, b.copyTo(d))
			}
		}
	}
}

func (b *Buffer) copyOn(d *Device) *Buffer {
	if at := slices.IndexFunc(b.copies, func(c *Buffer) bool { return c.on == d }); at >= 0 {
		return b.copies[at]
	}
	return nil
}

// MoveTo puts every buffer on a device.
func (v Values) MoveTo(d *Device) {
	for name, b := range v {
		if b.on != d {
			v[name] = b.copyTo(d)
			b.Free()
		}
	}
}

// SumOver adds up a set of buffers from each peer in turn, with XLA's all-reduce, and gives each the sums.
// The first set names the buffers. A peer with none adds zeros.
func (d *Device) SumOver(parts []Values) ([]Values, error) {
	names, shapes := slices.Sorted(maps.Keys(parts[0])), map[string]graph.Shape{}
	for name, b := range parts[0] {
		shapes[name] = b.Shape
	}
	type key string
	p, err := d.program(key(parts[0].Shapes()), len(d.peers), func() graph.Program {
		sums := graph.Named{}
		for _, name := range names {
			sums[name+" sum"] = graph.SumOverDevices(parts[0].Param(name), len(d.peers))
		}
		return graph.Build(sums, nil).Replicated(len(d.peers))
	})
	if err != nil {
		return nil, err
	}
	var inputs []*Buffer
	for i, peer := range d.peers {
		var part Values
		if i < len(parts) {
			part = parts[i]
		} else {
			part, err = peer.Zeros(shapes)
			defer part.Free()
			if err != nil {
				return nil, err
			}
		}
		for _, argument := range p.arguments {
			inputs = append(inputs, part[argument.Name])
		}
	}
	outputs, err := p.execute(d.peers, inputs)
	if err != nil {
		return nil, fmt.Errorf("XLA: %w", oneLine(err))
	}
	var sums []Values
	for own := range slices.Chunk(outputs, len(names)) {
		sums = append(sums, Values{})
		for i, result := range p.results {
			sums[len(sums)-1][strings.TrimSuffix(result.Name, " sum")] = own[i]
		}
	}
	return sums, nil
}
