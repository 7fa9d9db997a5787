package main

// This file has the models and rows on which a device must agree with the references, and computes their results.

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// A subject is a small random model with the heads of a real one.
type subject struct {
	Name  string
	Shape shapes.Model
	LoRA  bool // otherwise every weight is trained

	afterLoad func(*model.Model) // it may be nil
}

var subjects = []subject{
	{Name: "qwen2-lora", LoRA: true, Shape: shapes.Model{
		Family: "qwen2", Hidden: 256, Intermediate: 384, Layers: 2, Heads: 14, KVHeads: 2, HeadDim: 128, Vocab: 2000,
		More: `{"use_sliding_window": true, "sliding_window": 150, "max_window_layers": 1}`,
	}},
	{Name: "qwen3-full", Shape: shapes.Model{
		Family: "qwen3", Hidden: 256, Intermediate: 384, Layers: 2, Heads: 4, KVHeads: 2, HeadDim: 64, Vocab: 2000,
	}},
}

// groups are the lengths of the rows. They start and end within pages and tiles, and on their edges.
// One prompt spans many tiles, one has many rows, and one is too short to leave any shared keys.
var groups = []struct {
	prompt      int
	completions []int
}{
	{prompt: 1100, completions: []int{170, 33}},
	{prompt: 301, completions: []int{190, 129, 128, 127, 100, 65, 17, 16, 1}},
	{prompt: 33, completions: []int{190, 160, 64}},
	{prompt: 1, completions: []int{181}},
}

const (
	longestCompletion = 190
	// subjectBatchTokens puts all rows in one micro-batch, so that few programs are compiled.
	subjectBatchTokens = 4096
	// entropyBonus is the entropy's weight in the loss, when every weight is trained.
	entropyBonus = 0.5
	// gradientStride thins out the gradients, so that the stored ones are small. It divides no width.
	gradientStride = 7
)

// The files of a subject's folder, besides the model.
const (
	adapterDir = "adapter"
	taskFile   = "task.json"
)

// A row is a completion of a prompt. The loss is minus the sum of its log-probabilities, times its advantage.
type row struct {
	Prompt     []int32 `json:"prompt"`
	Completion []int32 `json:"completion"`
	Advantage  float64 `json:"advantage"`
}

// A task is what pytorch.py must know to compute the same results.
type task struct {
	Rows           []row   `json:"rows"`
	EntropyBonus   float64 `json:"entropy_bonus"`
	GradientStride int     `json:"gradient_stride"`
}

func (s subject) task() task {
	t := task{GradientStride: gradientStride}
	if !s.LoRA { // with an adapter and no bonus, the trainer takes a shorter path, which is thus checked too
		t.EntropyBonus = entropyBonus
	}
	for i, group := range groups {
		// Greedy decoding counts down from the prompt's last token, and must not reach 0.
		prompt := randomTokens(fmt.Sprint("prompt ", i), group.prompt, longestCompletion, s.Shape.Vocab)
		for _, length := range group.completions {
			completion := randomTokens(fmt.Sprint("completion ", len(t.Rows)), length, 0, s.Shape.Vocab)
			t.Rows = append(t.Rows, row{Prompt: prompt, Completion: completion, Advantage: float64(len(t.Rows)%4) - 1.5})
		}
	}
	return t
}

// subjectWeights gives a model in which rounding cannot change a greedy token, although every token's log-probability
// depends on attention. Row i of the head is row i + 1 of the embedding, so each token is followed by the one before it
// in the vocabulary. Large queries make a token attend to few keys, so that a fault in one key shows.
func subjectWeights(name string, dims []int) []float32 {
	const embedding = "model.embed_tokens.weight"
	switch name {
	case embedding:
		return noise(embedding, dims[0]*dims[1], 1)
	case "lm_head.weight":
		return noise(embedding, (dims[0]+1)*dims[1], 0.6/math.Sqrt(float64(dims[1])))[dims[1]:]
	}
	values := unitWeights(name, dims)
	if strings.HasSuffix(name, "q_proj.weight") || strings.HasSuffix(name, "q_norm.weight") {
		for i := range values {
			values[i] *= 2
		}
	}
	return values
}

// write makes the subject's folder.
func (s subject) write(dir string) error {
	if err := (randomModel{Shape: s.Shape, Dir: dir}).write(subjectWeights); err != nil {
		return err
	}
	if s.LoRA {
		config := s.Shape.Config()
		lora := newLoRA(config)
		for name, tensor := range lora.Tensors {
			if strings.HasSuffix(name, "lora_B.weight") { // with a B of zero, A would have no gradient
				values := noise(name, tensor.Dims[0]*tensor.Dims[1], 0.03)
				lora.Tensors[name] = safetensors.FromFloats(values, tensor.Dims...)
			}
		}
		if err := lora.Save(folder.At(dir).Under(adapterDir), config, adapter.Base{Name: dir}); err != nil {
			return err
		}
	}
	return folder.At(dir).JSON(taskFile, s.task())
}

// newLoRA returns the adapter that update starts with by default.
func newLoRA(config *model.Config) adapter.Stored {
	const rank = 16
	return adapter.NewLoRA(config, rank, 2*rank, 0)
}

// load reads the subject as sample would, or as update would if trainable is set.
func (s subject) load(runtime model.Runtime, dir string, trainable bool) (m *model.Model, err error) {
	if trainable && !s.LoRA {
		m, err = runtime.LoadTrainable(dir, nil)
	} else {
		m, err = runtime.Load(dir)
	}
	if err == nil && s.LoRA {
		err = adapter.Load(m, filepath.Join(dir, adapterDir), trainable)
	}
	if err == nil && s.afterLoad != nil {
		s.afterLoad(m)
	}
	return m, err
}

// results holds vectors by name. Those of tokens have the rows one after another.
type results map[string][]float32

// The names in results, which pytorch.py uses too.
const (
	greedyTokens   = "greedy.tokens"
	greedyLogProbs = "greedy.logprobs"
	greedyEntropy  = "greedy.entropy"
	scoredLogProbs = "scored.logprobs"
	scoredEntropy  = "scored.entropy"
	gradientPrefix = "gradient." // the weight's name follows
)

// compute samples greedily from the subject's prompts, scores its rows, and takes the gradient of their loss.
func (s subject) compute(runtime model.Runtime, dir string) (results, error) {
	t := s.task()
	found := results{}
	m, err := s.load(runtime, dir, false)
	if err != nil {
		return nil, err
	}
	defer m.Free()

	rollouts, err := sampleLike(m, t.Rows, nn.Sampling{TopP: 1})
	if err != nil {
		return nil, fmt.Errorf("sampling: %w", err)
	}
	for _, rollout := range rollouts {
		for _, token := range rollout.Tokens {
			found[greedyTokens] = append(found[greedyTokens], float32(token))
		}
		found[greedyLogProbs] = append(found[greedyLogProbs], rollout.LogProbs...)
		found[greedyEntropy] = append(found[greedyEntropy], rollout.Entropy...)
	}

	scores, err := score(m, examplesOf(t.Rows, 1))
	if err != nil {
		return nil, fmt.Errorf("scoring: %w", err)
	}
	for _, ofRow := range scores {
		found[scoredLogProbs] = append(found[scoredLogProbs], train.ToFloat32(ofRow.LogProbs)...)
		found[scoredEntropy] = append(found[scoredEntropy], train.ToFloat32(ofRow.Entropy)...)
	}

	if err := s.addGradients(found, runtime, dir); err != nil {
		return nil, fmt.Errorf("training: %w", err)
	}
	return found, nil
}

// sampleLike samples a completion as long as each row's.
func sampleLike(m *model.Model, rows []row, sampling nn.Sampling) ([]generate.Rollout, error) {
	sampler := generate.Sampler{Model: m, Settings: generate.Settings{Sampling: sampling, MaxTokens: longestCompletion}}
	defer sampler.Free()
	var requests []generate.Request
	for i, r := range rows {
		spent := longestCompletion - len(r.Completion)
		requests = append(requests, generate.Request{Prompt: r.Prompt, Seed: uint64(i), Spent: spent})
	}
	return sampler.Sample(context.Background(), requests, nil)
}

// score returns the examples' scores in order. It always finds the likeliest tokens, so that one program serves all.
func score(m *model.Model, examples []*train.Example) ([]train.Scores, error) {
	all := make([]train.Scores, len(examples))
	keep := func(e *train.Example, scores train.Scores) { all[slices.Index(examples, e)] = scores }
	scoring := train.Scoring{BatchTokens: subjectBatchTokens, Likeliest: drawing.TopK}
	return all, train.Score(context.Background(), m, examples, scoring, keep)
}

// addGradients finds the gradients as the change in the weights, after a step of plain descent at a rate of 1.
func (s subject) addGradients(found results, runtime model.Runtime, dir string) error {
	m, err := s.load(runtime, dir, true)
	if err != nil {
		return err
	}
	defer m.Free()
	trainer, err := train.New(m, train.Settings{Optimizer: &train.SGD{}, BatchTokens: subjectBatchTokens})
	if err != nil {
		return err
	}
	defer trainer.Free()

	before := results{}
	for _, name := range trainer.Trained() {
		if before[name], err = trainer.Weight(name).Floats(); err != nil {
			return err
		}
	}
	t := s.task()
	if _, err := trainer.Update(context.Background(), newPolicyGradient(t.Rows, t.EntropyBonus), 1); err != nil {
		return err
	}
	for _, name := range trainer.Trained() {
		after, err := trainer.Weight(name).Floats()
		if err != nil {
			return err
		}
		for i := 0; i < len(after); i += gradientStride {
			found[gradientPrefix+name] = append(found[gradientPrefix+name], before[name][i]-after[i])
		}
	}
	return nil
}
