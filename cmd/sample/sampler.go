package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/generate"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/nn"
	"github.com/rlpipe/rlpipe/internal/policy"
	"github.com/rlpipe/rlpipe/internal/run"
)

// sampler is the stage's state from its first row on.
type sampler struct {
	*options
	stage     *cli.Stage
	source    policy.Source
	config    *model.Config
	text      *policy.Text
	engine    model.Engine
	generator generate.Sampler

	fallback run.Policy // for rows that name no version, and for all with --policy
	loaded   int64      // the version on the device, if generator has a model
	drawn    map[draw]int32
	warned   bool // that the context cuts completions short
}

func newSampler(s *cli.Stage, o *options) (*sampler, error) {
	p := &sampler{options: o, stage: s, drawn: map[draw]int32{}}
	finder := policy.Finder{Context: s.Context(), Progress: func(line string) { s.Notef("%s", line) }}
	var err error
	if p.source, err = finder.Find(policy.Choice{Model: o.model, Run: o.run, ModelFromFlag: s.Given("model"), PicksVersion: o.policy != ""}); err != nil {
		return nil, err
	}
	if p.source.Run != "" {
		if p.fallback, err = p.source.Run.Resolve(cmp.Or(o.policy, "latest")); err != nil {
			return nil, err
		}
	} else if !slices.Contains([]string{"", "base", "latest", "0"}, o.policy) {
		return nil, fmt.Errorf("--policy %s names a version of a run, and %s is not used with one; give --run", o.policy, p.source.Base)
	}
	if p.config, err = model.ReadConfig(p.source.Base.Model.Dir); err != nil {
		return nil, err
	}
	if p.engine, err = model.OpenEngine(o.device, p.source.DType(o.dtype)); err != nil {
		return nil, err
	}
	if p.text, err = p.source.Text(o.templateArgs); err != nil {
		return nil, err
	}
	stopIDs := slices.Clone(p.config.StopIDs)
	if eos, found := p.text.EOS(); found {
		stopIDs = append(stopIDs, eos)
	}
	p.generator.Settings = generate.Settings{
		Sampling:  nn.Sampling{Temperature: float32(o.temperature), TopK: o.topK, TopP: o.topP},
		MaxTokens: o.maxTokens, StopIDs: stopIDs, StopStrings: o.stop, TokenBytes: p.text.TokenBytes,
		MaxRows: o.maxBatchRows, CacheTokens: o.maxCacheTokens,
	}
	s.Record("dtype", string(p.engine.DType))
	return p, nil
}

// sample writes the rollouts of some prompt rows.
func (p *sampler) sample(rows *format.Batch) error {
	requests, err := p.requests(rows)
	if err != nil || len(requests) == 0 {
		return err
	}
	label := "sampling"
	if steps, absent, err := format.Step.Optional(rows); err == nil && !absent[0] {
		label = fmt.Sprint("sampling step ", steps[0]+1) // as update counts them
	}
	progress, done := p.stage.Progress(label, "rows", int64(len(requests))), 0
	defer progress.Done()
	for _, same := range model.GroupBy(requests, func(r *request) int64 { return r.version }) {
		if err := p.load(same[0].version); err != nil {
			return err
		}
		same = slices.DeleteFunc(same, func(r *request) bool { return r.Finish == finishOverlong })
		work := make([]generate.Request, len(same))
		for i, r := range same {
			work[i] = generate.Request{Prompt: r.prompt, Seed: generate.Mix(generate.Mix(0, uint64(r.seed)), uint64(r.index))}
		}
		rollouts, err := p.generator.Sample(p.stage.Context(), work, func(n int) { progress.Set(int64(done+n), int64(len(requests))) })
		if err != nil {
			return err
		}
		for i, r := range same {
			r.Rollout = rollouts[i]
		}
		done += len(same)
	}
	progress.Done()
	out, err := p.rollouts(rows, requests)
	if err != nil {
		return err
	}
	return p.stage.Write(out)
}

// load puts a version on the device, and waits for it if update has yet to write it.
func (p *sampler) load(version int64) error {
	if p.generator.Model != nil && p.loaded == version {
		return nil
	}
	found := p.fallback
	if version != found.Version {
		if p.source.Run == "" {
			return fmt.Errorf("the rows ask for policy %d, but no run is set; give --run or set RLPIPE_RUN, or give --policy base", version)
		}
		var err error
		if found, err = p.source.Run.Wait(p.stage.Context(), version, func(message string) { p.stage.Notef("%s", message) }); err != nil {
			return err
		}
	}
	if version > 0 {
		if err := p.source.Join(); err != nil {
			return err
		}
	}
	weights, err := p.source.Version(found)
	if err != nil {
		return err
	}
	first := p.generator.Model == nil
	if p.generator.Model, err = weights.Load(p.engine, p.generator.Model); err != nil {
		return err
	}
	if p.loaded = version; first {
		name := weights.String()
		if p.source.Run != "" {
			name = fmt.Sprintf("policy %d of %s (%s)", version, p.source.Run, name)
		}
		p.stage.Notef("loaded %s on %s", name, p.engine)
	}
	return nil
}
