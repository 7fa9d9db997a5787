package xla

// This file finds out how much memory a device has.

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// assumedMemory is for a device whose memory cannot be found out.
	assumedMemory = 16 << 30

	cgroupMembership = "/proc/self/cgroup"
	cgroupRoot       = "/sys/fs/cgroup"
)

// Memory returns the bytes that the device has for this job. It does not depend on how much is in use,
// so the batch sizes that follow from it are the same whenever a run resumes on the same machine.
func (d *Device) Memory() int {
	if d.memory != 0 {
		return d.memory
	}
	if d.IsCPU() {
		d.memory = hostMemory(cgroupMembership, cgroupRoot) / len(d.peers)
	} else {
		d.memory = gpuMemory(d.plugin.Index)
	}
	return d.memory
}

// hostMemory returns the machine's memory, or less if a control group limits it, as under Slurm or Docker.
// Membership is the file that lists this process's groups, and root is where the groups are mounted.
func hostMemory(membership, root string) int {
	memory := assumedMemory
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err == nil {
		memory = int(info.Totalram) * int(info.Unit)
	}
	for _, file := range cgroupLimitFiles(membership, root) {
		// Most of the files do not exist, or hold "max".
		text, _ := os.ReadFile(file)
		limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err == nil {
			memory = min(memory, limit)
		}
	}
	return memory
}

// cgroupLimitFiles returns the files that may hold a limit on memory, for the process's groups and their parents.
func cgroupLimitFiles(membership, root string) []string {
	var files []string
	lines, _ := os.ReadFile(membership) // without this file there is no limit to find
	for line := range strings.Lines(string(lines)) {
		// A line is ID:CONTROLLER:GROUP. In version 2 of control groups, the controller is empty.
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, ok := strings.Cut(rest, ":")
		if !ok || (controller != "" && controller != "memory") {
			continue
		}
		for group = filepath.Join("/", group); ; group = filepath.Dir(group) {
			dir := filepath.Join(root, controller, group)
			files = append(files, filepath.Join(dir, "memory.max"), filepath.Join(dir, "memory.limit_in_bytes"))
			if group == "/" {
				break
			}
		}
	}
	return files
}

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
