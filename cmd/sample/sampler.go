package main

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/algo/stop"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// sampler is the stage's state from its first row on.
type sampler struct {
	*options
	stage *cli.Stage
	// These are nil when a server samples text from its own model.
	source  *policy.Loader
	text    *policy.Text
	stopIDs []int32

	// draw fills in the rollouts of requests for one version, and tells how many are finished.
	draw      func(rows *format.Batch, requests []*request, finished func(int)) error
	generator generate.Sampler
	remote    *remote // nil without a server

	actors   map[string]*sampler // of the roles that have their own
	played   sync.Map            // the roles that the environment has called on
	dialect  *episode.Dialect
	answered bool // the environment has, in some episode
	failed   int  // episodes

	drawn             map[draw]int32
	prompted, skipped int
	warned            bool // that the context cuts completions short
}

func newSampler(s *cli.Stage, o *options, first *format.Batch) (p *sampler, err error) {
	p = &sampler{options: o, stage: s, source: o.given, drawn: map[draw]int32{}, actors: map[string]*sampler{}}
	if o.client != nil && o.given == nil && (o.lead != nil || !o.servesRun(s, first)) {
		if o.lead == nil && s.Given("run") && o.run != "" && !run.Dir(o.run).IsRun() {
			p.noteAbsentRun()
		}
		return p, p.connect()
	}
	if o.given == nil {
		if p.source, err = policy.StageLoader(s, o.model, o.run, o.policy, o.allowChanges, first); err != nil {
			return nil, err
		}
	}
	if p.text, err = p.source.Text(o.templateArgs); err != nil {
		return nil, err
	}
	p.stopIDs = slices.Clone(p.source.Config.StopIDs)
	if eos, found := p.text.EOS(); found {
		p.stopIDs = append(p.stopIDs, eos)
	}
	p.stopIDs = episode.WithEndOfTurn(p.stopIDs, p.text.Tokenizer, p.text.Render)
	// Else a mistyped run would pass the base model's results off as the trained one's.
	if o.lead == nil && o.run != "" && o.policy != "base" && o.policy != "0" && !first.Has(format.Step.Name()) &&
		!p.source.Foreign && !p.source.Run.IsRun() && (s.Given("run") || o.policy != "") {
		p.noteAbsentRun()
	}
	if o.client != nil {
		return p, p.connect()
	}
	p.draw, p.generator.Settings = p.drawHere, generate.Settings{
		Sampling:  nn.Sampling{Temperature: float32(o.temperature), TopK: o.topK, TopP: o.topP},
		MaxTokens: o.maxTokens, StopIDs: p.stopIDs, StopStrings: o.stop, TokenBytes: p.text.TokenBytes,
		MaxRows: o.maxBatchRows, CacheTokens: o.maxCacheTokens,
	}
	if o.lead != nil && o.lead.remote == nil {
		p.source.Engine = o.lead.source.Engine
		return p, nil
	}
	err = p.source.Open(o.device, o.dtype)
	s.Record("dtype", string(p.source.Engine.DType))
	return p, err
}

// noteAbsentRun leaves it to eval to refuse the rows, as the first round of a user's own loop has no run either.
func (p *sampler) noteAbsentRun() {
	p.stage.Warnf("there is no run at %s yet, so the completions are the base model's", p.run)
	p.stage.Record(cli.RunAbsentKey, true)
}

// sample returns this shard's rollouts of some prompt rows.
func (p *sampler) sample(rows *format.Batch) (*format.Batch, error) {
	all, err := p.requests(rows)
	if err != nil {
		return nil, err
	}
	hand := p.share.Deal(each(all, func(r *request) string { return r.group }), cli.InSteps(rows))
	var requests []*request
	for _, place := range hand.Places {
		requests = append(requests, all[place])
	}
	if len(requests) == 0 {
		return nil, nil
	}
	label := "sampling"
	if steps, absent, err := format.Step.Optional(rows); err == nil && !absent[0] {
		label = fmt.Sprint("sampling step ", steps[0]+1) // as update counts them
	}
	// Its clock starts when the work does, after any wait for the policy.
	progress, done := sync.OnceValue(func() *cli.Progress { return p.stage.Progress(label, "rows", int64(len(requests))) }), 0
	defer func() { progress().Done() }()
	wanted := slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return r.Finish == finishOverlong })
	draw, write := p.draw, p.rollouts
	if p.environment != nil {
		draw, write = p.playAll, p.episodeRows
	}
	for _, same := range gather.By(wanted, func(r *request) int64 { return r.version }) {
		if err := draw(rows, same, func(n int) { progress().Set(int64(done+n), int64(len(requests))) }); err != nil {
			return nil, err
		}
		done += len(same)
	}
	return write(rows, requests, hand)
}

func (p *sampler) drawHere(_ *format.Batch, requests []*request, finished func(int)) (err error) {
	if p.generator.Model, err = p.source.Load(requests[0].version); err != nil {
		return err
	}
	p.generator.Margins = slices.ContainsFunc(requests, func(r *request) bool {
		return slices.ContainsFunc(r.rules, func(rule stop.Rule) bool { return rule.Margins })
	})
	finished(0)
	rollouts, err := p.generator.Sample(p.stage.Context(), each(requests, p.work), finished)
	for i, rollout := range rollouts {
		requests[i].Rollout = rollout
	}
	return err
}
