package main

// This file times decoding.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// lapTokens is how many tokens each row gains between two readings of the clock. It is a whole number of device calls.
const lapTokens = 16

// maxDecodeSeconds ends a slow workload early, so that it gives a result within the step's limit.
const maxDecodeSeconds = 75

// decode samples the workload's rows to their full length. After each lap it calls atLap with the completions' length,
// and it stops early if that returns false.
func (t timing) decode(m *model.Model, atLap func(completed int) bool) ([]generate.Rollout, error) {
	w := t.Workload
	pages := w.Groups()*nn.Pages(w.PromptTokens()) + w.Rows*nn.Pages(w.CompletionTokens())
	sampler := generate.Sampler{Model: m, Settings: generate.Settings{
		Sampling:    nn.Sampling{Temperature: 1, TopK: 50, TopP: 0.95},
		MaxTokens:   w.CompletionTokens(),
		MaxRows:     w.Rows,
		CacheTokens: pages * nn.PageSize,
	}}
	defer sampler.Free()

	tokens := 0
	finish := ""
	watch := func(int32, float32) string {
		tokens++
		if finish == "" && tokens%(lapTokens*w.Rows) == 0 && !atLap(tokens/w.Rows) {
			finish = generate.Stop
		}
		return finish
	}
	requests := make([]generate.Request, w.Rows)
	for row := range requests {
		requests[row] = generate.Request{Prompt: t.promptOf(row), Seed: uint64(row), Watch: watch}
	}
	return sampler.Sample(context.Background(), requests, nil)
}

// A lap is a reading of the clock.
type lap struct {
	completed int // the length of each completion
	time      time.Time
	programs  int // how many have been compiled or loaded so far
	bytes     int // the roofline of a token of each row, in the middle of the lap
}

// A pace is the cost of giving each row some tokens.
type pace struct {
	tokens  int
	seconds float64
	bytes   float64 // the least that they had to read
}

// paceOf adds up the time between laps. It leaves out the laps in which a program was compiled.
func paceOf(laps []lap) pace {
	var total pace
	for i := 1; i < len(laps); i++ {
		from := laps[i-1]
		to := laps[i]
		if to.programs > from.programs {
			continue
		}
		tokens := to.completed - from.completed
		total.tokens += tokens
		total.seconds += to.time.Sub(from.time).Seconds()
		total.bytes += float64(tokens * to.bytes)
	}
	return total
}

func (p pace) shareOfRoofline(device peaks) float64 { return p.bytes / device.Bytes / p.seconds }

func (p pace) describe(rows int, device peaks) string {
	perToken := p.seconds / float64(p.tokens)
	return fmt.Sprintf("%.2f ms a token, %.0f tokens/s, %.0f%% of the roofline",
		1000*perToken, float64(rows)/perToken, 100*p.shareOfRoofline(device))
}

func timeDecoding(t timing) error {
	runtime, err := openReserving("bf16", generate.MaxGPUFraction)
	if err != nil {
		return err
	}
	device, err := measurePeaks(runtime, t.Small)
	if err != nil {
		return err
	}
	began := time.Now()
	m, err := t.load(runtime, false)
	if err != nil {
		return err
	}
	fmt.Printf("     loading took %.1f s\n", time.Since(began).Seconds())

	w := t.Workload
	lapsPerLine := max(1, w.CompletionTokens()/lapTokens/4)
	var laps []lap
	began = time.Now()
	rollouts, err := t.decode(m, func(completed int) bool {
		compiled, loaded := m.Device.ProgramCounts()
		laps = append(laps, lap{
			completed: completed,
			time:      time.Now(),
			programs:  compiled + loaded,
			bytes:     w.DecodeBytes(completed - lapTokens/2),
		})
		// These lines are all that is left if the time runs out.
		if len(laps) == 1 {
			fmt.Printf("     compiling, prefill and the first %d tokens took %.1f s\n", completed, time.Since(began).Seconds())
		} else if (len(laps)-1)%lapsPerLine == 0 {
			latest := paceOf(laps[len(laps)-1-lapsPerLine:])
			fmt.Printf("     up to token %d: %s\n", completed, latest.describe(w.Rows, device))
		}
		return paceOf(laps).seconds < maxDecodeSeconds
	})
	if err != nil {
		return err
	}
	whole := paceOf(laps)
	if whole.tokens == 0 {
		return errors.New("a program was compiled in every lap, so no time counts")
	}
	printProgramCounts(m)
	last := rollouts[w.Rows-1] // its pages lie furthest into the cache
	fmt.Printf("rlpipe, over %d of %d tokens: %s\n",
		len(last.Tokens), w.CompletionTokens(), whole.describe(w.Rows, device))
	if t.HasTarget {
		share := whole.shareOfRoofline(device)
		printTarget(share >= targetShareOfRoofline, "7B with 64 rows decodes at %.1f%% of the roofline, of %.0f%% wanted",
			100*share, 100*targetShareOfRoofline)
	}

	measured := measurement{
		Rows:     w.Rows,
		Seconds:  whole.seconds / float64(whole.tokens),
		Roofline: whole.bytes / float64(whole.tokens) / device.Bytes,
		Examples: []row{{Prompt: t.promptOf(w.Rows - 1), Completion: last.Tokens}},
	}
	for _, logProb := range last.LogProbs {
		measured.LogProbs = append(measured.LogProbs, float64(logProb))
	}
	return t.save(measured)
}
