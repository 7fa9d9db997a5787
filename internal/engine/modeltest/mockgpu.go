package modeltest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// MockGPU builds a plugin that says it is CUDA and computes on the CPU, and returns its path for RLPIPE_PLUGIN.
// With it a test takes the paths of a GPU, such as running ahead of the device.
func MockGPU(t testing.TB) string {
	t.Helper()
	gopjrt, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/gomlx/gopjrt").Output()
	if err != nil {
		t.Skipf("the mock GPU needs PJRT's header, from Go's module cache: %v", err)
	}
	path := filepath.Join(t.TempDir(), "mock_cuda.so")
	output, err := exec.Command("cc", "-shared", "-fPIC", "-o", path,
		"-I", filepath.Join(strings.TrimSpace(string(gopjrt)), "pjrt"),
		fmt.Sprintf("-DCPU_PLUGIN=%q", Must(plugin.CPU.Path())(t)),
		testdata("mockgpu", "mockgpu.c"), "-ldl").CombinedOutput()
	if err != nil {
		t.Fatalf("building the mock GPU: %v\n%s", err, output)
	}
	return path
}
