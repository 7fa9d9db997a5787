package main

// This file has what the parts that time models of full size share.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// The workloads that have a target of speed, and their targets.
var (
	decodeTarget = shapes.Workload{Model: shapes.Qwen7B, Rows: 64, Tokens: 1024}
	trainTarget  = shapes.Workload{Model: shapes.Qwen3Small, Rows: 8, Tokens: 16384}
)

const (
	targetShareOfRoofline = 0.70
	targetTokensPerSecond = 26_000
)

// A timing is the argument of a job that times a workload.
type timing struct {
	Workload shapes.Workload
	Dir      string // the model's folder
	Small    bool
	Variant  string // the name of one of the variants, or empty
	// HasTarget is needed because a model's name does not travel with it.
	HasTarget bool
}

// measuredFile is in the model's folder. It holds a measurement.
const measuredFile = "measured.json"

// A measurement tells pytorch.py what rlpipe did, so that it can do the same and compare.
type measurement struct {
	Rows     int     `json:"row_count"`
	Seconds  float64 `json:"seconds"`  // for a token of each row, or for a step of training
	Roofline float64 `json:"roofline"` // the least that Seconds could be

	Examples []row     `json:"rows"`                // decoding keeps only the last
	LogProbs []float64 `json:"logprobs"`            // those of the last example
	GradNorm float64   `json:"grad_norm,omitempty"` // of the first step
}

func (t timing) save(m measurement) error { return folder.At(t.Dir).JSON(measuredFile, m) }

func (c *check) decodeShort(ctx context.Context) {
	isLong := func(w shapes.Workload) bool { return w.Tokens > decodeTarget.Tokens }
	c.compareSpeed(ctx, "decode", slices.DeleteFunc(slices.Clone(shapes.Decoding), isLong), 128)
}

func (c *check) decodeLong(ctx context.Context) {
	isShort := func(w shapes.Workload) bool { return w.Tokens <= decodeTarget.Tokens }
	c.compareSpeed(ctx, "decode", slices.DeleteFunc(slices.Clone(shapes.Decoding), isShort), 512)
}

func (c *check) train(ctx context.Context) { c.compareSpeed(ctx, "train", shapes.Training, 256) }

// families compares only the log-probabilities with transformers, whose fast paths for these need other packages.
func (c *check) families(ctx context.Context) {
	const expertLayers = 12 // all 48 would take 61 GB of disk
	if c.small {
		c.printf("skip the families: they have no small form")
		return
	}
	for _, m := range shapes.OtherFamilies {
		if m == shapes.Qwen3Experts {
			m.Layers = expertLayers
		}
		decoding, training := shapes.OtherWorkloads(m)
		c.eachWorkload(ctx, []shapes.Workload{decoding}, 0, func(t timing) {
			for _, work := range []string{"decode", "train"} {
				if work == "train" {
					t.Workload = training
				}
				if c.job(ctx, fmt.Sprintf("%s %s, with %d layers", work, t.Workload, m.Layers), work, t) {
					c.pytorch(ctx, "its last row in transformers", "score", t.Dir, c.device)
				}
			}
		})
	}
}

// compareSpeed times rlpipe and then transformers on each workload. Work names both the job and pytorch.py's command.
func (c *check) compareSpeed(ctx context.Context, work string, workloads []shapes.Workload, smallTokens int) {
	c.eachWorkload(ctx, workloads, smallTokens, func(t timing) {
		if c.job(ctx, fmt.Sprintf("%s %s", work, t.Workload), work, t) {
			c.pytorch(ctx, fmt.Sprintf("%s %s, in transformers", work, t.Workload), work, t.Dir, c.device)
		}
	})
}

// eachWorkload writes the model of each chosen workload, calls use, and removes the model.
// A small check has one workload in their place, with rows of smallTokens.
func (c *check) eachWorkload(ctx context.Context, workloads []shapes.Workload, smallTokens int, use func(timing)) {
	hasTarget := func(w shapes.Workload) bool { return w == decodeTarget || w == trainTarget }
	var ordered []shapes.Workload
	for _, w := range workloads {
		switch {
		case !c.wants(w.Model):
			c.printf("skip %s: its model was not chosen", w)
		case hasTarget(w): // it goes first, in case time runs out
			ordered = slices.Insert(ordered, 0, w)
		default:
			ordered = append(ordered, w)
		}
	}
	if c.small {
		ordered = []shapes.Workload{{Model: tiny, Rows: 2 * shapes.GroupSize, Tokens: smallTokens}}
	}
	for _, w := range ordered {
		c.probeDevice(ctx)
		dir := filepath.Join(c.scratch, "model")
		if c.job(ctx, "random weights for "+w.Model.Name, "model", randomModel{Shape: w.Model, Dir: dir}) {
			use(timing{Workload: w, Dir: dir, Small: c.small, HasTarget: hasTarget(w)})
		}
		os.RemoveAll(dir)
	}
}

// load reads the model with a new adapter, in float32 if it is to be trained.
func (t timing) load(runtime model.Runtime, trainable bool) (*model.Model, error) {
	m, err := runtime.Load(t.Dir)
	if err != nil {
		return nil, err
	}
	printForms(m)
	applyVariant(m, t.Variant)
	dtype := runtime.DType
	if trainable {
		dtype = graph.F32
	}
	return m, newLoRA(m.Config).AttachTo(m, dtype)
}

func (t timing) promptOf(row int) []int32 {
	w := t.Workload
	return randomTokens(fmt.Sprint("prompt ", row/shapes.GroupSize), w.PromptTokens(), 0, w.Model.Vocab)
}

// printTarget reports a target as met or not. One that is not met is no failure of the check.
func printTarget(met bool, format string, args ...any) {
	outcome := "NOT MET"
	if met {
		outcome = "MET"
	}
	fmt.Printf("target %s: %s\n", outcome, fmt.Sprintf(format, args...))
}

func printProgramCounts(m *model.Model) {
	compiled, loaded := m.Device.ProgramCounts()
	fmt.Printf("     %d programs were compiled, and %d came from the cache\n", compiled, loaded)
}
