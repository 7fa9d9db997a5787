package model

// This file decides which of a GPU's kernels a model runs with.

import (
	"fmt"
	"log"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// TritonKernels is the Kernels of a runtime that uses package fused.
const TritonKernels = "triton"

// A kernelCheck is the result of [fused.Check].
type kernelCheck struct {
	ops      fused.Ops
	verdicts []fused.Verdict
}

// NewFusedRuntime returns a runtime with the GPU's kernels. Each is checked before a model first uses it.
func NewFusedRuntime(device *xla.Device, launcher fused.Launcher) Runtime {
	return Runtime{
		Device:  device,
		Ops:     fused.New(launcher, fused.Off),
		DType:   g.BF16,
		Kernels: TritonKernels,
		checks:  map[string]kernelCheck{},
	}
}

// KernelVerdicts says how each of the GPU's kernels has fared in its check. It is empty for other runtimes.
func (m *Model) KernelVerdicts() []fused.Verdict { return m.checks[fmt.Sprint(m.attentionShapes())].verdicts }

// checkedFor returns the runtime with the kernels that give right results on this device for an architecture.
// It warns of each kernel that does not.
func (r Runtime) checkedFor(config *Config) (Runtime, error) {
	unchecked, isFused := r.Ops.(fused.Ops)
	if !isFused || r.checks == nil {
		return r, nil
	}
	shapes := config.attentionShapes()
	check, done := r.checks[fmt.Sprint(shapes)]
	if !done {
		var err error
		check.ops, check.verdicts, err = fused.Check(r.Device, unchecked.Launcher, shapes)
		if err != nil { // a kernel that crashes leaves CUDA unusable until the process ends
			return Runtime{}, fmt.Errorf("%w; set RLPIPE_KERNELS=none to run without rlpipe's kernels", err)
		}
		for _, verdict := range check.verdicts {
			if verdict.Fault != nil {
				log.Printf("the kernel for %s fails on %s, so a slower form runs in its place: %v",
					verdict.Operation, r.Device, verdict.Fault)
			}
		}
		r.checks[fmt.Sprint(shapes)] = check
	}
	r.Ops = check.ops
	if !slices.ContainsFunc(check.verdicts, func(v fused.Verdict) bool { return v.Fault == nil }) {
		r.Kernels = NoKernels
	}
	return r, nil
}

// attentionShapes lists each shape of attention that the layers have.
func (c *Config) attentionShapes() []nn.Heads {
	var shapes []nn.Heads
	for _, layer := range c.Layers {
		if !slices.Contains(shapes, layer.Heads()) {
			shapes = append(shapes, layer.Heads())
		}
	}
	return shapes
}
