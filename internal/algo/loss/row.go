package loss

import (
	"iter"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/gather"
)

// A Token is one trained token of a rollout. Some inputs are there only if the loss has the [Need] for them.
type Token struct {
	Index          int // in the completion
	Advantage      float64
	LogProb        float64 // under the weights being trained
	Entropy        float64 // likewise
	OldLogProb     float64 // before the step's first update
	SamplerLogProb float64 // as the sampler reported it; NaN if it did not
	RefLogProb     float64 // under the reference model
	TeacherLogProb float64
	Top            *Top

	Result
}

// A Result is what a loss makes of a token, before the row's weight is applied.
type Result struct {
	Loss        float64
	Grad        float64   // d Loss / d LogProb: a negative one makes the token more likely
	EntropyGrad float64   // d Loss / d Entropy
	TopGrad     []float64 // d Loss / d Top.LogProbs; nil stands for zeros
	Clipped     int       // -1 or +1 where the lower or the upper bound of the ratio took effect
}

// Top has the log-probabilities of some tokens that could have stood in a token's place,
// under the policy and under the teacher.
type Top struct{ LogProbs, Teacher []float64 }

// maxLogRatio keeps ratios finite, as in verl.
const maxLogRatio = 20

func boundedExp(logRatio float64) float64 {
	return math.Exp(min(maxLogRatio, max(-maxLogRatio, logRatio)))
}

// Ratio is how much more likely the token has become since the step began.
func (t *Token) Ratio() float64 { return boundedExp(t.LogProb - t.OldLogProb) }

// weighLikelihood gives the token the loss −weight·LogProb, with the weight held constant.
func (t *Token) weighLikelihood(weight float64) {
	t.Loss = -weight * t.LogProb
	t.Grad = -weight
}

// A Row is one rollout, without its masked tokens.
type Row struct {
	Tokens        []Token // not empty
	Step          *Step
	Group         int     // rows with the same number answer the same draw of a prompt
	GroupAccuracy float64 // over its group's scored rows, whether they are kept or not
	Reward        float64 // NaN if there is none
	Correct       bool
	MaxTokens     int  // the limit that it was sampled under
	Demonstration bool // it was given, not sampled
	// Columns is the row as it came in the stream, for a loss that reads something else of it.
	Columns *format.Batch
	Assignment

	Weight float64 // of each of its tokens in the mini-batch's loss
	Skip   bool    // its gradient is known to be zero, so it need not go through the model

	// Hidden is the mean of its last hidden states. HiddenGrad is the derivative of the mini-batch's loss in that.
	Hidden, HiddenGrad []float64
	// AveragedHidden is Hidden under the moving average of the weights. Prepare asks for it with WantsAverage.
	AveragedHidden []float64
	WantsAverage   bool
}

// HasAdvantage reports whether any token's advantage is other than 0.
func (r *Row) HasAdvantage() bool {
	return slices.ContainsFunc(r.Tokens, func(t Token) bool { return t.Advantage != 0 })
}

func (r *Row) hasReward() bool { return !math.IsNaN(r.Reward) }

func (r *Row) mean(of func(*Token) float64) float64 {
	sum := 0.0
	for token := range tokensOf(r) {
		sum += of(token)
	}
	return sum / float64(len(r.Tokens))
}

func (r *Row) meanLogRatio() float64 {
	return r.mean(func(t *Token) float64 { return t.LogProb - t.OldLogProb })
}

// tokensOf yields each token of the rows, to be changed in place.
func tokensOf(rows ...*Row) iter.Seq[*Token] {
	return func(yield func(*Token) bool) {
		for _, row := range rows {
			for i := range row.Tokens {
				if !yield(&row.Tokens[i]) {
					return
				}
			}
		}
	}
}

// Groups sorts rows into their groups, in the order in which those first occur.
func Groups(rows []*Row) [][]*Row { return gather.By(rows, func(r *Row) int { return r.Group }) }

func withRewards(rows []*Row) []*Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *Row) bool { return !r.hasReward() })
}

func collect(rows []*Row, of func(*Row) float64) []float64 {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = of(row)
	}
	return values
}

// A Step is what the rows of one training step share.
type Step struct {
	Number, Planned int64
	Accuracy        float64 // over the scored rows, whether they are kept or not
	// Reports holds diagnostics by name. Their means go to the run's metrics.
	Reports map[string][]float64
}

// Report adds a value of a diagnostic.
func (s *Step) Report(name string, value float64) {
	if s.Reports == nil {
		s.Reports = map[string][]float64{}
	}
	s.Reports[name] = append(s.Reports[name], value)
}
