package model

// This file decides which of a GPU's kernels a model runs with.

import (
	"fmt"
	"log"
	"slices"
	"strings"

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
// The kernels of the skipped [fused.Operations] are not used.
func NewFusedRuntime(device *xla.Device, launcher fused.Launcher, skipped ...string) Runtime {
	return Runtime{
		Device:  device,
		Ops:     fused.New(launcher, fused.Off),
		DType:   g.BF16,
		Kernels: TritonKernels,
		checks:  map[string]kernelCheck{},
		skipped: skipped,
	}
}

// WithoutDecoding returns the runtime for a stage that never samples, and so need not compile and check those kernels.
func (r Runtime) WithoutDecoding() Runtime {
	r.unneeded = fused.DecodingOperations
	return r
}

// skippedKernels reads a value of RLPIPE_KERNELS such as "no-projection,no-sampling". It is nil for any other.
func skippedKernels(setting string) []string {
	var skipped []string
	for part := range strings.SplitSeq(setting, ",") {
		name, isNegated := strings.CutPrefix(part, "no-")
		if !isNegated || !slices.Contains(fused.Operations, name) {
			return nil
		}
		skipped = append(skipped, name)
	}
	return skipped
}

// KernelVerdicts says how each of the GPU's kernels has fared in its check. It is empty for other runtimes.
func (m *Model) KernelVerdicts() []fused.Verdict {
	return m.checks[m.kernelNeeds()].verdicts
}

// checkedFor returns the runtime with the kernels that give right results on this device for an architecture.
// It warns of each kernel that does not.
func (r Runtime) checkedFor(config *Config) (Runtime, error) {
	unchecked, isFused := r.Ops.(fused.Ops)
	if !isFused || r.checks == nil {
		return r, nil
	}
	check, done := r.checks[config.kernelNeeds()]
	if !done {
		untried := slices.Concat(r.skipped, r.unneeded)
		if !config.HasExperts() {
			untried = append(untried, fused.ExpertsOperation)
		}
		if !config.hasDeltaRule() {
			untried = append(untried, fused.DeltaOperations...)
		}
		var err error
		check.ops, check.verdicts, err = fused.Check(r.Device, unchecked.Launcher, config.attentionShapes(), untried...)
		if err != nil {
			return Runtime{}, r.explainFailedCheck(check.verdicts, err)
		}
		for _, verdict := range check.verdicts {
			if verdict.Fault != nil {
				log.Printf("the %s kernel fails on %s, so a slower form runs in its place: %v",
					verdict.Operation, r.Device, verdict.Fault)
			}
		}
		r.checks[config.kernelNeeds()] = check
	}
	r.Ops = check.ops
	if !slices.ContainsFunc(check.verdicts, func(v fused.Verdict) bool { return v.Fault == nil }) {
		r.Kernels = NoKernels
	}
	return r, nil
}

// explainFailedCheck says how to go on without the kernel that has left the device unusable, if one has.
func (r Runtime) explainFailedCheck(verdicts []fused.Verdict, err error) error {
	if len(verdicts) == 0 || verdicts[len(verdicts)-1].Fault == nil {
		return err
	}
	last := verdicts[len(verdicts)-1]
	setting := "no-" + strings.Join(append(slices.Clone(r.skipped), last.Operation), ",no-")
	return fmt.Errorf("the %s kernel has crashed on %s (%w); set RLPIPE_KERNELS=%s to run without it",
		last.Operation, r.Device, last.Fault, setting)
}

// kernelNeeds is equal for architectures that need the same check.
func (c *Config) kernelNeeds() string {
	return fmt.Sprint(c.attentionShapes(), c.HasExperts(), c.hasDeltaRule())
}

// attentionShapes lists each shape of attention that the layers have.
func (c *Config) attentionShapes() []nn.Heads {
	var shapes []nn.Heads
	for _, layer := range c.Layers {
		if layer.Heads() != (nn.Heads{}) && !slices.Contains(shapes, layer.Heads()) {
			shapes = append(shapes, layer.Heads())
		}
	}
	return shapes
}
