package recipe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/internal/run"
)

// smallWeights is just above the size of SmolLM2-360M. That model is the default judge, and the largest model
// on which the recipes' own learning rates and token limits have been tried.
const smallWeights = 400e6

// demoModels are described here, and not read from their files, so that printing a default recipe downloads nothing.
var demoModels = map[string]Model{
	"HuggingFaceTB/SmolLM2-135M-Instruct": {Weights: 135e6, Context: 8192},
	"HuggingFaceTB/SmolLM2-360M-Instruct": {Weights: 362e6, Context: 8192},
}

// reasoningTemplate matches a chat template that has a place for the model's reasoning.
var reasoningTemplate = regexp.MustCompile(`</?think>|\[THINK\]|enable_thinking|reasoning_effort`)

// Model holds the facts about a model that the defaults depend on. The zero value means that reading failed.
type Model struct {
	Weights float64 // an estimate of the number of parameters
	Context int     // the context length in tokens, or 0 if config.json lacks it
	Reasons bool    // the chat template has a place for reasoning, such as <think>
}

// Small reports whether the model is known to be no larger than the default judge.
func (m Model) Small() bool { return m.Weights > 0 && m.Weights <= smallWeights }

// Large reports whether the model is known to be larger than the default judge.
func (m Model) Large() bool { return m.Weights > smallWeights }

// FindModel describes a model in a folder or on the hub, which it downloads if it must.
// For a run or an adapter it describes the base model.
func FindModel(ctx context.Context, name string, progress func(line string)) (Model, error) {
	revision := ""
	if run.Dir(name).IsRun() {
		info, err := run.Dir(name).Info()
		if err != nil {
			return Model{}, err
		}
		name = info.Model
		revision = info.Revision
	}
	withoutRevision, _, _ := strings.Cut(name, "@")
	demo, isDemo := demoModels[withoutRevision]
	if isDemo {
		return demo, nil
	}
	snapshot, err := FetchModel(ctx, name, revision, progress)
	if err != nil {
		return Model{}, err
	}

	var adapter struct {
		Base     string `json:"base_model_name_or_path"`
		Revision string `json:"revision"`
	}
	isAdapter := readJSON(filepath.Join(snapshot.Dir, "adapter_config.json"), &adapter) == nil
	if isAdapter {
		snapshot, err = FetchModel(ctx, adapter.Base, adapter.Revision, progress)
		if err != nil {
			return Model{}, fmt.Errorf("the base model of the adapter %s: %w", name, err)
		}
	}

	var config modelConfig
	if err := readJSON(filepath.Join(snapshot.Dir, "config.json"), &config); err != nil {
		return Model{}, err
	}
	config = config.ofText()
	return Model{
		Weights: config.weights(),
		Context: config.Context,
		Reasons: reasoningTemplate.MatchString(chatTemplate(snapshot.Dir)),
	}, nil
}

// modelConfig is the part of a Hugging Face config.json that gives a model's size.
type modelConfig struct {
	Layers       float64 `json:"num_hidden_layers"`
	Hidden       float64 `json:"hidden_size"`
	Intermediate float64 `json:"intermediate_size"`
	Heads        float64 `json:"num_attention_heads"`
	KVHeads      float64 `json:"num_key_value_heads"`
	Vocabulary   float64 `json:"vocab_size"`
	Context      int     `json:"max_position_embeddings"`

	Text *modelConfig `json:"text_config"` // in a model that also reads pictures

	// These are GPT-2's names.
	GPT2Layers  float64 `json:"n_layer"`
	GPT2Hidden  float64 `json:"n_embd"`
	GPT2Context int     `json:"n_positions"`
}

// ofText returns the sizes of the text model, under Llama's names.
func (c modelConfig) ofText() modelConfig {
	if c.Text != nil {
		return *c.Text
	}
	if c.GPT2Layers > 0 {
		c.Layers = c.GPT2Layers
		c.Hidden = c.GPT2Hidden
		c.Intermediate = 4 * c.Hidden * 2 / 3 // its MLP has two matrices, and not three
		c.Context = c.GPT2Context
	}
	return c
}

// weights counts the parameters of a Llama-like model whose output head is tied to its embedding.
func (c modelConfig) weights() float64 {
	heads := max(c.Heads, 1)
	kvShare := cmp.Or(c.KVHeads, heads) / heads
	attention := (2 + 2*kvShare) * c.Hidden * c.Hidden // query and output, key and value
	feedForward := 3 * c.Hidden * c.Intermediate       // gate, up and down
	return c.Layers*(attention+feedForward) + c.Vocabulary*c.Hidden
}

// chatTemplate returns the text of all of a model's chat templates, or "" if none can be read.
func chatTemplate(dir string) string {
	template, err := os.ReadFile(filepath.Join(dir, "chat_template.jinja"))
	if err == nil {
		return string(template)
	}
	var tokenizer struct {
		Template any `json:"chat_template"` // a string, or a list of named templates
	}
	if err := readJSON(filepath.Join(dir, "tokenizer_config.json"), &tokenizer); err != nil {
		return ""
	}
	return fmt.Sprint(tokenizer.Template)
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
