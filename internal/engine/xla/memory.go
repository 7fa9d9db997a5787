package xla

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// unknownMemory is assumed of a device that will not tell.
const unknownMemory = 16 << 30

const cgroupList, cgroupRoot = "/proc/self/cgroup", "/sys/fs/cgroup"

// Memory is how many bytes the device has for this job. It does not depend on what is in use, so
// sizes that follow from it are the same whenever a run resumes on the same machine.
func (d *Device) Memory() int {
	if d.memory == 0 {
		if d.IsCPU() {
			d.memory = hostMemory(cgroupList, cgroupRoot) / len(d.peers)
		} else {
			d.memory = cardMemory(d.plugin.Index)
		}
	}
	return d.memory
}

// hostMemory is the machine's memory, or less if a control group says so, as under Slurm or Docker.
func hostMemory(membership, root string) int {
	memory := unknownMemory
	if info := new(unix.Sysinfo_t); unix.Sysinfo(info) == nil {
		memory = int(info.Totalram) * int(info.Unit)
	}
	groups, _ := os.ReadFile(membership) // without it there is no limit to find
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && fields[1] != "memory" {
			continue
		}
		for group := filepath.Join("/", fields[2]); ; group = filepath.Dir(group) {
			for _, name := range []string{"memory.max", "memory.limit_in_bytes"} { // versions 2 and 1
				text, _ := os.ReadFile(filepath.Join(root, fields[1], group, name))
				if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
					memory = min(memory, limit)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return memory
}

func cardMemory(index int) int {
	id := strconv.Itoa(index)
	if visible := strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ","); index < len(visible) && visible[index] != "" {
		id = visible[index]
	}
	text, _ := exec.Command("nvidia-smi", "--id="+id, "--query-gpu=memory.total", "--format=csv,noheader,nounits").Output()
	if mebibytes, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return mebibytes << 20
	}
	return unknownMemory
}
