// Package estimator turns the rewards of one step into advantages.
package estimator

import (
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

// An Estimator returns the rows of a step, in order, with advantage set. It may read any column and
// set others too: token_advantages, keep, or diagnostics of its own.
type Estimator func(Step) (*format.Batch, error)

// Table holds every estimator.
var Table = method.NewRegistry("estimator", grpo, drGRPO, rloo)

// A Step is what an Estimator sees.
type Step struct {
	Rows    *format.Batch
	Rewards []float64 // by row; NaN where the row could not be scored
	Groups  []Group   // in order of first appearance
}

// A Group is the rollouts of one prompt, which need not be adjacent.
type Group struct {
	Size   int   // unscorable rows included
	Scored []int // the rows that have a reward; the rest enter no statistic and get advantage 0
}

// NewStep groups the rows of one step.
func NewStep(rows *format.Batch) (Step, error) {
	given, nulls, err := format.Reward.Nullable(rows)
	if err != nil {
		return Step{}, err
	}
	names, err := format.Groups(rows)
	if err != nil {
		return Step{}, err
	}
	// Token advantages win over advantage, so those of an earlier estimator would hide the new ones.
	step := Step{Rows: rows.Without(format.TokenAdvantages.Name()), Rewards: make([]float64, rows.Len())}
	place := map[string]int{}
	for i, name := range names {
		if _, seen := place[name]; !seen {
			place[name] = len(step.Groups)
			step.Groups = append(step.Groups, Group{})
		}
		group := &step.Groups[place[name]]
		group.Size++
		switch reward := given[i]; {
		case nulls[i] || math.IsNaN(reward):
			step.Rewards[i] = math.NaN()
		case math.Abs(reward) > maxReward:
			return Step{}, fmt.Errorf("%s: the reward %g is beyond ±%g; give a smaller one, or null for a row that cannot be scored", rows.Where(i), reward, maxReward)
		default:
			step.Rewards[i] = reward
			group.Scored = append(group.Scored, i)
		}
	}
	return step, nil
}

// maxReward keeps sums of squares finite, and advantages within float32.
const maxReward = 1e30
