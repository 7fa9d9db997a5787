package loss

import "github.com/rlpipe/rlpipe/internal/base/method"

var clipMethod = method.Entry[Loss]{
	Name:    "clip",
	Summary: "PPO's clipped loss; on a step's first update it is the plain policy gradient",
	New:     func() Loss { return &clip{} },
}

// clip is −min(r·A, clip(r, 1 − low, 1 + high)·A) for each token, where r is its ratio and A its advantage.
//
// Source: TRL's and verl's code.
type clip struct {
	advantageWeighted
	clipRange
}

func (c *clip) Settings() []method.Setting { return c.rangeSettings(ppoRange) }

func (c *clip) Traits() Traits { return c.clippedTraits(TokenMean) }

func (c *clip) Compute(rows []*Row) error {
	c.clipTokens(rows...)
	return nil
}

// A clipRange is the settings that all clipped losses share.
type clipRange struct {
	low, high float64
	dual      float64 // the upper bound on the ratio of a token with a negative advantage; 0 is off
	setByUser bool    // The user has set low, high or dual.
}

var ppoRange = clipRange{low: 0.2, high: 0.2}

func (c *clipRange) rangeSettings(defaults clipRange) []method.Setting {
	settings := []method.Setting{
		method.Float(&c.low, "low", defaults.low,
			"a token with a negative advantage has no gradient once its ratio is below 1 - low"),
		method.Float(&c.high, "high", defaults.high,
			"a token with a positive advantage has no gradient once its ratio is above 1 + high"),
		method.Float(&c.dual, "dual", defaults.dual,
			"a token with a negative advantage has no gradient once its ratio is above this; 0 is off"),
	}
	for i := range settings {
		settings[i] = settings[i].Min(0).NoteGiven(&c.setByUser)
	}
	return settings
}

func (c *clipRange) clippedTraits(aggregation string) Traits {
	return Traits{Aggregation: aggregation, Needs: Advantages | OldLogProbs, ClipRangeSetByUser: c.setByUser}
}

// clipped is the result of the clipped loss for one token.
func (c *clipRange) clipped(advantage, ratio float64) Result {
	switch {
	case advantage > 0 && ratio > 1+c.high:
		return Result{Loss: -advantage * (1 + c.high), Clipped: +1}
	case advantage < 0 && ratio < 1-c.low:
		return Result{Loss: -advantage * (1 - c.low), Clipped: -1}
	case advantage < 0 && c.dual > 0 && ratio > c.dual:
		return Result{Loss: -advantage * c.dual, Clipped: +1}
	default:
		return Result{Loss: -advantage * ratio, Grad: -advantage * ratio}
	}
}

// clipTokens gives each token the clipped loss at its own ratio.
func (c *clipRange) clipTokens(rows ...*Row) {
	for token := range tokensOf(rows...) {
		token.Result = c.clipped(token.Advantage, token.Ratio())
	}
}
