package advantage

import (
	"errors"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
)

// poise takes as baseline what a probe on hidden states predicts from a rollout's peers.
type poise struct {
	bootstrap, buffer int
	ridge             float64
}

// An example is a target, three mean entropies, and then the states of the prompt and the completion.
const entropyFeatures, firstState = 3, 4

func (p poise) apply(s *Step) error {
	var fresh [][]float64
	var compared []Group
	for _, g := range s.Groups {
		if g.rloo(0); len(g) > 1 {
			compared = append(compared, g)
			for _, r := range g {
				text, _ := s.Rows.Value(format.Completion.Name(), r.Row).(string)
				fresh = append(fresh, slices.Concat([]float64{r.Reward - r.Advantage}, entropyByPart(r.Entropy, text), r.PromptState, r.CompletionState))
			}
		}
	}
	if fresh == nil {
		return nil
	}
	width, stored := len(fresh[0]), s.State["examples"]
	if before := s.State["width"]; before != nil && int(before[0]) != width {
		return errors.New("the hidden states have another width than in the step before")
	}
	if s.Number >= int64(p.bootstrap) && len(stored) >= 2*width {
		values := p.predict(stored, fresh)
		var misses []float64
		for _, g := range compared {
			g.againstPeers(values[:len(g)])
			for i := range g {
				miss := values[i] - fresh[len(misses)][0]
				misses = append(misses, miss*miss)
			}
			values = values[len(g):]
		}
		s.Report("probe_squared_error", stat.Mean(misses, nil))
	}
	for _, value := range slices.Concat(fresh...) {
		stored = append(stored, float32(value))
	}
	s.State["examples"], s.State["width"] = stored[max(0, len(stored)-p.buffer*width):], []float32{float32(width)}
	return nil
}

// againstPeers never uses a rollout's own value, which would bias its gradient.
func (g Group) againstPeers(values []float64) {
	for i, r := range g {
		r.Advantage = r.Reward - (floats.Sum(values[:i])+floats.Sum(values[i+1:]))/float64(len(g)-1)
	}
}

// entropyByPart gives the mean entropy of all tokens, of the reasoning and of the answer. It cuts
// the tokens where </think> cuts the text, or else before the last tenth.
func entropyByPart(entropy []float64, text string) []float64 {
	cut := len(entropy) * 9 / 10
	if end := strings.LastIndex(text, "</think>"); end >= 0 {
		cut = len(entropy) * end / len(text)
	}
	mean := func(values []float64) float64 { return floats.Sum(values) / float64(max(1, len(values))) }
	return []float64{mean(entropy), mean(entropy[:cut]), mean(entropy[cut:])}
}

// predict fits the probe to the stored examples, and returns its values for the fresh ones.
func (p poise) predict(stored []float32, fresh [][]float64) (values []float64) {
	const promptDirections, completionDirections = 32, 64
	width := len(fresh[0])
	n, middle := len(stored)/width, firstState+(width-firstState)/2
	all := make([][]float64, n, n+len(fresh))
	for i, value := range stored {
		all[i/width] = append(all[i/width], float64(value))
	}
	all = append(all, fresh...)
	part := func(from, to int) (vectors [][]float64) {
		for _, example := range all {
			vectors = append(vectors, example[from:to])
		}
		return vectors
	}
	var states, x mat.Dense
	prompts, completions := part(firstState, middle), part(middle, width)
	states.Augment(fitPCA(prompts[:n], promptDirections).project(prompts), fitPCA(completions[:n], completionDirections).project(completions))
	x.Augment(&states, mat.NewDense(len(all), entropyFeatures, slices.Concat(part(1, firstState)...)))
	features := make([][]float64, len(all))
	for i := range features {
		features[i] = x.RawRowView(i)
	}
	weights := probe.Ridge(features[:n], slices.Concat(part(0, 1)[:n]...), p.ridge)
	for _, example := range features[n:] {
		values = append(values, clamp(probe.Apply(weights, example), 0, 1))
	}
	return values
}
