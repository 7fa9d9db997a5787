package advantage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

var poiseMethod = method.Entry[Estimator]{
	Name:    "poise",
	Summary: "the reward minus a baseline that a probe predicts from the hidden states of the group's other rollouts",
	New:     func() Estimator { return &poise{} },
}

// poise takes its baseline from the policy's internal states. A ridge regression V predicts, from one rollout's
// hidden states and entropies, the mean reward of the other rollouts in its group:
//
//	A = r − the mean of V over the group's other rollouts
//
// V is called the probe. Its predictions are clamped to [0, 1], so the method suits only rewards in that range. The
// first steps use RLOO's advantage, while the probe collects examples.
//
// Source: the authors' code. Here one probe serves all domains, and the token at which the reasoning ends is estimated
// from the reasoning's share of the completion's bytes.
type poise struct {
	bootstrapSteps int
	bufferSize     int
	ridge          float64
}

// An example for the probe is a flat list: the target, three mean entropies, and then the mean hidden states of the
// prompt and of the completion. These are the offsets of its parts.
const (
	exampleTarget    = 0
	exampleEntropies = 1
	exampleStates    = 4
)

// The keys of POISE's state.
const (
	poiseExamplesKey = "examples" // the most recent examples, one after another
	poiseWidthKey    = "width"    // the length of one example
)

func (p *poise) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&p.bootstrapSteps, "bootstrap", 16, "how many steps use rloo before the probe is used").Min(1),
		method.Int(&p.bufferSize, "buffer", 4096, "how many recent rollouts the probe is fitted to").Min(2).Max(1 << 20),
		method.Float(&p.ridge, "ridge", 100, "the L2 penalty on the probe's weights").Above(0),
	}
}

func (*poise) Needs() Needs { return Needs{Rewards: true, Groups: true, State: true} }

func (p *poise) Estimate(step *Step) error {
	features, err := readPOISEFeatures(step)
	if err != nil {
		return err
	}
	var groups []Group       // the groups with at least two rollouts
	var examples [][]float64 // one example for each rollout of those groups, in order
	for _, group := range step.Groups {
		group.SetAdvantages(leaveOneOut(group.Rewards()))
		if len(group) == 1 {
			continue
		}
		groups = append(groups, group)
		for _, r := range group {
			meanOfOthers := r.Reward - r.Advantage
			examples = append(examples, append([]float64{meanOfOthers}, features[r.Row]...))
		}
	}
	if len(examples) == 0 {
		return nil
	}

	width := len(examples[0])
	widthBefore := step.State[poiseWidthKey]
	if widthBefore != nil && int(widthBefore[0]) != width {
		return errors.New("the hidden states have another width than in the step before")
	}
	buffer := step.State[poiseExamplesKey]
	if step.Number >= int64(p.bootstrapSteps) && len(buffer)/width >= 2 {
		predictions, err := p.predict(buffer, examples)
		if err != nil {
			return err
		}
		step.Report("probe_squared_error", meanSquaredError(predictions, examples))
		for _, group := range groups {
			subtractPredictedBaseline(group, predictions[:len(group)])
			predictions = predictions[len(group):]
		}
	}

	for _, value := range slices.Concat(examples...) {
		buffer = append(buffer, float32(value))
	}
	step.State[poiseExamplesKey] = buffer[max(0, len(buffer)-p.bufferSize*width):]
	step.State[poiseWidthKey] = []float32{float32(width)}
	return nil
}

// readPOISEFeatures returns each rollout's example without its target, indexed by row.
func readPOISEFeatures(step *Step) ([][]float64, error) {
	entropies, err := step.PerToken(format.Entropy)
	if err != nil {
		return nil, err
	}
	features := make([][]float64, step.Rows.Len())
	width := 0 // Every hidden state must be as wide as the first rollout's.
	for _, r := range step.Rollouts() {
		promptState, err := format.FloatsAt(format.PromptHidden, step.Rows, r.Row)
		if err != nil {
			return nil, err
		}
		completionState, err := format.FloatsAt(format.CompletionHidden, step.Rows, r.Row)
		if err != nil {
			return nil, err
		}
		if width == 0 {
			width = len(promptState)
		}
		if width == 0 || len(promptState) != width || len(completionState) != width {
			return nil, fmt.Errorf("%s: the hidden states are empty, or differ in width", step.Rows.Where(r.Row))
		}
		completion, _ := step.Rows.Value(format.Completion.Name(), r.Row).(string)
		features[r.Row] = slices.Concat(meanEntropies(entropies[r.Row], completion), promptState, completionState)
	}
	return features, nil
}

// meanEntropies returns the mean entropy of all tokens, of the reasoning and of the answer.
// If the completion does not show where its reasoning ends, the last tenth counts as the answer.
func meanEntropies(entropies []float64, completion string) []float64 {
	firstOfAnswer := len(entropies) * 9 / 10
	offset := replyOffset(completion)
	if offset > 0 {
		firstOfAnswer = len(entropies) * offset / len(completion)
	}
	return []float64{
		meanOrZero(entropies),
		meanOrZero(entropies[:firstOfAnswer]),
		meanOrZero(entropies[firstOfAnswer:]),
	}
}

// replyOffset returns the byte at which the text after the reasoning starts.
// It is 0 if there is no reasoning, or if the completion never gets to a reply.
func replyOffset(completion string) int {
	reply, err := final.Completion{Text: completion}.Reply()
	if err != nil {
		return 0
	}
	return strings.LastIndex(completion, reply.Text)
}

// predict fits the probe to the examples in buffer, and returns its prediction for each of the step's examples.
func (p *poise) predict(buffer []float32, examples [][]float64) ([]float64, error) {
	const promptComponents, completionComponents = 32, 64
	width := len(examples[0])
	completionStart := exampleStates + (width-exampleStates)/2

	// The slice "all" has the n buffered examples, to which the probe is fitted, and then this step's examples.
	n := len(buffer) / width
	all := make([][]float64, n, n+len(examples))
	for i, value := range buffer {
		all[i/width] = append(all[i/width], float64(value))
	}
	all = append(all, examples...)

	promptStates := sliceEach(all, exampleStates, completionStart)
	promptPCA, err := fitPCA(promptStates[:n], promptComponents)
	if err != nil {
		return nil, err
	}
	completionStates := sliceEach(all, completionStart, width)
	completionPCA, err := fitPCA(completionStates[:n], completionComponents)
	if err != nil {
		return nil, err
	}
	prompts := promptPCA.project(promptStates)
	completions := completionPCA.project(completionStates)

	inputs := make([][]float64, len(all))
	targets := make([]float64, len(all))
	for i, example := range all {
		entropies := example[exampleEntropies:exampleStates]
		inputs[i] = slices.Concat(prompts.RawRowView(i), completions.RawRowView(i), entropies)
		targets[i] = example[exampleTarget]
	}
	model := probe.FitRidge(inputs[:n], targets[:n], p.ridge)
	predictions := make([]float64, len(examples))
	for i, input := range inputs[n:] {
		predictions[i] = clamp(model.Apply(input), 0, 1)
	}
	return predictions, nil
}

// sliceEach returns vector[from:to] for each vector.
func sliceEach(vectors [][]float64, from, to int) [][]float64 {
	parts := make([][]float64, len(vectors))
	for i, vector := range vectors {
		parts[i] = vector[from:to]
	}
	return parts
}

// subtractPredictedBaseline sets each advantage to the reward minus the mean prediction for the other rollouts.
// Including a rollout's own prediction would bias its gradient.
func subtractPredictedBaseline(group Group, predictions []float64) {
	for i, r := range group {
		sumOfOthers := floats.Sum(predictions[:i]) + floats.Sum(predictions[i+1:])
		r.Advantage = r.Reward - sumOfOthers/float64(len(group)-1)
	}
}

func meanSquaredError(predictions []float64, examples [][]float64) float64 {
	squares := make([]float64, len(examples))
	for i, example := range examples {
		difference := predictions[i] - example[exampleTarget]
		squares[i] = difference * difference
	}
	return stat.Mean(squares, nil)
}
