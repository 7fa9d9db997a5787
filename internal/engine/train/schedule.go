package train

import "math"

// Schedules give the share of the learning rate that is left when a share of the run is done.
var Schedules = map[string]func(done float64) float64{
	"constant": func(float64) float64 { return 1 },
	"linear":   func(done float64) float64 { return 1 - done },
	"cosine":   func(done float64) float64 { return (1 + math.Cos(math.Pi*done)) / 2 },
}

// Rate is the share of the learning rate at a step, as the schedules of transformers give it:
// it rises from 0 over warmup steps, then follows the schedule to the horizon and stays there.
func Rate(schedule string, step, warmup, horizon int64) float64 {
	if step < warmup {
		return float64(step) / float64(warmup)
	}
	return Schedules[schedule](min(1, float64(step-warmup)/float64(max(1, horizon-warmup))))
}
