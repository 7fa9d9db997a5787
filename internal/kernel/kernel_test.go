package kernel_test

import (
	"testing"

	g "github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/kernel"
	mt "github.com/rlpipe/rlpipe/internal/modeltest"
)

func BenchmarkPeak(b *testing.B) {
	e := mt.Engine(b, "auto")
	p := mt.Must(e.Device.Compile(g.Build(g.Named{"y": e.Ops.(kernel.Ops).Peak(10000000)}, nil)))(b)
	flops := 0.0
	for b.Loop() {
		y := mt.Must(mt.Must(p.Run())(b)["y"].Floats())(b)
		flops += float64(y[1]) * float64(len(y)/2)
	}
	b.ReportMetric(flops/b.Elapsed().Seconds()/1e9, "GFLOP/s")
}
