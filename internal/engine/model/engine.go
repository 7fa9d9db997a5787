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

// Engine is a device, and the way to compute on it.
type Engine struct {
	Device  *xla.Device
	Ops     nn.Ops
	DType   g.DType // of matrix products
	Kernels string  // their instruction set, or NoKernels
}

// OpenEngine takes the values of --device, --dtype and --devices, and reads RLPIPE_KERNELS.
func OpenEngine(device, dtype string, devices int) (Engine, error) {
	d, err := xla.Open(device, devices)
	if err != nil {
		return Engine{}, err
	}
	return NewEngine(d, dtype, cmp.Or(os.Getenv("RLPIPE_KERNELS"), "auto"))
}

// NewEngine settles the choices that are "auto".
func NewEngine(d *xla.Device, dtype, kernels string) (Engine, error) {
	if !slices.Contains([]string{"auto", "avx512", "avx2", NoKernels}, kernels) {
		return Engine{}, fmt.Errorf("RLPIPE_KERNELS is %q; it can be auto, avx512, avx2 or none", kernels)
	}
	products := g.F32
	if dtype == "bf16" || dtype == "auto" && d.HasBF16() && (kernels != "avx2" || !d.IsCPU()) {
		products = g.BF16
	}
	plain, set := Engine{d, nn.Plain{Products: products}, products, NoKernels}, kernels
	if kernels == "auto" {
		set = append(kernel.Sets(products), NoKernels)[0]
	}
	if set == NoKernels || !d.IsCPU() {
		return plain, nil
	}
	ops, err := kernel.New(d, set, products)
	switch {
	case err == nil:
		return Engine{d, ops, products, set}, nil
	case kernels == "auto": // the user's own plugin may not take kernels, and String tells them
		return plain, nil
	}
	return Engine{}, fmt.Errorf("RLPIPE_KERNELS: %w", err)
}

// Spare is the device's memory less what a pipeline holds of the model: a copy to sample from, and
// one to train, which with every weight trained has a gradient and two moments in float32, shared out among the devices.
func (e Engine) Spare(c *Config, full bool) int {
	each, held := 2*e.DType.Size(), 0
	if full {
		each = e.DType.Size() + (4*4+len(e.Device.Peers())-1)/len(e.Device.Peers())
	}
	for _, dims := range c.Shapes() {
		held += each * g.F32.Of(dims...).Len()
	}
	return max(e.Device.Memory()/16, e.Device.Memory()-held)
}

func (e Engine) String() string {
	switch {
	case e.Kernels != NoKernels:
		return fmt.Sprintf("%s in %s with %s kernels", e.Device, e.DType, e.Kernels)
	case e.Device.IsCPU():
		return fmt.Sprintf("%s in %s without kernels", e.Device, e.DType)
	}
	return fmt.Sprintf("%s in %s", e.Device, e.DType)
}
