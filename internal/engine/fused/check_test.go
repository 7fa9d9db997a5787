//go:build triton

package fused_test

import (
	"math"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/fused/interpreter"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// A launcherFunc plants a fault in launches, as a compiler or a card might.
type launcherFunc func(l fused.Launch) []*g.Node

func (f launcherFunc) Launch(l fused.Launch) []*g.Node { return f(l) }

func check(t *testing.T, launcher fused.Launcher) (fused.Ops, []fused.Verdict) {
	interpreted(t, fused.Large)
	ops, verdicts, err := fused.Check(mt.Device(t), launcher, []nn.Heads{heads(2, 1, 128)})
	mt.Check(t, err)
	return ops, verdicts
}

// The check's inputs are the same everywhere. So right kernels pass on a card if they pass here with room to spare.
func TestRightKernelsPassTheCheck(t *testing.T) {
	// The CPU plugin cannot compile what is meant for a GPU. That stands for a card with too little shared memory.
	ops, verdicts := check(t, launcherFunc(func(l fused.Launch) []*g.Node {
		if l.Kernel == "paged_attention" && l.Constants["KEYS"] == 64 {
			return fused.XLA{}.Launch(l)
		}
		return interpreter.Launcher{}.Launch(l)
	}))
	for _, v := range verdicts {
		if v.Fault != nil || v.Distance > fused.Tolerance/2 {
			t.Errorf("%+v", v)
		}
	}
	got := [4]fused.Tiles{ops.FlashAttention, ops.PagedAttention, ops.Projection, ops.Sampler}
	if want := [4]fused.Tiles{fused.Large, fused.Small, fused.Large, fused.Large}; got != want {
		t.Errorf("the forms are %v, want %v", got, want)
	}
}

func TestWrongKernelsFailTheCheck(t *testing.T) {
	ops, verdicts := check(t, launcherFunc(func(l fused.Launch) []*g.Node {
		switch l.Kernel {
		case "flash_key_grads":
			l.Grid[1]-- // the last tile is never written
		case "paged_attention":
			l.Constants["scale"] = 0.085 // and not 0.088
		case "project":
			l.Constants["rank2"] = 0
		case "draw":
			l.Constants["top_p"] = 1.0
		case "delta_solve":
			l.Constants["doublings"] = 5 // the two halves of a chunk are solved apart
		case "delta_step":
			l.Constants["query_scale"] = 0.085
		case "experts_weight_grad":
			l.Grid[2]-- // the last expert, whom nobody chose, gets no zeros
		}
		return interpreter.Launcher{}.Launch(l)
	}))
	for _, v := range verdicts {
		if v.Fault == nil || !strings.Contains(v.Fault.Error(), "is off by") {
			t.Errorf("%+v", v)
		}
	}
	ops.Launcher = nil
	if ops != fused.New(nil, fused.Off) {
		t.Errorf("the operations are %+v", ops)
	}
}

// The sampler stops when a log-probability is NaN, so the kernel must pass NaN on, and stay inside its buffers.
func TestDrawPassesNaNOn(t *testing.T) {
	const vocabulary = 3000
	for _, bad := range []float64{math.NaN(), math.Inf(1)} {
		for _, sampling := range []nn.Sampling{{TopP: 1}, {Temperature: 1, TopP: 1}, {Temperature: 1, TopK: 5, TopP: 0.9}} {
			// In the first row one logit is bad, and in the second all are.
			x := g.Where(g.Equal(g.Reshape(g.Iota(2), 2, 1), g.Int(0)), g.Float(1), g.Float(bad))
			head := g.Where(g.Equal(g.Reshape(g.Iota(vocabulary), -1, 1), g.Int(2500)), g.Float(bad), g.Float(1))
			drawn := interpreted(t, fused.Large).Draw(x, head, g.Broadcast(g.Float(0.5), 2), sampling)
			got := mt.Compute(t, g.Named{"tokens": drawn[0], "logprobs": drawn[1]}, xla.Values{})
			for row, token := range got["tokens"] {
				if token < 0 || token >= vocabulary || !math.IsNaN(float64(got["logprobs"][row])) {
					t.Errorf("%g with %+v: %v", bad, sampling, got)
				}
			}
		}
	}
}
