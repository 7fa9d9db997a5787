package doctor

// This file describes the hardware and the other software of the machine.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// cpuFeatures lists the features that bear on speed, by their flags in /proc/cpuinfo.
var cpuFeatures = []struct{ flag, name string }{
	{"avx2", "AVX2"},
	{"avx512f", "AVX-512"},
	{"avx512_bf16", "AVX-512 BF16"},
	{"amx_bf16", "AMX"},
	{"asimd", "NEON"},
	{"bf16", "BF16"},
}

func describeProcessor() (string, error) {
	const cpuinfo = "/proc/cpuinfo"
	model := cmp.Or(procField(cpuinfo, "model name"), runtime.GOARCH)
	facts := []string{model, fmt.Sprintf("%d cores", runtime.NumCPU())}

	// The field is called "flags" on x86-64, and "Features" on AArch64.
	flags := strings.Fields(procField(cpuinfo, "flags") + " " + procField(cpuinfo, "Features"))
	for _, feature := range cpuFeatures {
		if slices.Contains(flags, feature.flag) {
			facts = append(facts, feature.name)
		}
	}
	if !slices.Contains(flags, "avx512_bf16") && !slices.Contains(flags, "bf16") {
		facts = append(facts, "no bf16 instructions")
	}
	return strings.Join(facts, ", "), nil
}

const (
	kibibyte = 1 << 10
	gibibyte = 1 << 30
)

func describeMemory() (string, error) {
	total := meminfoBytes("MemTotal")
	if total == 0 {
		return "", errors.New("cannot read /proc/meminfo")
	}
	text := fmt.Sprintf("%.1f GiB, %.1f available", total/gibibyte, meminfoBytes("MemAvailable")/gibibyte)

	// The file is missing, or holds "max", if there is no limit.
	limitText, _ := os.ReadFile("/sys/fs/cgroup/memory.max")
	limit, err := strconv.ParseFloat(strings.TrimSpace(string(limitText)), 64)
	if err == nil {
		text += fmt.Sprintf(", limited to %.1f in this container", limit/gibibyte)
	}
	return text, nil
}

// meminfoBytes returns a field of /proc/meminfo, or 0 if it cannot be read.
func meminfoBytes(field string) float64 {
	value, _ := strconv.ParseFloat(strings.TrimSuffix(procField("/proc/meminfo", field), " kB"), 64)
	return value * kibibyte
}

func describeDriver() (string, error) {
	if !plugin.HasDriver() {
		return "", errors.New("only --device cuda needs one")
	}
	return cmp.Or(procField("/proc/driver/nvidia/version", "NVRM version"), "loaded"), nil
}

func describeCUDAPlugin() (string, error) {
	found, err := plugin.FindCUDA()
	return fmt.Sprintf("%s, with NVIDIA's compiler from %s", found.Path, cmp.Or(found.DataDir, "nowhere")), err
}

func describeModelCache() (string, error) {
	dir, err := hub.CacheDir()
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(dir) // the folder does not exist before the first download
	models := 0
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "models--") {
			models++
		}
	}
	text := fmt.Sprintf("%s, models: %d", dir, models)
	if hub.Offline() {
		text += ", offline (HF_HUB_OFFLINE)"
	}
	return text, nil
}

// findProgram returns the check for a program in PATH. NeededFor tells the user whether its absence matters.
func findProgram(name, neededFor string) func() (string, error) {
	return func() (string, error) {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("not in PATH: %s", neededFor)
		}
		return path, nil
	}
}

// procField returns the value of the first line "name: value" in a file under /proc, or "" if there is none.
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		key, value, found := strings.Cut(line, ":")
		if found && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
