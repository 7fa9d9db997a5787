package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A Trouble is a sign that a run is going wrong, and what to try.
type Trouble struct {
	Sign   string `json:"sign"`
	Advice string `json:"advice"`
}

// window is how many steps at each end of a run are compared, at most.
const window = 10

// troubles looks at the last steps. A comparison with NaN, for a curve that is missing, is false.
func troubles(curves map[string][]Point) (found []Trouble) {
	ends := func(name string) (early, late float64) {
		points := curves[name]
		n := min(window, (len(points)+1)/2)
		if n == 0 {
			return math.NaN(), math.NaN()
		}
		for i := range n {
			early, late = early+points[i][1]/float64(n), late+points[len(points)-1-i][1]/float64(n)
		}
		return early, late
	}
	say := func(holds bool, advice, sign string, args ...any) {
		if holds {
			found = append(found, Trouble{fmt.Sprintf(sign, args...), advice})
		}
	}
	_, failing := ends(unscored)
	say(failing > 0.1, "Read their reasons below. The data may lack answers, or the checker may be crashing or running out of time.",
		"The verifier gives no reward to %.0f%% of rows.", 100*failing)

	_, flatShare := ends(flat)
	advice := "Raise sample -n or the temperature, give partial credit, or refill steps with the dapo recipe."
	if _, solved := ends(accuracy); solved > 0.8 {
		advice = "The model solves these prompts. Stop here, or move on to harder ones."
	} else if solved < 0.2 {
		advice = "The model hardly ever succeeds. Check the verifier's reasons, then try easier prompts, a larger sample -n, or the sft recipe first."
	}
	say(flatShare > 0.75, advice, "%.0f%% of groups are flat: all their rewards are equal, so they teach nothing.", 100*flatShare)

	_, cut := ends(truncated)
	say(cut > 0.5, "Raise sample --max-tokens, or ask for brevity in the prompt. Else the model learns to be short before it learns to be right.",
		"%.0f%% of completions are cut off at the token limit.", 100*cut)

	wasEntropy, isEntropy := ends(entropy)
	say(isEntropy < 0.1 && isEntropy < wasEntropy/5, "Unless the task is solved, lower --lr, add --kl or --entropy-bonus, or clip higher with --loss clip:high=0.28.",
		"Entropy has collapsed from %.2g to %.2g, so the samples hardly differ.", wasEntropy, isEntropy)

	wasGap, isGap := ends(gap)
	say(isGap > 0.1 || isGap > 0.03 && isGap > 2*wasGap, "Lower --lag or --lr, or try --dtype f32. With --server, check that it serves the run's base model.",
		"The sampler's log-probabilities are %.2g from the trainer's, against %.2g at first.", isGap, wasGap)

	if points := curves[heldOut]; len(points) > 1 && len(points[len(points)-1]) == 4 {
		best, last := slices.MaxFunc(points, func(a, b Point) int { return cmp.Compare(a[1], b[1]) }), points[len(points)-1]
		say(last[3] < best[1], "The model may be overfitting, or gaming the reward. Read its rollouts, and use --policy best.",
			"The held-out result has fallen from %.3g at step %.0f to %.3g.", best[1], best[0], last[1])
	}
	return found
}
