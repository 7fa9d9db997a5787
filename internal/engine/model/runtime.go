package model

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/kernel"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// NoKernels is the value of RLPIPE_KERNELS that selects plain StableHLO in place of rlpipe's own kernels.
const NoKernels = "none"

// A Runtime is a device, with the precision and the implementation of the operations to use on it.
type Runtime struct {
	Device  *xla.Device
	Ops     nn.Ops
	DType   g.DType // the type to which matrix products round their operands
	Kernels string  // the instruction set of a CPU's kernels, or TritonKernels, or NoKernels

	// These are set only with TritonKernels. See checkedFor.
	checks   map[string]kernelCheck // by kernelNeeds
	skipped  []string               // the kernels that the user has turned off
	unneeded []string               // see WithoutDecoding
}

// OpenRuntime takes the values of --device, --dtype and --devices, and reads RLPIPE_KERNELS.
func OpenRuntime(deviceName, dtype string, devices int) (Runtime, error) {
	device, err := xla.Open(deviceName, devices)
	if err != nil {
		return Runtime{}, err
	}
	return RuntimeOn(device, dtype)
}

// RuntimeOn is OpenRuntime for a device that is open already.
func RuntimeOn(device *xla.Device, dtype string) (Runtime, error) {
	return NewRuntime(device, dtype, cmp.Or(os.Getenv("RLPIPE_KERNELS"), "auto"))
}

// NewRuntime resolves a dtype or kernels of "auto" to the fastest that the device has.
func NewRuntime(device *xla.Device, dtype, kernels string) (Runtime, error) {
	skipped := skippedKernels(kernels)
	if skipped != nil {
		kernels = "auto"
	}
	if !slices.Contains([]string{"auto", "avx512", "avx2", NoKernels}, kernels) {
		return Runtime{}, fmt.Errorf("RLPIPE_KERNELS is %q; it can be auto, avx512, avx2, none, or a list of no-%s",
			kernels, strings.Join(fused.Operations, ", no-"))
	}
	matmulType := g.F32
	fastBF16 := device.HasBF16() && (kernels != "avx2" || !device.IsCPU())
	if dtype == "bf16" || dtype == "auto" && fastBF16 {
		matmulType = g.BF16
	}
	plain := Runtime{Device: device, Ops: nn.Plain{MatmulType: matmulType}, DType: matmulType, Kernels: NoKernels}

	if !device.IsCPU() {
		if kernels == NoKernels || matmulType != g.BF16 {
			return plain, nil
		}
		return NewFusedRuntime(device, fused.XLA{}, skipped...), nil
	}

	set := kernels
	if kernels == "auto" {
		fastestFirst := append(kernel.InstructionSets(matmulType), NoKernels)
		set = fastestFirst[0]
	}
	if set == NoKernels {
		return plain, nil
	}
	ops, err := kernel.New(device, set, matmulType)
	if err != nil && kernels == "auto" {
		// A user's own plugin may not support custom calls. The log then says "without kernels".
		return plain, nil //nolint:nilerr // falling back is not an error
	}
	if err != nil {
		return Runtime{}, fmt.Errorf("RLPIPE_KERNELS: %w", err)
	}
	return Runtime{Device: device, Ops: ops, DType: matmulType, Kernels: set}, nil
}

// SpareMemory returns the bytes left on the device once it holds both sample's and update's copies of the model.
// The result is never less than a sixteenth of the device's memory.
func (r Runtime) SpareMemory(config *Config, trainsEveryWeight bool) int {
	bytesPerWeight := 2 * r.DType.Size()
	if trainsEveryWeight {
		// The weight, its gradient and two moments are float32, and are shared out among the devices.
		trained := 4 * g.F32.Size()
		devices := len(r.Device.Peers())
		bytesPerWeight = r.DType.Size() + (trained+devices-1)/devices
	}
	weightBytes := bytesPerWeight * config.CountWeights()
	return max(r.Device.Memory()/16, r.Device.Memory()-weightBytes)
}

// String describes the runtime for the log.
func (r Runtime) String() string {
	if r.Kernels == NoKernels {
		return fmt.Sprintf("%s in %s without kernels", r.Device, r.DType)
	}
	return fmt.Sprintf("%s in %s with %s kernels", r.Device, r.DType, r.Kernels)
}
