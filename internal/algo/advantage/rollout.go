package advantage

// A Rollout is one scored row of a step. An estimator reads Row, Reward and Correct, and sets the other fields.
type Rollout struct {
	Row     int // the rollout's index in Step.Rows, and so in every column that is read from the step
	Reward  float64
	Correct bool

	Advantage float64
	// TokenAdvantages has a value for each unmasked token. If it is nil, every token gets Advantage.
	TokenAdvantages []float64
	// Returns, if set, has the target of a critic for each unmasked token.
	Returns []float64
	// LeftOut takes the rollout out of the loss and of the loss's denominator, by setting keep to false.
	LeftOut bool
}

// A Group is a list of rollouts, usually the rollouts of one prompt.
type Group []*Rollout

// Rewards returns the rollouts' rewards in a new slice.
func (g Group) Rewards() []float64 {
	return g.Map(func(r *Rollout) float64 { return r.Reward })
}

// Accuracy returns the share of the rollouts that are correct. It is NaN for an empty group.
func (g Group) Accuracy() float64 {
	return float64(len(g.Filter(isCorrect))) / float64(len(g))
}

// Map returns a number for each rollout, in a new slice.
func (g Group) Map(value func(*Rollout) float64) []float64 {
	values := make([]float64, len(g))
	for i, r := range g {
		values[i] = value(r)
	}
	return values
}

// Filter returns the rollouts that pass a test, in their order.
func (g Group) Filter(test func(*Rollout) bool) Group {
	var passed Group
	for _, r := range g {
		if test(r) {
			passed = append(passed, r)
		}
	}
	return passed
}

// SetAdvantages gives the rollouts their advantages, in order.
func (g Group) SetAdvantages(advantages []float64) {
	for i, r := range g {
		r.Advantage = advantages[i]
	}
}

func isCorrect(r *Rollout) bool { return r.Correct }

func hasPositiveReward(r *Rollout) bool { return r.Reward > 0 }
