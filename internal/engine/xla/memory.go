package xla

// This file finds out how much memory a device has.

import (
	"cmp"

	"github.com/rlpipe/rlpipe/internal/sys/memory"
)

// assumedMemory is for a device whose memory cannot be found out.
const assumedMemory = 16 << 30

// Memory returns the bytes that the device has for this job. It does not depend on how much is in use,
// so the batch sizes that follow from it are the same whenever a run resumes on the same machine.
func (d *Device) Memory() int {
	if d.memory != 0 {
		return d.memory
	}
	if d.IsCPU() {
		d.memory = hostMemory() / len(d.peers)
	} else {
		d.memory = cmp.Or(d.share.cardBytes, assumedMemory)
	}
	return d.memory
}

func hostMemory() int { return cmp.Or(int(memory.Limit()), assumedMemory) }
