// Package loss has the policy losses. A loss is plain Go: it reads each token's log-probability
// and entropy, and writes how hard to push them. One backward pass serves them all.
package loss

import (
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/gather"
)

// Token is one trained token of a rollout. A loss reads the first fields and writes the last.
type Token struct {
	Advantage float64
	LogProb   float64 // under the weights being trained
	Entropy   float64 // likewise
	Old       float64 // LogProb before the step's first update; NaN after that update, unless the loss Needs it
	Sampled   float64 // as the sampler reported it; NaN if it did not
	Ref       float64 // under the reference model, if the loss Needs it
	Teacher   float64 // likewise
	Top       *Top    // likewise
	Advised   bool    // another model wrote it; only a loss that Needs them gets such tokens

	Loss     float64
	G        float64 // -d Loss / d LogProb: positive makes the token more likely
	GEntropy float64 // -d Loss / d Entropy; read only if the loss Needs EntropyPushed
	Clipped  int     // -1 or +1 where the lower or upper bound of the ratio cut the gradient
}

// Top is some tokens that could have stood in a token's place.
type Top struct {
	IDs               []int32
	LogProbs, Teacher []float64
	G                 []float64 // -d Loss / d LogProbs; nil is zero
}

// Pushed reports whether the token has a gradient.
func (t *Token) Pushed() bool {
	return t.G != 0 || t.GEntropy != 0 || t.Top != nil && slices.ContainsFunc(t.Top.G, func(g float64) bool { return g != 0 })
}

// boundedExp stays finite, as in verl.
func boundedExp(x float64) float64 { return math.Exp(min(20, max(-20, x))) }

// Ratio is how much more likely the token has become.
func (t *Token) Ratio() float64 { return boundedExp(t.LogProb - t.Old) }

// Row is one rollout, without its masked tokens.
type Row struct {
	Tokens        []Token
	Step          *Step
	Group         int     // rows with the same number answer the same draw of a prompt
	GroupAccuracy float64 // over its group's scored rows, whether they are kept or not
	Reward        float64 // NaN if there is none
	Correct       bool
	MaxTokens     int // the limit that it was sampled under
	Demonstration bool
	Own           Own // read only by [Mixed]

	Weight float64 // of each of its tokens in the loss; from the Aggregation
	Idle   bool    // its gradient is known to be zero, so it need not go through the model
	// Push and Cost are what Prepare or Compare worked out for Apply.
	Push, Cost float64

	// For a loss that Needs Hidden: the mean last hidden state under the weights being trained and
	// (if its advantage is positive) under their moving average, and minus the gradient of the whole loss in the first.
	Hidden, Averaged, GHidden []float64
}

func (r *Row) scored() bool { return !math.IsNaN(r.Reward) }

func (r *Row) mean(of func(*Token) float64) float64 {
	sum := 0.0
	for i := range r.Tokens {
		sum += of(&r.Tokens[i])
	}
	return sum / float64(len(r.Tokens))
}

func (r *Row) meanLogRatio() float64 {
	return r.mean(func(t *Token) float64 { return t.LogProb - t.Old })
}

// Step is what the rows of one step share.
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

// A Need is something that a loss reads or does, and that costs work or must be in the input.
type Need uint

// The needs. They add up with |.
const (
	Advantages Need = 1 << iota
	Rewards
	Verdicts // Correct, GroupAccuracy and Accuracy
	Planned
	Old
	Sampled
	Ref
	Teacher
	TeacherTop
	Hidden
	EntropyPushed
	Advised
)

// Loss is one policy loss with its settings.
type Loss struct {
	Aggregate string // names its own Aggregation
	Needs     Need
	// Prepare sees a mini-batch before the model does. It marks the Idle rows, and may change weights.
	// OnPolicy says that every ratio will be 1.
	Prepare func(rows []*Row, onPolicy bool)
	// Compare, if there is one, sees each whole group before Apply. That costs a forward pass only
	// for a group that spans micro-batches, and with ByRatio not even then while the ratios are 1.
	Compare func(group []*Row)
	ByRatio bool
	// Apply fills in a row's tokens.
	Apply func(*Row)

	// Momentum is that of the moving average behind Row.Averaged.
	Momentum float64
	// Start, if there is one, makes the weights that the loss itself trains, for a model of this width.
	Start func(width int, seed int64) []*Weight
	// AnyPolicy says that the loss wants no importance correction, whichever policy its rows came from.
	AnyPolicy bool
	// OffPolicyOnly names what the user set that matters only once the ratio has left 1, if anything.
	OffPolicyOnly string
}

// Has reports whether the loss has any of the needs.
func (l Loss) Has(needs Need) bool { return l.Needs&needs != 0 }

// A Weight is trained beside the model's. Apply adds to Grad, and the trainer updates Values.
type Weight struct {
	Name         string
	Dims         []int
	Values, Grad []float32
}

// proportional is a loss whose gradient is zero where the advantages are.
func proportional(aggregate string, needs Need, apply func(*Row)) Loss {
	return Loss{Aggregate: aggregate, Needs: needs, Apply: apply, Prepare: func(rows []*Row, _ bool) {
		for _, row := range rows {
			row.Idle = !slices.ContainsFunc(row.Tokens, func(t Token) bool { return t.Advantage != 0 })
		}
	}}
}

// eachToken makes an Apply of a function that needs only one token.
func eachToken(f func(*Token)) func(*Row) {
	return func(row *Row) {
		for i := range row.Tokens {
			f(&row.Tokens[i])
		}
	}
}

func groupsOf(rows []*Row) [][]*Row { return gather.By(rows, func(r *Row) int { return r.Group }) }
