package xla

// This file finds out how much memory a device has.

import (
	"cmp"
	"os"
	"os/exec"
	"strconv"
	"strings"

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
		d.memory = gpuMemory(d.plugin.Index)
	}
	return d.memory
}

func hostMemory() int { return cmp.Or(int(memory.Limit()), assumedMemory) }

// gpuMemory asks nvidia-smi for the memory of cuda:index.
// nvidia-smi ignores CUDA_VISIBLE_DEVICES, so this function maps the index through that variable.
func gpuMemory(index int) int {
	id := strconv.Itoa(index)
	visible := strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ",")
	if index < len(visible) && visible[index] != "" {
		id = visible[index]
	}
	query := exec.Command("nvidia-smi", "--id="+id, "--query-gpu=memory.total", "--format=csv,noheader,nounits")
	output, _ := query.Output()
	mebibytes, err := strconv.Atoi(strings.TrimSpace(string(output)))
	if err != nil {
		return assumedMemory
	}
	return mebibytes << 20
}
