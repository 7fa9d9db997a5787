package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A Trouble is a sign that a run is going wrong, and what to try.
type Trouble struct {
	Kind   string `json:"kind"` // a few words, the same for all runs
	Sign   string `json:"sign"`
	Advice string `json:"advice"`
}

// window is how many steps at each end of a run are compared, at most.
const window = 10

// means gives a curve's mean in each stretch of a window's length.
func means(points []Point) (all []float64) {
	n := min(window, (len(points)+1)/2)
	for from := 0; n > 0 && from+n <= len(points); from++ {
		sum := 0.0
		for _, point := range points[from : from+n] {
			sum += point[1]
		}
		all = append(all, sum/float64(n))
	}
	return all
}

// ends gives a curve's mean in its first and its last steps. They are NaN if it is missing, so any comparison is false.
func (r *Run) ends(name string) (early, late float64) {
	all := means(r.Curves[name])
	if all == nil {
		return math.NaN(), math.NaN()
	}
	return all[0], all[len(all)-1]
}

// troubles looks at the last steps.
func (r *Run) troubles() (found []Trouble) {
	say := func(kind, advice, sign string, args ...any) {
		found = append(found, Trouble{kind, fmt.Sprintf(sign, args...), advice})
	}
	if peak, late, fell := fall(r.Curves[reward]); fell {
		say("falling reward",
			"Unless the prompts have grown harder, training has diverged. Go back to an earlier policy, and lower --lr or add --kl.",
			"The reward has fallen from %.3g to %.3g.", peak, late)
	}

	_, failing := r.ends(unscored)
	if failing > 0.1 {
		say("rows without a reward",
			"Read their reasons below. The data may lack answers, or the checker may be crashing or running out of time.",
			"The verifier gives no reward to %.0f%% of rows.", 100*failing)
	}

	_, flatShare := r.ends(flat)
	if flatShare > 0.75 && !r.flatGroupsTeach {
		_, solved := r.ends(accuracy)
		say("flat groups", flatAdvice(solved),
			"%.0f%% of groups are flat: all their rewards are equal, so they teach nothing.", 100*flatShare)
	}

	_, cut := r.ends(truncated)
	if cut > 0.5 {
		say("completions cut off",
			"Raise sample --max-tokens, or ask for brevity in the prompt. Else the model learns to be short before it learns to be right.",
			"%.0f%% of completions are cut off at the token limit.", 100*cut)
	}

	wasEntropy, isEntropy := r.ends(entropy)
	if isEntropy < 0.1 && isEntropy < wasEntropy/5 {
		say("collapsed entropy",
			"Unless the task is solved, lower --lr, add --kl or --entropy-bonus, or clip higher with --loss clip:high=0.28.",
			"Entropy has collapsed from %.2g to %.2g, so the samples hardly differ.", wasEntropy, isEntropy)
	}

	wasGap, isGap := r.ends(gap)
	if isGap > 0.1 || isGap > 0.03 && isGap > 2*wasGap {
		say("a gap between sampler and trainer",
			"Lower --lag or --lr, or try --dtype f32. With --server, check that it serves the run's base model.",
			"The sampler's log-probabilities are %.2g from the trainer's, against %.2g at first.", isGap, wasGap)
	}

	for _, b := range r.benchmarks {
		points := r.Curves[b.Curve]
		best := slices.MaxFunc(points, func(a, b Point) int { return cmp.Compare(a[1], b[1]) })
		last := points[len(points)-1]
		if len(last) < 4 || last[3] >= best[1] { // the best is within the last one's interval
			continue
		}
		advice := "The model may be overfitting, or gaming the reward. Read its rollouts."
		if b.leads && best[0] > 0 {
			advice += " --policy best is the earlier policy."
		}
		say("a falling evaluation", advice, "On %s, %s has fallen from %.3g at step %.0f to %.3g.",
			cmp.Or(b.Name, "the evaluation's prompts"), b.Metric, best[1], best[0], last[1])
	}
	return found
}

func flatAdvice(solved float64) string {
	switch {
	case solved > 0.8:
		return "The model solves these prompts. Stop here, or move on to harder ones."
	case solved < 0.2:
		return "The model hardly ever succeeds. Check the verifier's reasons, then try easier prompts, " +
			"a larger sample -n, or the sft recipe first."
	}
	return "Raise sample -n or the temperature, give partial credit, or refill steps with the dapo recipe."
}

// fall reports whether a curve has lost a quarter of its best level, and more than its noise explains.
func fall(points []Point) (peak, late float64, fell bool) {
	if len(points) < 3 {
		return 0, 0, false
	}
	all := means(points)
	peak = slices.Max(all)
	late = all[len(all)-1]

	// Second differences cancel a trend, and their median passes over one sudden drop.
	var bends []float64
	for i := 2; i < len(points); i++ {
		bends = append(bends, math.Abs(points[i][1]-2*points[i-1][1]+points[i-2][1]))
	}
	slices.Sort(bends)
	const medianBendOfUnitNoise = 0.6745 * 2.4495 // the median of |N(0, 6)|
	noise := stat.Quantile(0.5, stat.Empirical, bends, nil) / medianBendOfUnitNoise

	// The best of many stretches lies above the true level by chance, and more so the more there are.
	size := float64(len(points) - len(all) + 1)
	byChance := (3 + math.Sqrt(2*math.Log(float64(len(all))))) * noise / math.Sqrt(size)
	collapsed := peak >= 0.3 && late < peak/5
	return peak, late, collapsed || peak-late > max(byChance, math.Abs(peak)/4)
}

// flatGroupsTeach reports whether a step's flat groups have advantages all the same, as under the estimator sign.
func flatGroupsTeach(groups []*group) bool {
	for _, g := range groups {
		var rewards []float64
		hasAdvantage := false
		for _, row := range g.Rows {
			if row.Reward != nil {
				rewards = append(rewards, *row.Reward)
			}
			hasAdvantage = hasAdvantage || row.hasAdvantage && !row.Dropped
		}
		if hasAdvantage && len(rewards) > 0 && slices.Min(rewards) == slices.Max(rewards) {
			return true
		}
	}
	return false
}
