package main

// This file compares a device's results with those of a CPU and of PyTorch.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// A tolerance says how far results may be from a reference in float32. None is 0, as a GPU adds in any order.
type tolerance struct {
	gap      float64 // in any one log-probability or entropy
	distance float64 // of any one weight's gradient, relative to its size
}

// Those of bfloat16 are about three times the differences that its rounding causes on a CPU.
var tolerances = map[string]tolerance{
	"f32":  {gap: 1e-3, distance: 1e-3},
	"bf16": {gap: 0.05, distance: 0.04},
}

// An agreement is the argument of the job that checks one subject in one type.
type agreement struct {
	Subject    subject
	Dir        string
	DType      string
	References []reference
}

// A reference is a file of results.
type reference struct{ Name, Path string }

func (c *check) agreement(ctx context.Context) {
	c.probeDevice(ctx)
	var cases []agreement
	for _, s := range subjects {
		a, written := c.writeSubject(s)
		if !written {
			continue
		}
		computed := filepath.Join(a.Dir, "pytorch.results")
		if c.pytorch(ctx, "PyTorch's results for "+s.Name, "results", a.Dir, computed) {
			a.References = append(a.References, reference{Name: "PyTorch", Path: computed})
		}
		cases = append(cases, a)
	}
	for _, dtype := range []string{"bf16", "f32"} { // the fused kernels come first, in case time runs out
		for _, a := range cases {
			a.DType = dtype
			c.job(ctx, a.Subject.Name+" in "+dtype, "agree", a)
		}
	}
}

// writeSubject makes a subject's folder. Its only reference is the one in the archive.
func (c *check) writeSubject(s subject) (a agreement, written bool) {
	stored := reference{Name: "the CPU", Path: filepath.Join(c.root, "expected", s.Name+".safetensors")}
	a = agreement{Subject: s, Dir: filepath.Join(c.scratch, s.Name), References: []reference{stored}}
	err := s.write(a.Dir)
	if err != nil {
		c.expect(false, "writing the model %s: %v", s.Name, err)
	}
	return a, err == nil
}

func agree(a agreement) error {
	runtime, err := openRuntime(a.DType)
	if err != nil {
		return err
	}
	within := tolerances[a.DType]
	var once sync.Once
	a.Subject.afterLoad = func(m *model.Model) { once.Do(func() { printForms(m) }) }
	got, err := a.Subject.compute(runtime, a.Dir)
	if err != nil {
		return err
	}
	var failures []error
	for _, ref := range a.References {
		failures = append(failures, ref.judge(got, within))
	}

	findings, err := a.Subject.checkDraws(runtime, a.Dir, within)
	failures = append(failures, err, printFindings(findings))
	if a.DType == "bf16" && a.Subject.LoRA {
		failures = append(failures, a.checkTheCheck(runtime, within))
	}
	return errors.Join(failures...)
}

func (ref reference) judge(got results, within tolerance) error {
	want, err := readResults(ref.Path)
	if err != nil {
		return err
	}
	return printFindings(compare(got, want, within, ref.Name))
}

// compare returns a finding for sampling, one for scoring, and one for the gradients.
func compare(got, want results, within tolerance, wantName string) []finding {
	gapIn := func(logProbs, entropy string) float64 {
		return max(modeltest.MaxGap(got[logProbs], want[logProbs]), modeltest.MaxGap(got[entropy], want[entropy]))
	}
	const gapText = "%s against %s: log-probabilities and entropies differ by up to %.1e (limit %.0e)"

	gap := gapIn(greedyLogProbs, greedyEntropy)
	sampling := finding{right: gap <= within.gap, text: fmt.Sprintf(gapText, "sampling", wantName, gap, within.gap)}
	if !slices.Equal(got[greedyTokens], want[greedyTokens]) {
		sampling = finding{text: fmt.Sprintf("sampling against %s: the greedy tokens differ", wantName)}
	}

	gap = gapIn(scoredLogProbs, scoredEntropy)
	scoring := finding{right: gap <= within.gap, text: fmt.Sprintf(gapText, "scoring", wantName, gap, within.gap)}

	weight, distance := worstGradient(got, want)
	gradients := finding{
		right: distance <= within.distance,
		text: fmt.Sprintf("gradients against %s: they differ by up to %.1e of their size (limit %.0e), in %s",
			wantName, distance, within.distance, weight),
	}
	return []finding{sampling, scoring, gradients}
}

// worstGradient counts a gradient that one side lacks as infinitely far.
func worstGradient(got, want results) (weight string, distance float64) {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if !strings.HasPrefix(name, gradientPrefix) {
			continue
		}
		found := modeltest.Distance(got[name], want[name])
		if weight == "" || found > distance {
			weight = strings.TrimPrefix(name, gradientPrefix)
			distance = found
		}
	}
	return weight, distance
}

// missingKey is an attention that overlooks one key, the last of a shared prompt. The sampler and the trainer
// then make the same mistake, so that logprob_gap stays small.
type missingKey struct{ nn.Ops }

func (m missingKey) Decoding() nn.Ops { return missingKey{m.Ops.Decoding()} }

func (m missingKey) AttentionLayout(contexts []nn.Context, tokens, pages int, consecutive bool) nn.Layout {
	contexts = slices.Clone(contexts)
	for i := range contexts {
		shared := &contexts[i].Shared
		shared.To = max(shared.From, shared.To-1)
	}
	return m.Ops.AttentionLayout(contexts, tokens, pages, consecutive)
}

// checkTheCheck makes sure, on the device itself, that every comparison fails if attention is wrong.
func (a agreement) checkTheCheck(runtime model.Runtime, within tolerance) error {
	want, err := readResults(a.References[0].Path)
	if err != nil {
		return err
	}
	a.Subject.afterLoad = func(m *model.Model) { m.Ops = missingKey{m.Ops} } // it needs no new programs
	got, err := a.Subject.compute(runtime, a.Dir)
	if err != nil {
		return err
	}
	findings := compare(got, want, within, a.References[0].Name)
	for i, f := range findings {
		findings[i] = finding{right: !f.right, text: "with one key left out on purpose, this must fail: " + f.text}
	}
	return printFindings(findings)
}

// storeExpected writes each subject's results on the CPU, in float32. make gpu-bundle runs it.
func storeExpected(dir string) error {
	const devices = 1
	runtime, err := model.OpenRuntime("cpu", "f32", devices)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "gpu-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	for _, s := range subjects {
		subjectDir := filepath.Join(scratch, s.Name)
		if err := s.write(subjectDir); err != nil {
			return err
		}
		found, err := s.compute(runtime, subjectDir)
		if err != nil {
			return err
		}
		if err := folder.At(dir)(s.Name+".safetensors", found.write); err != nil {
			return err
		}
	}
	return nil
}

func (r results) write(w io.Writer) error {
	dims := map[string][]int{}
	for name, values := range r {
		dims[name] = []int{len(values)}
	}
	return safetensors.Write(w, dims, func(name string) ([]byte, error) {
		return safetensors.FromFloats(r[name]).Data, nil
	})
}

func readResults(path string) (results, error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found := results{}
	for name, tensor := range file.Tensors {
		found[name] = tensor.Floats()
	}
	return found, nil
}
