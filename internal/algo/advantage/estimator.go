// Package advantage turns the rewards of one step into advantages.
package advantage

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

// An Estimator sets the advantages of a step's rollouts.
type Estimator struct {
	Needs Need
	Apply func(*Step) error
}

// A Need is something that an estimator reads. Where it is absent, the error says what adds it.
type Need uint

// The needs, by the fields that they fill. They add up with |.
const (
	Rewards     Need = 1 << iota // Reward
	Verdicts                     // Correct
	Lengths                      // Length
	LogProbs                     // LogProbs, and Length
	Entropies                    // Entropy, and Length
	Reference                    // Ref, and Length
	Taught                       // Teacher where the row has it, and Length
	Polarities                   // Polarity, and Length
	TokenStates                  // States, and Length
	MeanStates                   // PromptState and CompletionState
	Planned                      // the step's Number and Planned
	Memory                       // the step's State
	Peers                        // groups of more than one row
)

// A Rollout is a row that was scored. Its lists leave out masked tokens.
type Rollout struct {
	Row                                       int // in Step.Rows
	Reward                                    float64
	Correct                                   bool
	Length                                    int
	LogProbs, Entropy, Ref, Teacher, Polarity []float64
	States                                    [][]float64
	PromptState, CompletionState              []float64

	Advantage       float64
	TokenAdvantages []float64 // nil if Advantage goes for every token
	LeftOut         bool      // of the loss and its denominator
}

// A Group is the scored rollouts of one prompt, at least one. The others enter no statistic, and get 0.
type Group []*Rollout

// A Step is what an Estimator sees.
type Step struct {
	Rows            *format.Batch // for columns that no Need covers
	Groups          []Group       // in order of first appearance
	Number, Planned int64
	// State is what the estimator left at the step before. It is saved with the run.
	State map[string][]float32

	reports []report
	largest int // the rows of the largest group
}

type report struct {
	name  string
	value float64
}

// Report adds a diagnostic, which update writes to the run's metrics.
func (s *Step) Report(name string, value float64) { s.reports = append(s.reports, report{name, value}) }

// All lists the step's rollouts.
func (s *Step) All() Group { return slices.Concat(s.Groups...) }

// eachGroup is an estimator that looks at one group at a time.
func eachGroup(needs Need, apply func(Group)) Estimator {
	return Estimator{needs, func(s *Step) error {
		for _, group := range s.Groups {
			apply(group)
		}
		return nil
	}}
}

func (g Group) values(of func(*Rollout) float64) []float64 {
	values := make([]float64, len(g))
	for i, r := range g {
		values[i] = of(r)
	}
	return values
}

// tokens joins a list of each rollout.
func (g Group) tokens(of func(*Rollout) []float64) (all []float64) {
	for _, r := range g {
		all = append(all, of(r)...)
	}
	return all
}

func (g Group) where(holds func(*Rollout) bool) Group {
	return slices.DeleteFunc(slices.Clone(g), func(r *Rollout) bool { return !holds(r) })
}

func (g Group) set(advantages []float64) {
	for i, r := range g {
		r.Advantage = advantages[i]
	}
}

func reward(r *Rollout) float64    { return r.Reward }
func entropy(r *Rollout) []float64 { return r.Entropy }
func isCorrect(r *Rollout) bool    { return r.Correct }
func isPositive(r *Rollout) bool   { return r.Reward > 0 }

func (g Group) accuracy() float64 { return float64(len(g.where(isCorrect))) / float64(len(g)) }

// meanLogProb is 0 for a rollout without tokens.
func meanLogProb(r *Rollout) float64 { return floats.Sum(r.LogProbs) / float64(max(1, r.Length)) }

// byToken gives each of a rollout's tokens its own advantage.
func (r *Rollout) byToken(advantage func(t int) float64) {
	r.TokenAdvantages = make([]float64, r.Length)
	for t := range r.TokenAdvantages {
		r.TokenAdvantages[t] = advantage(t)
	}
}

// The mean of equal values can differ from them by rounding, which would become a gradient.
func allEqual(values []float64) bool {
	return len(values) == 0 || slices.Min(values) == slices.Max(values)
}

// centre takes the mean off values, in place.
func centre(values []float64) []float64 {
	if allEqual(values) {
		clear(values)
	} else {
		floats.AddConst(-stat.Mean(values, nil), values)
	}
	return values
}

// standardise centres values and divides them by spread plus eps, in place.
func standardise(values []float64, spread func(x, weights []float64) float64, eps float64) []float64 {
	if centre(values); !allEqual(values) {
		floats.Scale(1/(spread(values, nil)+eps), values)
	}
	return values
}

// softmax works in place.
func softmax(scores []float64) []float64 {
	if len(scores) > 0 {
		top := floats.Max(scores)
		for i := range scores {
			scores[i] = math.Exp(scores[i] - top)
		}
		floats.Scale(1/floats.Sum(scores), scores)
	}
	return scores
}

func clamp(x, low, high float64) float64 { return min(high, max(low, x)) }
