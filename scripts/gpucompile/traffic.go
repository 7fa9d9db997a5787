package main

// This file has the tables of kernels and bytes.

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// What decoding may cost. The other families' layers have more parts, and only their bytes are bounded.
const (
	maxKernelsPerLayer = 15
	maxTimesRoofline   = 1.3
)

// plainLayerBytes is what a layer of the 1.5B model moves for a token with plain attention on rows of 4k, forward and
// back. With the kernels it must move at most a quarter of that.
const plainLayerBytes = 118.8e9 / 12288

func allWorkloads() (decoding, training []shapes.Workload) {
	decoding = slices.Clone(shapes.Decoding)
	training = slices.Clone(shapes.Training)
	for _, m := range shapes.OtherFamilies {
		decodes, trains := shapes.OtherWorkloads(m)
		decoding = append(decoding, decodes)
		training = append(training, trains)
	}
	return decoding, training
}

func (r *report) decoding() {
	fmt.Println("| Decoding one token | Kernels | For each layer | GB moved | Roofline GB | Bytes ÷ roofline " +
		"| Estimated ms | Time ÷ roofline |")
	fmt.Println("|---|---|---|---|---|---|---|---|")
	workloads, _ := allWorkloads()
	for _, w := range r.selected(workloads) {
		m := withLoRA(r.oneCard(), w.Model, frozen)
		sample(m, w, w.Rows*w.Tokens)
		m.Free()

		// The last step of the last call has every row at its full length.
		runs := r.takeRuns(model.SlotsInput)
		last := runs[len(runs)-1]
		steps := last.arguments[model.SlotsInput].Len() / w.Rows
		ranges := last.rangesOf(m.Layers...)
		for i, ofAllSteps := range ranges {
			ranges[i] = ofAllSteps[len(ofAllSteps)-4*w.Rows:]
		}
		cost := r.costOf("decoding "+w.String(), last, steps, ranges)

		roofline := float64(w.DecodeBytes(w.CompletionTokens()))
		perLayer := cost.kernels / float64(w.Model.Layers)
		fmt.Printf("| %s | %.0f | %.1f | %.2f | %.2f | %.2f | %.2f | %.2f |\n", w, cost.kernels, perLayer,
			cost.bytes/1e9, roofline/1e9, cost.bytes/roofline, cost.seconds*1e3, cost.seconds/(roofline/bytesPerSecond))
		isOther := slices.Contains(shapes.OtherFamilies, w.Model)
		r.require(isOther || perLayer <= maxKernelsPerLayer, "%s: over %d kernels a layer", w, maxKernelsPerLayer)
		r.require(cost.bytes <= maxTimesRoofline*roofline, "%s: over %g times the roofline", w, maxTimesRoofline)
		r.require(cost.bytes >= roofline, "%s: under the roofline, so the count is wrong", w)
	}
}

func (r *report) training() {
	fmt.Println("| Training one layer | Tokens | Kernels forward | Kernels back | GB forward | GB back |")
	fmt.Println("|---|---|---|---|---|---|")
	_, workloads := allWorkloads()
	for _, w := range r.selected(workloads) {
		m := withLoRA(r.oneCard(), w.Model, trained)
		trainOn(m, examples(w))
		m.Free()

		// Each layer of a micro-batch runs forward, and then each runs back. The first micro-batch is a full one.
		runs := r.takeRuns("input_layernorm.weight")
		tokens := runs[0].arguments["x"].Dims[0]
		backRuns := runs[len(m.Layers) : 2*len(m.Layers)]
		slices.Reverse(backRuns)
		forward := r.meanLayerCost("forward "+w.String(), m.Layers, runs)
		back := r.meanLayerCost("back "+w.String(), m.Layers, backRuns)
		fmt.Printf("| %s | %d | %.0f | %.0f | %.1f | %.1f |\n",
			w, tokens, forward.kernels, back.kernels, forward.bytes/1e9, back.bytes/1e9)
		if w.Model == shapes.Qwen15B {
			perToken := (forward.bytes + back.bytes) / float64(tokens)
			r.require(perToken <= plainLayerBytes/4, "%s: over a quarter of what the plain forms move", w)
		}
	}
}

// meanLayerCost takes a run for each layer.
func (r *report) meanLayerCost(title string, layers []model.Layer, runs []run) (mean cost) {
	for i, layer := range layers {
		one := r.costOf(fmt.Sprintf("%s, layer %d", title, i), runs[i], 1, runs[i].rangesOf(layer))
		mean.kernels += one.kernels / float64(len(layers))
		mean.bytes += one.bytes / float64(len(layers))
	}
	return mean
}
