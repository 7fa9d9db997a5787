package sample

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// A textModel is a server's own model. The server applies the chat template and returns text, so its rollouts
// have no tokens or log-probabilities. It has one version only.
type textModel struct {
	*connection
	served       server.Model
	templateArgs string // --template-args
}

// A modelName picks one of a server's models.
type modelName struct {
	name     string
	required bool // if false, a server that has only one model may call it anything
}

func newTextModel(
	stage *cli.Stage, config Config, sampling Sampling, e endpoint, wanted modelName,
) (languageModel, error) {
	served, err := e.client.Model(stage.Context(), wanted.name, wanted.required)
	if err != nil {
		return nil, err
	}
	stage.Notef("sampling from %s at %s", served.ID, e.client)
	return &textModel{connection: e.connect(sampling), served: served, templateArgs: config.TemplateArgs}, nil
}

func (m *textModel) withSampling(sampling Sampling) (languageModel, error) {
	other := *m
	other.connection = m.connect(sampling)
	return &other, nil
}

func (m *textModel) base(sampling Sampling) (languageModel, error) { return m.withSampling(sampling) }

func (m *textModel) traits() traits { return traits{outsideRun: true} }

func (m *textModel) version(format.Cells[int64], int) int64 { return 0 }

func (m *textModel) prepare(_ *format.Batch, prompts []*prompt) error {
	for _, p := range prompts {
		if len(p.stopRules) > 0 {
			return fmt.Errorf("%s: %w", p.where(), errServerCannotWatch)
		}
		if len(p.prefix) > 0 || p.namesSoftPrefix {
			return fmt.Errorf("%s: a server's own model takes no prefix_tokens or soft_prefix; leave out --server",
				p.where())
		}
	}
	return nil
}

func (m *textModel) complete(ctx context.Context, rollouts []*rollout, progress func(done int)) error {
	return m.forEach(ctx, len(rollouts), progress, func(ctx context.Context, i int) error {
		if err := m.completeOne(ctx, rollouts[i]); err != nil {
			return fmt.Errorf("%s: %w", rollouts[i].where(), err)
		}
		return nil
	})
}

func (m *textModel) completeOne(ctx context.Context, r *rollout) error {
	prompt, err := m.promptOf(r.shownRow())
	if err != nil {
		return err
	}
	r.reply, err = m.send(ctx, m.body(m.served, r.samplingSeed(), prompt, nil))
	r.Finish = r.reply.Finish
	return err
}

func (m *textModel) send(ctx context.Context, body server.Body) (server.Completion, error) {
	release := m.takeSlot()
	defer release()
	return m.client.Complete(ctx, body)
}

// promptOf returns the part of a request that has a row's messages, or else its raw prompt.
func (m *textModel) promptOf(row *format.Batch) (server.Body, error) {
	scan := format.NewScanner(row)
	messages := format.Messages.Lookup(scan).Values[0]
	tools := format.Tools.Lookup(scan).Values[0]
	if err := scan.Err(); err != nil {
		return nil, err
	}
	if len(messages) == 0 {
		text, _ := row.Value(format.Prompt.Name(), 0).(string)
		if text == "" {
			return nil, errors.New("no prompt: a server needs messages or prompt; prompts adds them")
		}
		return server.Body{"prompt": text}, nil
	}
	rowArgs, err := format.TemplateArgs(row, 0)
	if err != nil {
		return nil, err
	}
	return m.chatPrompt(messages, tools, rowArgs), nil
}

// chatPrompt returns the part of a request that holds a chat. RowArgs are the row's own variables for the chat
// template.
func (m *textModel) chatPrompt(messages []format.Message, tools string, rowArgs format.Object) server.Body {
	body := server.Chat(messages)
	if len(messages) > 0 && messages[len(messages)-1].Role == "assistant" {
		body["continue_final_message"] = true
		body["add_generation_prompt"] = false
	}
	if tools != "" {
		body["tools"] = json.RawMessage(tools)
	}
	templateArgs := policy.MergeArgs(m.templateArgs, rowArgs)
	if templateArgs != "" {
		body["chat_template_kwargs"] = json.RawMessage(templateArgs)
	}
	return body
}

func (m *textModel) forEpisodes(*Engine, int64, bool) (episodeModel, error) {
	return func(templateArgs format.Object) episode.Model {
		return episode.ChatModel(func(ctx context.Context, r episode.ChatRequest) (server.Completion, error) {
			prompt := m.chatPrompt(r.Messages, r.Tools, templateArgs)
			prompt["max_tokens"] = r.MaxTokens
			return m.send(ctx, m.body(m.served, r.Seed, prompt, r.Stop))
		})
	}, nil
}

func (m *textModel) withCompletions(rows *format.Batch, rollouts []*rollout) *format.Batch {
	// If the rows were sampled before, their token columns describe the old completions.
	rows = rows.Without(format.PromptTokens.Name(), format.Tokens.Name(), format.Logprobs.Name(), format.Entropy.Name())
	rows = set(rows, format.Completion, rollouts, func(r *rollout) string { return r.reply.Text })
	rows = setNullable(rows, format.CompletionTokens, rollouts, func(r *rollout) (int32, bool) {
		return int32(r.reply.Length), r.reply.Length != 0
	})
	if !rows.Has(format.Tools.Name()) {
		return rows
	}
	return setNullable(rows, format.ToolCalls, rollouts, func(r *rollout) (string, bool) {
		return nonEmpty(r.reply.ToolCalls)
	})
}
