package main

// This file reports on rlpipe's own kernels: whether each agrees with its plain form, and which form is faster.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

const (
	kernelsVariable = "RLPIPE_KERNELS"
	// trialLimit is short, because a kernel that hangs takes this time twice.
	trialLimit = 150 * time.Second
)

var formNames = map[fused.Tiles]string{fused.Off: "plain", fused.Small: "small tiles", fused.Large: "large tiles"}

// cappedAndWithSinks have the two kinds of attention that no timed model has.
var cappedAndWithSinks = []shapes.Model{
	{Name: "Gemma-2-9B", Family: "gemma2", Heads: 16, KVHeads: 8, HeadDim: 256},
	{Name: "gpt-oss", Family: "gpt_oss", Heads: 64, KVHeads: 8, HeadDim: 64},
}

func (c *check) kernels(ctx context.Context) {
	if c.device == "cpu" {
		// The fused kernels cannot run here. The stored results are those of the CPU's own kernels.
		if a, written := c.writeSubject(subjects[1]); written {
			c.job(ctx, "the plain forms against the CPU's kernels", "plain", a)
		}
		return
	}
	qwens := []shapes.Model{shapes.Qwen7B, shapes.Qwen3Small, shapes.Qwen05B, shapes.Qwen15B}
	models := slices.Concat(qwens, shapes.OtherFamilies, cappedAndWithSinks)
	if c.small {
		models = []shapes.Model{tiny}
	}
	for _, m := range models {
		if c.small || c.wants(m) {
			c.tryKernels(ctx, "the kernels of "+m.Name, kernelTrial{Shape: m, MustAgree: true})
		}
	}
}

// probeDevice loads a model, once. A kernel that crashes or hangs there would do so in every step.
// The rest of the check then runs without that kernel, and so still tells something.
func (c *check) probeDevice(ctx context.Context) {
	if c.probed || c.device == "cpu" {
		return
	}
	c.probed = true
	crashing := c.tryKernels(ctx, "trying the device", kernelTrial{Shape: tiny})
	if len(crashing) > 0 {
		c.env = append(c.env, settingWithout(crashing))
		c.printf("The rest runs with %s.", settingWithout(crashing))
	}
}

// tryKernels returns the operations whose kernels fail the trial.
// If the trial fails with all kernels, it is repeated with each alone, since one that crashes hides the others.
func (c *check) tryKernels(ctx context.Context, title string, trial kernelTrial) (failed []string) {
	passes := func(title string, settings ...string) bool {
		ctx, cancel := context.WithTimeoutCause(ctx, trialLimit, errors.New("the trial's time ran out"))
		defer cancel()
		return c.step(ctx, title, slices.Concat([]string{"env"}, settings, c.jobCommand("kernels", trial))...)
	}
	userChoseKernels := os.Getenv(kernelsVariable) != ""
	if passes(title) || userChoseKernels {
		return nil
	}
	for i, operation := range fused.Operations {
		others := slices.Delete(slices.Clone(fused.Operations), i, i+1)
		if !passes(fmt.Sprintf("%s, with only the %s kernel", title, operation), settingWithout(others)) {
			failed = append(failed, operation)
		}
	}
	return failed
}

func settingWithout(operations []string) string {
	return kernelsVariable + "=no-" + strings.Join(operations, ",no-")
}

// A kernelTrial is the argument of the job that runs the check which every start runs.
type kernelTrial struct {
	Shape     shapes.Model
	MustAgree bool // otherwise a kernel may give way to its plain form, and only a crash is a failure
}

// config returns a tiny model with the same kinds of layers and the same heads, which is all that matters to a trial.
func (trial kernelTrial) config() *model.Config {
	shape := trial.Shape
	shape.Hidden = tiny.Hidden
	shape.Intermediate = tiny.Intermediate
	shape.Vocab = tiny.Vocab
	shape.Layers = 4 // a hybrid's fourth layer is its first with attention
	return shape.Config()
}

func checkKernels(trial kernelTrial) error {
	runtime, err := openRuntime("bf16")
	if err != nil {
		return err
	}
	const trainable = false
	m, err := runtime.Zeros(trial.config(), trainable)
	if err != nil {
		return err
	}
	if !trial.MustAgree {
		printForms(m)
		return nil
	}

	var findings []finding
	for _, v := range m.KernelVerdicts() {
		text := fmt.Sprintf("%s runs with %s, and is within %.1e of its plain form",
			v.Operation, formNames[v.Tiles], v.Distance)
		if v.Fault != nil {
			text = fmt.Sprintf("%s: %v", v.Operation, v.Fault)
		}
		findings = append(findings, finding{right: v.Fault == nil, text: text})
	}
	if len(findings) == 0 {
		fmt.Printf("skip the kernels: %s turns them off\n", kernelsVariable)
	}
	return printFindings(findings)
}

func checkPlainForms(a agreement) error {
	if err := os.Setenv(kernelsVariable, model.NoKernels); err != nil {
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
