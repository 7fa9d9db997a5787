package plugin

// This file finds a CUDA plugin that pip installed, as it does with JAX, and NVIDIA's compiler to go with it.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// pythonTimeout is generous, because a cluster's Python may live on a slow file system.
const pythonTimeout = 30 * time.Second

// systemToolkit is where NVIDIA's installers put the CUDA toolkit.
var systemToolkit = "/usr/local/cuda"

// FindCUDA returns the CUDA plugin that `rlpipe setup --cuda` installed, or else the one that python3 has.
func FindCUDA() (Plugin, error) {
	path, notInstalled := CUDA.Path()
	if notInstalled == nil {
		return cudaPlugin(path), nil
	}
	for _, dir := range pythonPath() {
		if isFile(filepath.Join(dir, CUDA.library)) {
			return pipPlugin(dir)
		}
	}
	return Plugin{}, notInstalled
}

// pythonPath returns the folders in which python3 looks for packages, or none if it does not run.
// Only Python can tell, as python3 may be a version manager's script, or belong to a virtual environment.
func pythonPath() []string {
	ctx, cancel := context.WithTimeout(context.Background(), pythonTimeout)
	defer cancel()
	python := exec.CommandContext(ctx, "python3", "-c", `import sys; print(*sys.path, sep="\n")`)
	python.WaitDelay = time.Second
	output, _ := python.Output()

	var dirs []string
	for dir := range strings.SplitSeq(string(output), "\n") {
		if filepath.IsAbs(dir) { // no library is loaded because it happens to be in the working folder
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// pipPlugin returns the CUDA plugin in a folder of packages. It refuses a version other than the pinned one,
// because rlpipe's kernels use parts of XLA that change between versions.
func pipPlugin(sitePackages string) (Plugin, error) {
	path := filepath.Join(sitePackages, CUDA.library)
	pinned := CUDA.wheels[0]
	record := strings.ReplaceAll(pinned.name, "-", "_") + "-" + pinned.version + ".dist-info"
	if !isFile(filepath.Join(sitePackages, record, "METADATA")) {
		return Plugin{}, fmt.Errorf("python3's %s is not version %s, which rlpipe is made for: "+
			"run `%s`, or try it anyway with RLPIPE_PLUGIN=%s", pinned.name, pinned.version, CUDA.setupCommand, path)
	}
	found := cudaPlugin(path)
	if found.DataDir == "" {
		return Plugin{}, fmt.Errorf("python3 has %s, but NVIDIA's compiler (ptxas and libdevice) is missing: "+
			"run `%s`, or set CUDA_HOME to a CUDA toolkit", pinned.name, CUDA.setupCommand)
	}
	return found, nil
}

func cudaPlugin(path string) Plugin {
	return Plugin{Path: path, CUDA: true, DataDir: findToolkit(path)}
}

// findToolkit returns the folder of NVIDIA's compiler, or "". It prefers wheels beside the plugin to the system's.
func findToolkit(library string) string {
	wheels := filepath.Join(filepath.Dir(library), "..", "..", "nvidia")
	candidates := []string{
		filepath.Join(wheels, "cu13"),
		filepath.Join(wheels, "cuda_nvcc"), // CUDA 12's layout
		os.Getenv("CUDA_HOME"),
		toolkitOfNVCC(),
		systemToolkit,
	}
	for _, dir := range candidates {
		hasAssembler := isFile(filepath.Join(dir, "bin", "ptxas"))
		hasMathLibrary := isFile(filepath.Join(dir, "nvvm", "libdevice", "libdevice.10.bc"))
		if dir != "" && hasAssembler && hasMathLibrary {
			return dir
		}
	}
	return ""
}

// toolkitOfNVCC returns the toolkit that holds the nvcc in PATH, or "".
func toolkitOfNVCC() string {
	nvcc, err := exec.LookPath("nvcc")
	if err == nil {
		nvcc, err = filepath.EvalSymlinks(nvcc)
	}
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(nvcc))
}
