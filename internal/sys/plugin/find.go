// Package plugin finds and installs the PJRT plugins through which rlpipe reaches XLA.
package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// Plugin is a PJRT plugin on disk, and the device that was asked of it.
type Plugin struct {
	Path    string // absolute path of the shared library
	CUDA    bool
	Index   int    // the N of cuda:N, else 0
	DataDir string // for --xla_gpu_cuda_data_dir: holds bin/ptxas; empty when there is none
}

// Kind is a plugin that rlpipe can install.
type Kind struct {
	name    string
	wheels  []wheel // the plugin, then what it needs
	library string  // the shared library's path inside the wheel
	setup   string  // the command that installs it
}

// The pinned plugins.
var (
	CPU  = Kind{"cpu", cpuWheels, "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so", "rlpipe setup"}
	CUDA = Kind{"cuda13", cudaWheels, "jax_plugins/xla_cuda13/xla_cuda_plugin.so", "rlpipe setup --cuda"}
)

// driverFiles exist when an NVIDIA driver is loaded; the last is its library under WSL.
var driverFiles = []string{"/proc/driver/nvidia/version", "/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"}

// Find returns the plugin for a device: "auto", "cpu", "cuda" or "cuda:N".
// RLPIPE_PLUGIN wins over what is in the cache. "auto" takes CUDA only when
// its plugin is installed and an NVIDIA driver is loaded.
func Find(device string) (Plugin, error) {
	family, index, err := parseDevice(device)
	if err != nil {
		return Plugin{}, err
	}
	if path := os.Getenv("RLPIPE_PLUGIN"); path != "" {
		return named(path, family, index)
	}
	if family != "cpu" {
		path, err := CUDA.Path()
		switch {
		case err == nil && (family == "cuda" || HasDriver()):
			return Plugin{Path: path, CUDA: true, Index: index, DataDir: cudaDataDir(path)}, nil
		case family == "cuda":
			return Plugin{}, err
		}
	}
	path, err := CPU.Path()
	return Plugin{Path: path}, err
}

func parseDevice(device string) (family string, index int, err error) {
	switch device {
	case "", "auto":
		return "auto", 0, nil
	case "cpu", "cuda":
		return device, 0, nil
	}
	if digits, ok := strings.CutPrefix(device, "cuda:"); ok {
		if n, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return "cuda", int(n), nil
		}
	}
	return "", 0, fmt.Errorf("unknown device %q: use auto, cpu, cuda or cuda:N", device)
}

// named describes the user's own plugin. Only loading it would tell its
// platform for certain, so the file's name decides, and after that the device.
func named(path, family string, index int) (Plugin, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Plugin{}, fmt.Errorf("RLPIPE_PLUGIN: %w", err)
	}
	if !isFile(path) {
		return Plugin{}, fmt.Errorf("RLPIPE_PLUGIN names %s, which is not a file: correct it, or unset it and run `rlpipe setup`", path)
	}
	name := strings.ToLower(filepath.Base(path))
	forCUDA, forCPU := strings.Contains(name, "cuda"), strings.Contains(name, "cpu")
	if forCUDA && family == "cpu" || forCPU && !forCUDA && family == "cuda" {
		return Plugin{}, fmt.Errorf("RLPIPE_PLUGIN names %s, which is not for the device %s: unset it, or use --device auto", path, family)
	}
	if forCUDA || family == "cuda" {
		return Plugin{Path: path, CUDA: true, Index: index, DataDir: cudaDataDir(path)}, nil
	}
	return Plugin{Path: path}, nil
}

// cudaDataDir looks for NVIDIA's compiler in pip's layout beside a plugin.
func cudaDataDir(library string) string {
	for _, name := range []string{"cu13", "cuda_nvcc"} {
		dir := filepath.Join(filepath.Dir(library), "..", "..", "nvidia", name)
		if isFile(filepath.Join(dir, "bin", "ptxas")) {
			return dir
		}
	}
	return ""
}

// HasDriver reports whether an NVIDIA driver is loaded.
func HasDriver() bool {
	for _, path := range driverFiles {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return false
}

// Path returns the installed plugin's library, or an error that says how to install it.
func (k Kind) Path() (string, error) {
	dir, err := k.dir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, k.library)
	if !isFile(path) {
		return "", fmt.Errorf("the XLA plugin for %s is not installed in %s: run `%s`", k.name, filepath.Dir(dir), k.setup)
	}
	return path, nil
}

// dir names the processor too, because the nodes of a cluster share one home.
func (k Kind) dir() (string, error) {
	cache := os.Getenv("RLPIPE_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no cache folder (%w): set RLPIPE_CACHE", err)
		}
		cache = filepath.Join(user, "rlpipe")
	}
	return filepath.Abs(filepath.Join(cache, "plugins", k.name+"-"+k.wheels[0].version+"-"+runtime.GOARCH))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
