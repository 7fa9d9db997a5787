package main

// This file has the table of memory. It takes every stage through a step, and so compiles every kind of program.

import (
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// A stage is one line of the table for each of its models.
type stage struct {
	name   string
	models []shapes.Model
	work   func(r *report, w shapes.Workload) *model.Model
}

var fitOneCard = []shapes.Model{shapes.Qwen05B, shapes.Qwen15B, shapes.Qwen7B}

var stages = []stage{
	{name: "sample", models: fitOneCard, work: func(r *report, w shapes.Workload) *model.Model {
		m := withLoRA(r.oneCard(), w.Model, frozen)
		sample(m, w, 0)
		return m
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

func (r *report) memory() {
	fmt.Println("| Model | Stage | Peak GB | New programs | Seconds |\n|---|---|---|---|---|")
	for _, s := range stages {
		for _, size := range s.models {
			for _, w := range r.selected([]shapes.Workload{{Model: size, Rows: 64, Tokens: 4096}}) {
				began := time.Now()
				programsBefore := len(r.texts)
				m := s.work(r, w)
				m.Free()
				r.takeRuns()
				peak, live, _ := m.Device.OfflineUse()
				fmt.Printf("| %s | %s | %.1f | %d | %.0f |\n",
					size.Name, s.name, float64(peak)/1e9, len(r.texts)-programsBefore, time.Since(began).Seconds())
				r.require(peak <= h100Memory, "%s, %s: it does not fit", size.Name, s.name)
				r.require(live == 0, "%s, %s: it leaks %d bytes", size.Name, s.name, live)
			}
		}
	}
}
