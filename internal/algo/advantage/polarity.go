package advantage

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

// This file has what PAPO and OPEFO share. A token's polarity is how the entropy at its position changes, to first
// order, when the token is trained with an advantage of 1. Both methods scale GRPO's advantage, and differ in how they
// choose the number tilt:
//
//	A_t = A_grpo · (1 + tilt)    where A_grpo · polarity_t is positive, so that the update raises the entropy
//	A_t = A_grpo · (1 − tilt)    where that product is negative

func polaritySetting(source *string) method.Setting {
	const help = "read the polarity from score --feature polarity, or estimate it from the sampled token"
	return method.Choice(source, "polarity", []string{"exact", "approximate"}, help)
}

// entropyChanges returns advantage · polarity for each token. The rollouts must have their advantages already.
func entropyChanges(step *Step, source string) (TokenValues, error) {
	if source == "approximate" {
		return approximateEntropyChanges(step)
	}
	changes, err := step.PerToken(format.Polarity)
	if err != nil {
		return nil, err
	}
	for _, r := range step.Rollouts() {
		floats.Scale(r.Advantage, changes[r.Row])
	}
	return changes, nil
}

// approximateEntropyChanges takes −p · (1 − p) · (ln p + entropy) as the polarity, where p is the token's probability.
// That leaves out the terms of the tokens that were not sampled, so the estimate's sign can be wrong.
func approximateEntropyChanges(step *Step) (TokenValues, error) {
	logProbs, err := step.LogProbs()
	if err != nil {
		return nil, err
	}
	entropies, err := step.PerToken(format.Entropy)
	if err != nil {
		return nil, err
	}
	changes := make(TokenValues, step.Rows.Len())
	for _, r := range step.Rollouts() {
		for t, logProb := range logProbs[r.Row] {
			p := math.Exp(logProb)
			change := r.Advantage * -p * (1 - p) * (logProb + entropies[r.Row][t])
			changes[r.Row] = append(changes[r.Row], change)
		}
	}
	return changes, nil
}

// applyTilt sets every token's advantage, and reports the tilt.
func applyTilt(step *Step, changes TokenValues, tilt float64) {
	step.Report("polarity_tilt", tilt)
	for _, r := range step.Rollouts() {
		r.TokenAdvantages = make([]float64, len(changes[r.Row]))
		for t, change := range changes[r.Row] {
			r.TokenAdvantages[t] = r.Advantage * (1 + tilt*signOf(change))
		}
	}
}
