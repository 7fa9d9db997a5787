package main

// This file has the tables of kernels and bytes.

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// What decoding may cost.
const (
	maxKernelsPerLayer = 15
	maxTimesRoofline   = 1.3
)

// plainLayerBytes is what a layer of the 1.5B model moves for a token with plain attention on rows of 4k, forward and
// back. With the kernels it must move at most a quarter of that.
const plainLayerBytes = 118.8e9 / 12288

func (r *report) decoding() {
	fmt.Println("| Decoding one token | Kernels | For each layer | GB moved | Roofline GB | Bytes ÷ roofline " +
		"| Estimated ms | Time ÷ roofline |")
	fmt.Println("|---|---|---|---|---|---|---|---|")
	for _, w := range r.selected(shapes.Decoding) {
		m := withLoRA(r.oneCard(), w.Model, frozen)
		sample(m, w, w.Rows*w.Tokens)
		m.Free()

		// The last step of the last call has every row at its full length.
		runs := r.takeRuns()
		last := runs[len(runs)-1]
		steps := last.arguments[model.SlotsInput].Len() / w.Rows
		cost := r.costOf("decoding "+w.String(), last.program, steps, last.ranges[len(last.ranges)-4*w.Rows:])

		roofline := float64(w.DecodeBytes(w.CompletionTokens()))
		perLayer := cost.kernels / float64(w.Model.Layers)
		fmt.Printf("| %s | %.0f | %.1f | %.2f | %.2f | %.2f | %.2f | %.2f |\n", w, cost.kernels, perLayer,
			cost.bytes/1e9, roofline/1e9, cost.bytes/roofline, cost.seconds*1e3, cost.seconds/(roofline/bytesPerSecond))
		r.require(perLayer <= maxKernelsPerLayer, "%s: over %d kernels a layer", w, maxKernelsPerLayer)
		r.require(cost.bytes <= maxTimesRoofline*roofline, "%s: over %g times the roofline", w, maxTimesRoofline)
		r.require(cost.bytes >= roofline, "%s: under the roofline, so the count is wrong", w)
	}
}

func (r *report) training() {
	fmt.Println("| Training one layer | Tokens | Kernels forward | Kernels back | GB forward | GB back |")
	fmt.Println("|---|---|---|---|---|---|")
	for _, w := range r.selected(shapes.Training) {
		m := withLoRA(r.oneCard(), w.Model, trained)
		trainOn(m, examples(w))
		m.Free()

		// Each layer of a micro-batch runs forward, and then each runs back. The first micro-batch is a full one.
		runs := r.takeRuns()
		tokens := len(runs[0].ranges) / 4
		forward := r.costOf("forward "+w.String(), runs[0].program, 1, runs[0].ranges)
		back := r.costOf("back "+w.String(), runs[w.Model.Layers].program, 1, runs[0].ranges)
		fmt.Printf("| %s | %d | %.0f | %.0f | %.1f | %.1f |\n",
			w, tokens, forward.kernels, back.kernels, forward.bytes/1e9, back.bytes/1e9)
		if w.Model == shapes.Qwen15B {
			perToken := (forward.bytes + back.bytes) / float64(tokens)
			r.require(perToken <= plainLayerBytes/4, "%s: over a quarter of what the plain forms move", w)
		}
	}
}
