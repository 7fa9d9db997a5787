package xla_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

func runDoubling(t *testing.T, device *xla.Device) {
	values := xla.Values{"x": device.Floats([]float32{1, 2})}
	build := func() g.Program { return g.Build(g.Named{"twice": g.Scale(values.Param("x"), 2)}, nil) }
	mt.Must(device.Run("doubling", build, values))(t).Free()
}

func TestProgramsAreTimedOnlyOnRequest(t *testing.T) {
	device := mt.Device(t)
	var timed []string
	mt.Check(t, device.TimePrograms(func(p *xla.Program, _, _ time.Time) { timed = append(timed, p.String()) }))
	runDoubling(t, device)
	mt.Check(t, device.TimePrograms(nil))
	runDoubling(t, device)
	if !slices.Equal(timed, []string{"x -> twice"}) {
		t.Errorf("got %q", timed)
	}
	if _, err := device.StartTrace(); device.IsCPU() && !errors.Is(err, xla.ErrNoProfiler) {
		t.Errorf("tracing a CPU gave %v", err)
	}
}

// Without a card, the CUDA plugin's profiler still records the work of the host.
func TestTheCUDAPluginsProfilerRecordsACompilation(t *testing.T) {
	if _, err := plugin.CUDA.Path(); err != nil {
		t.Skip(err)
	}
	h100 := string(mt.Must(os.ReadFile("../../../scripts/gpucompile/h100.txtpb"))(t))
	device := mt.Must(xla.OpenOffline(h100, 80<<30, 1, 1))(t)
	stop := mt.Must(device.StartTrace())(t)
	runDoubling(t, device)
	trace := mt.Must(stop())(t)
	if !bytes.Contains(trace, []byte("/host:CPU")) {
		t.Errorf("the trace has no plane for the host: %.300q", trace)
	}
}
