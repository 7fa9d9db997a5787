package main

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/generate"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/nn"
	"github.com/rlpipe/rlpipe/internal/policy"
)

// sampler is the stage's state from its first row on.
type sampler struct {
	*options
	stage     *cli.Stage
	source    *policy.Loader
	text      *policy.Text
	generator generate.Sampler

	drawn  map[draw]int32
	warned bool // that the context cuts completions short
}

func newSampler(s *cli.Stage, o *options) (*sampler, error) {
	p := &sampler{options: o, stage: s, drawn: map[draw]int32{}}
	finder := policy.Finder{Context: s.Context(), Progress: func(line string) { s.Notef("%s", line) }}
	var err error
	if p.source, err = finder.Loader(policy.Choice{Model: o.model, Run: o.run, ModelFromFlag: s.Given("model")}, o.policy, o.device, o.dtype); err != nil {
		return nil, err
	}
	if p.text, err = p.source.Text(o.templateArgs); err != nil {
		return nil, err
	}
	stopIDs := slices.Clone(p.source.Config.StopIDs)
	if eos, found := p.text.EOS(); found {
		stopIDs = append(stopIDs, eos)
	}
	p.generator.Settings = generate.Settings{
		Sampling:  nn.Sampling{Temperature: float32(o.temperature), TopK: o.topK, TopP: o.topP},
		MaxTokens: o.maxTokens, StopIDs: stopIDs, StopStrings: o.stop, TokenBytes: p.text.TokenBytes,
		MaxRows: o.maxBatchRows, CacheTokens: o.maxCacheTokens,
	}
	s.Record("dtype", string(p.source.Engine.DType))
	return p, nil
}

// sample returns the rollouts of some prompt rows.
func (p *sampler) sample(rows *format.Batch) (*format.Batch, error) {
	requests, err := p.requests(rows)
	if err != nil || len(requests) == 0 {
		return nil, err
	}
	label := "sampling"
	if steps, absent, err := format.Step.Optional(rows); err == nil && !absent[0] {
		label = fmt.Sprint("sampling step ", steps[0]+1) // as update counts them
	}
	progress, done := p.stage.Progress(label, "rows", int64(len(requests))), 0
	defer progress.Done()
	for _, same := range model.GroupBy(requests, func(r *request) int64 { return r.version }) {
		if p.generator.Model, err = p.source.Load(same[0].version); err != nil {
			return nil, err
		}
		same = slices.DeleteFunc(same, func(r *request) bool { return r.Finish == finishOverlong })
		work := make([]generate.Request, len(same))
		for i, r := range same {
			work[i] = generate.Request{Prompt: r.prompt, Seed: generate.Mix(generate.Mix(0, uint64(r.seed)), uint64(r.index))}
		}
		rollouts, err := p.generator.Sample(p.stage.Context(), work, func(n int) { progress.Set(int64(done+n), int64(len(requests))) })
		if err != nil {
			return nil, err
		}
		for i, r := range same {
			r.Rollout = rollouts[i]
		}
		done += len(same)
	}
	return p.rollouts(rows, requests)
}
