// Package recipe decides for a recipe what its script cannot see: the defaults that suit the user's model,
// the split to evaluate on, and whether the phases of a run that has begun still fit the settings.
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

	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/run"
)

// smallWeights is just above SmolLM2-360M. That is the default judge, and the largest model
// on which the recipes' own rates and limits have been tried.
const smallWeights = 400e6

// demoModels are known without a look at their files, so that the default recipe downloads nothing here.
var demoModels = map[string]Model{
	"HuggingFaceTB/SmolLM2-135M-Instruct": {Weights: 135e6, Context: 8192},
	"HuggingFaceTB/SmolLM2-360M-Instruct": {Weights: 362e6, Context: 8192},
}

// reasoningTemplate matches a chat template that has a place for the model's reasoning.
var reasoningTemplate = regexp.MustCompile(`</?think>|\[THINK\]|enable_thinking|reasoning_effort`)

// Model is what the defaults depend on. The zero Model is one that could not be read.
type Model struct {
	Weights float64 // about how many
	Context int     // in tokens; 0 if the model does not say
	Reasons bool    // it thinks at length before it answers
}

// Small reports whether the model is known to be no larger than the default judge.
func (m Model) Small() bool { return m.Weights > 0 && m.Weights <= smallWeights }

// Large reports whether the model is known to be larger than that.
func (m Model) Large() bool { return m.Weights > smallWeights }

// FindModel describes a hub model or a folder, which it downloads if it must.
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
	if known, found := demoModels[withoutRevision]; found {
		return known, nil
	}
	snapshot, err := hub.Resolve(ctx, name, revision, progress)
	if err != nil {
		return Model{}, err
	}
	var adapter struct {
		Base     string `json:"base_model_name_or_path"`
		Revision string `json:"revision"`
	}
	if readJSON(filepath.Join(snapshot.Dir, "adapter_config.json"), &adapter) == nil {
		snapshot, err = hub.Resolve(ctx, adapter.Base, adapter.Revision, progress)
		if err != nil {
			return Model{}, fmt.Errorf("the base model of the adapter %s: %w", name, err)
		}
	}
	return readModel(snapshot.Dir)
}

func readModel(dir string) (Model, error) {
	var config struct {
		Layers       float64 `json:"num_hidden_layers"`
		Hidden       float64 `json:"hidden_size"`
		Intermediate float64 `json:"intermediate_size"`
		Heads        float64 `json:"num_attention_heads"`
		KVHeads      float64 `json:"num_key_value_heads"`
		Vocabulary   float64 `json:"vocab_size"`
		Context      int     `json:"max_position_embeddings"`
	}
	if err := readJSON(filepath.Join(dir, "config.json"), &config); err != nil {
		return Model{}, err
	}
	heads := max(config.Heads, 1)
	kvShare := cmp.Or(config.KVHeads, heads) / heads
	attention := (2 + 2*kvShare) * config.Hidden * config.Hidden
	feedForward := 3 * config.Hidden * config.Intermediate
	model := Model{
		Weights: config.Layers*(attention+feedForward) + config.Vocabulary*config.Hidden,
		Context: config.Context,
	}

	// The template has a file of its own, or is one text or several in the tokenizer's settings.
	template, err := os.ReadFile(filepath.Join(dir, "chat_template.jinja"))
	var tokenizer struct {
		Template any `json:"chat_template"`
	}
	if err != nil && readJSON(filepath.Join(dir, "tokenizer_config.json"), &tokenizer) == nil {
		template = fmt.Append(nil, tokenizer.Template)
	}
	model.Reasons = reasoningTemplate.Match(template)
	return model, nil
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
