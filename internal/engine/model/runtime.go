package model

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/kernel"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// NoKernels names plain StableHLO among the choices of kernels.
const NoKernels = "none"

// A Runtime is a device, and the way to compute on it.
type Runtime struct {
	Device  *xla.Device
	Ops     nn.Ops
	DType   g.DType // of matrix products
	Kernels string  // their instruction set, or NoKernels
}

// OpenRuntime takes the values of --device, --dtype and --devices, and reads RLPIPE_KERNELS.
func OpenRuntime(deviceName, dtype string, devices int) (Runtime, error) {
	device, err := xla.Open(deviceName, devices)
	if err != nil {
		return Runtime{}, err
	}
	return NewRuntime(device, dtype, cmp.Or(os.Getenv("RLPIPE_KERNELS"), "auto"))
}

// NewRuntime resolves a dtype or kernels of "auto" to the fastest that the device has.
func NewRuntime(device *xla.Device, dtype, kernels string) (Runtime, error) {
	if !slices.Contains([]string{"auto", "avx512", "avx2", NoKernels}, kernels) {
		return Runtime{}, fmt.Errorf("RLPIPE_KERNELS is %q; it can be auto, avx512, avx2 or none", kernels)
	}
	products := g.F32
	fastBF16 := device.HasBF16() && (kernels != "avx2" || !device.IsCPU())
	if dtype == "bf16" || dtype == "auto" && fastBF16 {
		products = g.BF16
	}
	plain := Runtime{Device: device, Ops: nn.Plain{MatmulType: products}, DType: products, Kernels: NoKernels}

	set := kernels
	if kernels == "auto" {
		fastestFirst := append(kernel.InstructionSets(products), NoKernels)
		set = fastestFirst[0]
	}
	if set == NoKernels || !device.IsCPU() {
		return plain, nil
	}
	ops, err := kernel.New(device, set, products)
	if err != nil && kernels == "auto" {
		return plain, nil //nolint:nilerr // the user's own plugin may take no kernels, and String tells them
	}
	if err != nil {
		return Runtime{}, fmt.Errorf("RLPIPE_KERNELS: %w", err)
	}
	return Runtime{Device: device, Ops: ops, DType: products, Kernels: set}, nil
}

// SpareMemory is the bytes of the device that are left once a pipeline has its two copies of the model there:
// one to sample from, and one to train. It is never less than a sixteenth of the device.
func (r Runtime) SpareMemory(config *Config, trainsEveryWeight bool) int {
	bytesPerWeight := 2 * r.DType.Size()
	if trainsEveryWeight {
		// The weight, its gradient and two moments are float32, and are shared out among the devices.
		trained := 4 * g.F32.Size()
		devices := len(r.Device.Peers())
		bytesPerWeight = r.DType.Size() + (trained+devices-1)/devices
	}
	held := 0
	for _, weight := range config.Weights() {
		held += bytesPerWeight * g.F32.Of(weight.Dims...).Len()
	}
	return max(r.Device.Memory()/16, r.Device.Memory()-held)
}

// String describes the runtime for the log.
func (r Runtime) String() string {
	switch {
	case r.Kernels != NoKernels:
		return fmt.Sprintf("%s in %s with %s kernels", r.Device, r.DType, r.Kernels)
	case r.Device.IsCPU():
		return fmt.Sprintf("%s in %s without kernels", r.Device, r.DType)
	default:
		return fmt.Sprintf("%s in %s", r.Device, r.DType)
	}
}
