package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// remote has a server draw the rollouts: as text from its own model, or as tokens from a run's policies.
type remote struct {
	*sampler
	base     server.Model
	sampling server.Sampling

	slots chan struct{} // one for each request under way

	mu      sync.Mutex
	adapter servedAdapter
}

// servesRun follows the rule for local weights: a --model that is not the run's base leaves the run alone.
func (o *options) servesRun(s *cli.Stage, first *format.Batch) bool {
	if o.policy == "" && policy.ModelBeatsRun(s, o.model, o.run, first) {
		return false
	}
	info, err := run.Dir(o.run).Info()
	if o.run == "" || errors.Is(err, run.ErrNoRun) {
		return o.run != "" && (first.Has(format.Step.Name()) || o.policy != "")
	}
	return !s.Given("model") || s.Given("allow-changes") || policy.SameFile(o.model, info.Model) || policy.SameFile(o.model, o.run)
}

func (p *sampler) connect() (err error) {
	r := &remote{sampler: p, sampling: server.Sampling{Temperature: p.temperature, TopP: p.topP, TopK: p.topK, MaxTokens: p.maxTokens, Stop: p.stop, Extra: p.serverBody}}
	ctx := p.stage.Context()
	p.remote, r.slots = r, make(chan struct{}, p.patience.Concurrency)
	if p.source == nil {
		if p.lead == nil && p.stage.Given("policy") && p.policy != "base" { // its results would pass for that version's
			return cli.Usagef("--policy %s needs --run, and no --model but the run's base; "+
				"leave it out to sample from the server's own model", p.policy)
		}
		if r.base, err = p.client.Model(ctx, p.model, p.namesModel); err == nil {
			p.stage.Notef("sampling from %s at %s", r.base.ID, p.client)
		}
		if p.lead == nil {
			p.stage.Fix("weights", "from outside the run")
		}
		if p.lead == nil && (p.stage.Given("overlong") || p.stage.Given("max-prompt-tokens") || p.policy != "") {
			p.stage.Warnf("--overlong, --max-prompt-tokens and --policy have no effect on a server's own model")
		}
		p.draw = r.drawText
		return err
	}
	name := p.source.Base.Model.Name
	if p.source.Soft.Count > 0 {
		return errors.New("a server cannot load soft prefixes; leave out --server")
	}
	if r.base, err = p.client.Model(ctx, name, false); err != nil {
		return err
	}
	if err := p.client.CheckAdapters(ctx, r.base); err != nil {
		return err
	}
	if !slices.Contains([]string{filepath.Base(r.base.ID), filepath.Base(r.base.Root)}, filepath.Base(name)) {
		// The run's adapters would also load on another model of the same shape.
		return fmt.Errorf("the server's model is %s, and the run's base is %s; serve that model, "+
			"or if they are the same, give vLLM --served-model-name %s", r.base.ID, name, filepath.Base(name))
	}
	if !r.keepsLogProbs() {
		p.stage.Warnf("the server's log-probabilities are not at --temperature %g, so the rows get none", p.temperature)
	}
	p.stage.Notef("sampling from the policies of %s, on %s at %s", p.source.Run, r.base.ID, p.client)
	p.stage.OnExit(func() { r.replaceAdapter(servedAdapter{}) })
	p.draw = r.drawTokens
	return nil
}

func (r *remote) keepsLogProbs() bool { return r.temperature == 0 || r.temperature == 1 }

// each sends one request for each rollout, as servers differ in how they seed several.
func (r *remote) each(rows *format.Batch, requests []*request, finished func(int), ask func(context.Context, *request) error) error {
	group, ctx := errgroup.WithContext(r.stage.Context())
	group.SetLimit(r.patience.Concurrency)
	var counting sync.Mutex
	done := 0
	for _, one := range requests {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			if err := ask(ctx, one); err != nil {
				return fmt.Errorf("%s: %w", rows.Where(one.row), err)
			}
			counting.Lock()
			defer counting.Unlock()
			done++
			finished(done)
			return nil
		})
	}
	return cmp.Or(group.Wait(), context.Cause(r.stage.Context()))
}

func (r *remote) drawText(rows *format.Batch, requests []*request, finished func(int)) error {
	return r.each(rows, requests, finished, func(ctx context.Context, one *request) error {
		prompt, err := r.textPrompt(one.asked.Slice(one.row, one.row+1))
		if err == nil {
			one.reply, err = r.complete(ctx, r.base, one.randomness(), prompt, nil)
			one.Finish = one.reply.Finish
		}
		return err
	})
}

func (r *remote) textPrompt(row *format.Batch) (server.Body, error) {
	messages, _, messagesErr := format.Messages.Optional(row)
	tools, _, toolsErr := format.Tools.Optional(row)
	if err := cmp.Or(messagesErr, toolsErr); err != nil {
		return nil, err
	}
	if len(messages[0]) == 0 {
		text, isText := row.Value(format.Prompt.Name(), 0).(string)
		if !isText || text == "" {
			return nil, errors.New("no prompt: a server needs messages or prompt; prompts adds them")
		}
		return server.Body{"prompt": text}, nil
	}
	args, err := format.TemplateArgs(row, 0)
	return r.chatBody(messages[0], tools[0], args), err
}

// chatBody takes the row's own variables for the chat template as args.
func (r *remote) chatBody(messages []format.Message, tools string, args format.Object) server.Body {
	body := server.Chat(messages)
	if len(messages) > 0 && messages[len(messages)-1].Role == "assistant" {
		body["continue_final_message"] = true
		body["add_generation_prompt"] = false
	}
	for key, text := range map[string]string{"tools": tools, "chat_template_kwargs": policy.MergeArgs(r.templateArgs, args)} {
		if text != "" {
			body[key] = json.RawMessage(text)
		}
	}
	return body
}

// complete also stops at stops.
func (r *remote) complete(ctx context.Context, served server.Model, seed uint64, body server.Body, stops []string) (server.Completion, error) {
	r.slots <- struct{}{}
	defer func() { <-r.slots }()
	sampling := r.sampling
	sampling.Stop = slices.Concat(sampling.Stop, stops)
	return r.completeReloading(ctx, sampling.Request(served, seed, body))
}

// tokens continues a prompt of ids.
func (r *remote) tokens(ctx context.Context, served server.Model, seed uint64, prompt []int32, most int, stops []string) (generate.Rollout, error) {
	reply, err := r.complete(ctx, served, seed, server.Body{"prompt": prompt, "max_tokens": most, "stop_token_ids": r.stopIDs, "return_token_ids": true, "logprobs": 1}, stops)
	if err != nil {
		return generate.Rollout{}, err
	} else if len(reply.Tokens) == 0 || len(reply.LogProbs) != len(reply.Tokens) {
		return generate.Rollout{}, fmt.Errorf("%s does not return token ids with their log-probabilities, so it cannot sample from a run; vLLM does, with return_token_ids", r.client)
	}
	drawn := generate.Rollout{Tokens: reply.Tokens, Finish: reply.Finish, EndsInStopID: slices.Contains(r.stopIDs, reply.Tokens[len(reply.Tokens)-1])}
	if r.keepsLogProbs() {
		drawn.LogProbs = reply.LogProbs
	}
	return drawn, policy.CheckTokens(reply.Tokens, r.source.Config.Vocabulary)
}

func (r *remote) drawTokens(rows *format.Batch, requests []*request, finished func(int)) error {
	served, err := r.serve(requests[0].version)
	if err != nil {
		return err
	}
	room := min(r.source.Config.Context, cmp.Or(r.base.Context, r.source.Config.Context))
	return r.each(rows, requests, finished, func(ctx context.Context, one *request) (err error) {
		work := r.work(one)
		one.Rollout, err = r.tokens(ctx, served, one.randomness(), work.Prompt, max(1, min(r.maxTokens-work.Spent, room-len(work.Prompt))), nil)
		return err
	})
}

// withText sets the columns of completions that came as text.
func withText(rows *format.Batch, requests []*request) *format.Batch {
	rows = rows.Without(format.PromptTokens.Name(), format.Tokens.Name(), format.Logprobs.Name(), format.Entropy.Name())
	rows = format.Completion.Set(rows, each(requests, func(r *request) string { return r.reply.Text }), nil)
	rows = format.CompletionTokens.Set(rows, each(requests, func(r *request) int32 { return int32(r.reply.Length) }), each(requests, func(r *request) bool { return r.reply.Length == 0 }))
	if !rows.Has(format.Tools.Name()) {
		return rows
	}
	return format.NewColumn[string]("tool_calls").Set(rows, each(requests, func(r *request) string { return r.reply.ToolCalls }), each(requests, func(r *request) bool { return r.reply.ToolCalls == "" }))
}
