package advantage

import (
	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

// klSetting declares the coefficient of a KL penalty that is part of the reward.
func klSetting(coefficient *float64) method.Setting {
	const help = "the reward is reduced by kl times the log-ratio to the reference model"
	return method.Float(coefficient, "kl", 0, help).Min(0)
}

// klPenalties returns coefficient · (ln π − ln π_ref) for each token. That is the k1 estimate of the KL divergence.
func klPenalties(step *Step, coefficient float64) (TokenValues, error) {
	penalties, err := step.LogRatiosTo(format.RefLogprobs)
	if err != nil {
		return nil, err
	}
	for _, rowPenalties := range penalties {
		floats.Scale(coefficient, rowPenalties)
	}
	return penalties, nil
}

// klPenaltiesOrZeros is klPenalties, but with a coefficient of 0 the rows need no log-probabilities.
func klPenaltiesOrZeros(step *Step, coefficient float64) (TokenValues, error) {
	if coefficient != 0 {
		return klPenalties(step, coefficient)
	}
	lengths, err := step.Lengths()
	if err != nil {
		return nil, err
	}
	zeros := make(TokenValues, len(lengths))
	for row, length := range lengths {
		zeros[row] = make([]float64, length)
	}
	return zeros, nil
}
