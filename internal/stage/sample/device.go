package sample

import (
	"fmt"
	"io"
	"os"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// CheckDevice multiplies a small vector with itself on the configured device, and reports success to w. rlpipe doctor
// is built without XLA, so it runs sample --check-device to test that programs compile and run.
// With --tensor-parallel, the devices also add up their results.
func CheckDevice(w io.Writer, config Config) error {
	// A stored program would hide a compiler that no longer works.
	if err := os.Setenv(xla.CacheVariable, xla.CacheOff); err != nil {
		return err
	}
	devices := config.TensorParallel
	device, err := xla.Open(config.Device, devices)
	if err != nil {
		return err
	}
	runtime, err := model.RuntimeOn(device.Joined(), config.DType)
	if err != nil {
		return err
	}
	inputs := xla.Values{"x": runtime.Device.Floats([]float32{3, 4}, 1, 2)}
	build := func() graph.Program {
		squaredNorm := runtime.Ops.Project(inputs.Param("x"), nn.Linear{Weight: inputs.Param("x")})[0]
		if devices > 1 {
			squaredNorm = graph.SumOverDevices(squaredNorm, devices)
		}
		return graph.Build(graph.Named{"y": squaredNorm}, nil)
	}
	outputs, err := runtime.Device.Run("check", build, inputs)
	if err != nil {
		return err
	}
	y, err := outputs["y"].Floats()
	if err != nil {
		return err
	}
	if y[0] != float32(devices*(3*3+4*4)) {
		return fmt.Errorf("on %s, %d * (3*3 + 4*4) came out as %g", runtime, devices, y[0])
	}
	_, err = fmt.Fprintf(w, "a program ran on %s\n", runtime)
	return err
}
