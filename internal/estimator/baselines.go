package estimator

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

var grpo = method.Entry[Estimator]{
	Name:     "grpo",
	Summary:  "the reward less its group's mean, over the group's standard deviation",
	Settings: []method.Setting{method.Float("eps", 1e-6, "added to the standard deviation; TRL uses 1e-4")},
	New: func(settings method.Values) (Estimator, error) {
		eps := settings.Float("eps")
		if eps < 0 || math.IsInf(eps, 0) {
			return nil, errors.New("eps must be a finite number, 0 or more")
		}
		return centred(func(deviations []float64) float64 {
			// The sample standard deviation, as in TRL and verl.
			return floats.Norm(deviations, 2)/math.Sqrt(float64(len(deviations)-1)) + eps
		}), nil
	},
}

var drGRPO = method.Entry[Estimator]{
	Name:    "dr-grpo",
	Summary: "the reward less its group's mean",
	New: func(method.Values) (Estimator, error) {
		return centred(func([]float64) float64 { return 1 }), nil
	},
}

var rloo = method.Entry[Estimator]{
	Name:    "rloo",
	Summary: "the reward less the mean of the others in its group",
	New: func(method.Values) (Estimator, error) {
		return centred(func(deviations []float64) float64 {
			size := float64(len(deviations))
			return (size - 1) / size
		}), nil
	},
}

// centred gives each row its reward less its group's mean, over a divisor that is computed from
// those deviations. The divisor sees only groups whose rewards differ.
func centred(divisor func(deviations []float64) float64) Estimator {
	return func(step Step) (*format.Batch, error) {
		advantages := make([]float64, step.Rows.Len())
		for _, group := range step.Groups {
			rewards := make([]float64, len(group.Scored))
			for j, row := range group.Scored {
				rewards[j] = step.Rewards[row]
			}
			// The mean of equal rewards can differ from them by rounding, which would become a gradient.
			if len(rewards) == 0 || slices.Min(rewards) == slices.Max(rewards) {
				continue
			}
			floats.AddConst(-stat.Mean(rewards, nil), rewards)
			scale := divisor(rewards)
			for j, row := range group.Scored {
				advantages[row] = rewards[j] / scale
			}
		}
		return format.Advantage.Set(step.Rows, advantages, nil), nil
	}
}
