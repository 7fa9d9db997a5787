package main

// This file reports on rlpipe's own kernels: whether each agrees with its plain form, and which form is faster.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

var formNames = map[fused.Tiles]string{fused.Off: "plain", fused.Small: "small tiles", fused.Large: "large tiles"}

func (c *check) kernels(ctx context.Context) {
	if c.device == "cpu" {
		// The fused kernels cannot run here. The stored results are those of the CPU's own kernels.
		if a, written := c.writeSubject(subjects[1]); written {
			c.job(ctx, "the plain forms against the CPU's kernels", "plain", a)
		}
		return
	}
	models := []shapes.Model{shapes.Qwen7B, shapes.Qwen3Small, shapes.Qwen05B, shapes.Qwen15B}
	if c.small {
		models = []shapes.Model{tiny}
	}
	for _, m := range models {
		if c.small || c.wants(m) {
			c.job(ctx, "the fused kernels, with the heads of "+m.Name, "kernels", m)
		}
	}
}

// checkKernels runs the check that every start runs, and prints all that it finds.
func checkKernels(m shapes.Model) error {
	runtime, err := openRuntime("bf16")
	if err != nil {
		return err
	}
	heads := []nn.Heads{{Queries: m.Heads, Keys: m.KVHeads, Size: m.HeadDim}}
	_, verdicts, err := fused.Check(runtime.Device, fused.XLA{}, heads)
	var findings []finding
	for _, v := range verdicts {
		text := fmt.Sprintf("%s runs with %s, and is within %.1e of its plain form",
			v.Operation, formNames[v.Tiles], v.Distance)
		if v.Fault != nil {
			text = fmt.Sprintf("%s: %v", v.Operation, v.Fault)
		}
		findings = append(findings, finding{right: v.Fault == nil, text: text})
	}
	return errors.Join(err, printFindings(findings))
}

func checkPlainForms(a agreement) error {
	if err := os.Setenv("RLPIPE_KERNELS", model.NoKernels); err != nil {
		return err
	}
	runtime, err := openRuntime("f32")
	if err != nil {
		return err
	}
	got, err := a.Subject.compute(runtime, a.Dir)
	if err != nil {
		return err
	}
	return a.References[0].judge(got, tolerances["f32"])
}

// probeDevice loads a model, once. A kernel that crashes or hangs there would do so in every step.
// In that case the rest of the check runs on the plain forms, and so still tells something.
func (c *check) probeDevice(ctx context.Context) {
	if c.probed || c.device == "cpu" {
		return
	}
	c.probed = true
	if !c.job(ctx, "trying the device", "probe", tiny) {
		c.env = append(c.env, "RLPIPE_KERNELS="+model.NoKernels)
		c.printf("The rest runs with RLPIPE_KERNELS=%s.", model.NoKernels)
	}
}

func probe(shape shapes.Model) error {
	runtime, err := openRuntime("bf16")
	if err != nil {
		return err
	}
	const trainable = false
	m, err := runtime.Zeros(shape.Config(), trainable)
	if err != nil {
		return err
	}
	printForms(m)
	return m.Device.Wait()
}

// printForms says which kernels a model has been given, so that no result passes for a kernel's that is not.
func printForms(m *model.Model) {
	var forms []string
	for _, v := range m.KernelVerdicts() {
		forms = append(forms, v.Operation+": "+formNames[v.Tiles])
	}
	if len(forms) > 0 {
		fmt.Printf("     %s\n", strings.Join(forms, "; "))
	}
}

// A variant runs one operation in another form than the default. Only a card can tell which of them is faster.
type variant struct {
	name     string
	work     string
	workload shapes.Workload
	change   func(*fused.Ops)
}

var variants = []variant{
	{"XLA's own projections", "decode", decodeTarget, func(o *fused.Ops) { o.Projection = fused.Off }},
	{"small tiles in flash attention", "train", trainTarget, func(o *fused.Ops) {
		o.FlashAttention = min(o.FlashAttention, fused.Small)
	}},
	{"small tiles in paged attention", "decode", decodeTarget, func(o *fused.Ops) {
		o.PagedAttention = min(o.PagedAttention, fused.Small)
	}},
}

func (c *check) variants(ctx context.Context) {
	for _, v := range variants {
		c.eachWorkload(ctx, []shapes.Workload{v.workload}, 128, func(t timing) {
			t.Variant = v.name
			t.HasTarget = false // the targets are for the defaults
			c.job(ctx, fmt.Sprintf("%s %s, with %s", v.work, t.Workload, v.name), v.work, t)
		})
	}
}

// applyVariant must come before the adapter is attached, which is when a model takes note of its operations.
func applyVariant(m *model.Model, name string) {
	index := slices.IndexFunc(variants, func(v variant) bool { return v.name == name })
	if index < 0 {
		return
	}
	ops, isFused := m.Ops.(fused.Ops)
	if !isFused {
		fmt.Println("     no fused kernel runs here, so this is the same as the default")
		return
	}
	variants[index].change(&ops)
	m.Ops = ops
}
