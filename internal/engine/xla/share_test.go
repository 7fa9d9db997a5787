package xla_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// useNvidiaSMI stands in for a machine whose GPUs have 80 GiB each, of which different amounts are free.
func useNvidiaSMI(t *testing.T) {
	const script = `#!/bin/sh
case $1 in
--id=0) echo "81920, 81920" ;;
--id=1) echo "81920, 40960" ;;
--id=2) echo "81920, 1000" ;;
--id=3) echo "[N/A], [N/A]" ;;
--id=4) echo "82500, 81920, 580" ;;
--id=5) echo "81920, 81920, [N/A]" ;;
--id=0,1) printf '81920, 81920\n81920, 40960\n' ;;
*) exit 6 ;;
esac
`
	dir := t.TempDir()
	mt.Check(t, os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(script), 0o777))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
}

func TestAProcessTakesOnlyItsShareOfAGPU(t *testing.T) {
	useNvidiaSMI(t)
	expectLog := useMockGPU(t)
	for name, test := range map[string]struct {
		device, visible    string
		count, reserve     int
		fraction, reserved string
	}{
		"all of an idle GPU":       {"cuda", "", 1, 0, "0.950", "false"},
		"a reservation":            {"cuda:1", "", 1, 20 << 30, "0.250", "true"},
		"what is free":             {"cuda:1", "", 1, 0, "0.450", "false"},
		"a reservation not free":   {"cuda:1", "", 1, 40 << 30, "0.450", "false"},
		"the fuller of two":        {"cuda", "", 2, 0, "0.450", "false"},
		"a GPU under another name": {"cuda", "1,0", 1, 0, "0.450", "false"},
		"the driver's part":        {"cuda", "4", 1, 40 << 30, "0.500", "true"},
		"no driver's part known":   {"cuda", "5", 1, 40 << 30, "0.500", "true"},
		"unknown memory":           {"cuda:3", "", 1, 20 << 30, "0.950", "false"},
	} {
		t.Run(name, func(t *testing.T) {
			mt.Check(t, os.WriteFile(os.Getenv("MOCK_GPU_LOG"), nil, 0o666))
			t.Setenv("CUDA_VISIBLE_DEVICES", test.visible)
			mt.Must(xla.OpenReserving(test.device, test.count, test.reserve))(t)
			expectLog("memory_fraction = "+test.fraction, "preallocate = "+test.reserved)
		})
	}

	_, err := xla.Open("cuda:2", 1)
	expectError(t, err, "only 1.0 of its 85.9 GB free")
}

func TestRunningOutOfMemoryNamesTheShare(t *testing.T) {
	useNvidiaSMI(t)
	useMockGPU(t)
	device := mt.Must(xla.OpenReserving("cuda", 1, 20<<30))(t)
	_, err := device.Zeros(map[string]g.Shape{"a petabyte": g.F32.Of(1<<24, 1<<24)})
	expectError(t, cmp.Or(err, device.Wait()), "reserved 21.5 of the GPU's 85.9 GB")
}
