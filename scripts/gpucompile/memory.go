package main

// This file has the table of memory. It takes every stage through a step, and so compiles every kind of program.

import (
	"fmt"
	"slices"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// A stage is one line of the table for each of its models.
type stage struct {
	name   string
	models []shapes.Model
	work   func(r *report, w shapes.Workload) *model.Model
}

var fitOneCard = slices.Concat([]shapes.Model{shapes.Qwen05B, shapes.Qwen15B, shapes.Qwen7B}, shapes.OtherFamilies)

var stages = []stage{
	{name: "sample", models: fitOneCard, work: func(r *report, w shapes.Workload) *model.Model {
		return r.sampleByPlan(r.oneCard(), w)
	}},
	{name: "sample, on each of 2 cards", models: []shapes.Model{shapes.Qwen32B},
		work: func(r *report, w shapes.Workload) *model.Model {
			return r.sampleByPlan(r.runtimeOn(r.open(1, 2).Joined()), w)
		}},
	{name: "update, LoRA", models: fitOneCard, work: func(r *report, w shapes.Workload) *model.Model {
		m := withLoRA(r.oneCard(), w.Model, trained)
		update(m, examples(w))
		return m
	}},
	{name: "update, every weight", models: fitOneCard[:2], work: func(r *report, w shapes.Workload) *model.Model {
		m := must(r.oneCard().Zeros(w.Model.Config(), true))
		update(m, examples(w))
		return m
	}},
	{name: "score and distil 2 rows", models: fitOneCard[:1], work: func(r *report, w shapes.Workload) *model.Model {
		m := withLoRA(r.oneCard(), w.Model, trained)
		distil(m, examples(w)[:2])
		return m
	}},
}

// sampleByPlan samples as the stage does, which reserves its memory at the start and can take no more.
func (r *report) sampleByPlan(runtime model.Runtime, w shapes.Workload) *model.Model {
	gpus := generate.GPUs{Count: runtime.Device.Parts(), Bytes: h100Memory}
	plan := must(samplingSettings(w, 0).PlanMemory(w.Model.Config(), runtime.DType, gpus))
	r.limit = plan.Bytes
	m := withLoRA(runtime, w.Model, frozen)
	sample(m, w, plan.CacheTokens)
	return m
}

func (r *report) memory() {
	fmt.Println("| Model | Stage | Peak GB | May take GB | New programs | Seconds |\n|---|---|---|---|---|---|")
	for _, s := range stages {
		for _, size := range s.models {
			for _, w := range r.selected([]shapes.Workload{{Model: size, Rows: 64, Tokens: 4096}}) {
				began := time.Now()
				programsBefore := len(r.texts)
				r.limit = h100Memory
				r.oneCard().Device.OfflineUse() // this forgets the peak of earlier tables
				m := s.work(r, w)
				m.Free()
				r.runs = nil
				peak, live, _ := m.Device.OfflineUse()
				fmt.Printf("| %s | %s | %.1f | %.1f | %d | %.0f |\n", size.Name, s.name,
					float64(peak)/1e9, float64(r.limit)/1e9, len(r.texts)-programsBefore, time.Since(began).Seconds())
				r.require(peak <= r.limit, "%s, %s: it does not fit", size.Name, s.name)
				r.require(live == 0, "%s, %s: it leaks %d bytes", size.Name, s.name, live)
			}
		}
	}
}
