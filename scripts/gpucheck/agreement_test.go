package main

import (
	"math"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Compiled programs are cached by the fields of their Ops, so each wrong kernel here has a field of its own.

// wrongScale is a decoding kernel whose softmax is too sharp.
type wrongScale struct {
	nn.Ops
	Sharpening float64
}

func (w wrongScale) Decoding() nn.Ops { return w }

func (w wrongScale) AttendCached(q, k, v, slots *g.Node, cache nn.KVCache, view nn.View) (*g.Node, nn.KVCache) {
	return w.Ops.AttendCached(g.Scale(q, w.Sharpening), k, v, slots, cache, view)
}

// wrongBackward is a training kernel that loses some of the keys' gradient.
type wrongBackward struct {
	nn.Ops
	Kept float64
}

func (w wrongBackward) Attend(q, k, v *g.Node, view nn.View) *g.Node {
	lose := func(grads []*g.Node, _ []bool) []*g.Node { return []*g.Node{g.Scale(grads[0], w.Kept)} }
	return w.Ops.Attend(q, g.CustomGrad([]*g.Node{k}, []*g.Node{k}, lose)[0], v, view)
}

// wrongDraw samples with other settings than it is given.
type wrongDraw struct {
	nn.Ops
	TopP float64
}

func (w wrongDraw) Decoding() nn.Ops { return w }

func (w wrongDraw) Draw(x, head, uniform *g.Node, sampling nn.Sampling) []*g.Node {
	sampling.TopP = w.TopP
	return w.Ops.Draw(x, head, uniform, sampling)
}

func wantVerdicts(t *testing.T, findings []finding, want ...bool) {
	t.Helper()
	for i, f := range findings {
		if f.right != want[i] {
			t.Errorf("%s", f)
		}
	}
}

func TestEachWrongKernelFailsTheComparisonsThatItShould(t *testing.T) {
	archivePath(t)
	s := subjects[1]
	dir := t.TempDir()
	mt.Check(t, s.write(dir))
	want := mt.Must(s.compute(mt.Runtime(t, "f32"), dir))(t)
	right := mt.Runtime(t, "bf16")
	within := tolerances["bf16"]

	for _, c := range []struct {
		name                         string
		ops                          nn.Ops
		sampling, scoring, gradients bool
	}{
		{name: "none", ops: right.Ops, sampling: true, scoring: true, gradients: true},
		{name: "missing key", ops: missingKey{right.Ops}},
		{name: "scale", ops: wrongScale{Ops: right.Ops, Sharpening: 1.1}, scoring: true, gradients: true},
		{name: "backward", ops: wrongBackward{Ops: right.Ops, Kept: 0.9}, sampling: true, scoring: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			runtime := right
			runtime.Ops = c.ops
			got := mt.Must(s.compute(runtime, dir))(t)
			wantVerdicts(t, compare(got, want, within, "the CPU"), c.sampling, c.scoring, c.gradients)
		})
	}

	for _, c := range []struct {
		name      string
		ops       nn.Ops
		gap, topP bool
	}{
		{name: "the sampler agrees with a scorer that has the same fault", ops: missingKey{right.Ops}, gap: true, topP: true},
		{name: "top-p too wide", ops: wrongDraw{Ops: right.Ops, TopP: 0.8}, gap: true},
		{name: "top-p too narrow", ops: wrongDraw{Ops: right.Ops, TopP: 0.55}, gap: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			runtime := right
			runtime.Ops = c.ops
			wantVerdicts(t, mt.Must(s.checkDraws(runtime, dir, within))(t), c.gap, c.topP)
		})
	}
}

func TestResultsThatAreMissingOrNotNumbersFail(t *testing.T) {
	want := results{greedyLogProbs: {-1}, scoredEntropy: {2}, gradientPrefix + "w": {3}}
	wantVerdicts(t, compare(want, want, tolerances["f32"], ""), true, true, true)
	wantVerdicts(t, compare(results{}, want, tolerances["f32"], ""), false, false, false)
	broken := results{}
	for name := range want {
		broken[name] = []float32{float32(math.NaN())}
	}
	wantVerdicts(t, compare(broken, want, tolerances["f32"], ""), false, false, false)
}
