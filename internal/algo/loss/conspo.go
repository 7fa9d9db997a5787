package loss

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var conspoMethod = method.Entry[Loss]{
	Name:    "conspo",
	Summary: "makes each correct row likelier than its group's wrong rows",
	New:     func() Loss { return &conspo{} },
}

// conspo is InfoNCE over each group. A row's score is its mean log-probability divided by τ. For each correct row, the
// loss is the cross-entropy of picking that row in a softmax over it and the group's wrong rows. A margin is first
// subtracted from the correct row's mean log-probability.
// The margin grows along a cosine over the first 30% of the run.
//
// Source: our reading of the abstract.
type conspo struct {
	listwise
	tau, finalMargin float64
}

func (c *conspo) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&c.tau, "tau", 1, "the temperature").Above(0),
		method.Float(&c.finalMargin, "margin", 0.1, "the margin, once 30% of the steps are done").Min(0),
	}
}

func (*conspo) Traits() Traits { return Traits{Aggregation: GroupSum, Needs: Verdicts | PlannedSteps} }

func (c *conspo) Prepare(minibatch []*Row, _ bool) error {
	c.reset()
	groups := Groups(minibatch)
	mixedGroups := 0
	for _, group := range groups {
		correct, wrong := byVerdict(group)
		isMixed := len(correct) > 0 && len(wrong) > 0
		if isMixed {
			mixedGroups++
		}
		for _, row := range group {
			row.Skip = !isMixed || !row.hasReward()
		}
	}
	for _, row := range minibatch { // Average over the mixed groups only, and not over all groups.
		row.Weight *= float64(len(groups)) / float64(max(1, mixedGroups))
	}
	return nil
}

func (c *conspo) CompareGroup(group []*Row) {
	correct, wrong := byVerdict(group)
	if len(correct)+len(wrong) < 2 {
		return
	}
	step := group[0].Step
	margin := c.margin(step)
	step.Report("margin", margin)
	count := float64(len(correct))
	for _, row := range correct {
		logShares := logSoftmax(append(collect(wrong, c.score), c.score(row)-margin/c.tau))
		own := logShares[len(wrong)]
		c.results[row] = Result{Loss: -c.tau * own / count, Grad: math.Expm1(own) / count}
		for i, rival := range wrong {
			c.results[rival] = Result{Grad: c.results[rival].Grad + math.Exp(logShares[i])/count}
		}
	}
}

func (c *conspo) score(row *Row) float64 {
	return row.mean(func(t *Token) float64 { return t.LogProb }) / c.tau
}

func (c *conspo) margin(step *Step) float64 {
	const rampShare = 0.3
	progress := min(1, float64(step.Number)/(rampShare*float64(step.Planned)))
	return c.finalMargin * (1 - math.Cos(math.Pi*progress)) / 2
}

// byVerdict splits a group into correct and wrong rows. Rows that were not scored are in neither list.
func byVerdict(group []*Row) (correct, wrong []*Row) {
	for _, row := range withRewards(group) {
		if row.Correct {
			correct = append(correct, row)
		} else {
			wrong = append(wrong, row)
		}
	}
	return correct, wrong
}
