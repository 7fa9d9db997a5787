// Package rounds has the rules that sample again after seeing rewards.
package rounds

import (
	"cmp"
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/columns"
	"github.com/rlpipe/rlpipe/internal/method"
)

// A Round sends requests through the child pipeline, and returns what comes out.
type Round func(requests *format.Batch) (*format.Batch, error)

// A Rule makes the rollouts of one step from its prompts, in as many rounds as it likes.
type Rule func(prompts *format.Batch, round Round) (*format.Batch, error)

// Rules are the choices of the rounds command.
var Rules = method.NewRegistry("rule",
	method.Simple("dapo", "samples more prompts until enough groups have both correct and wrong rows", []method.Setting{
		method.Int("groups", 8, "how many are enough, and how many prompts a round takes").Min(1),
		method.Int("rounds", 10, "the most rounds in a step").Min(1),
		method.Choice("short", []string{"fail", "train"}, "what to do with a step that has too few"),
	}, func(v method.Values) Rule {
		return refill(v.Int("groups"), v.Int("rounds"), v.String("short") == "train")
	}),
)

// Renumber makes rows one whole step.
func Renumber(rows *format.Batch) *format.Batch {
	places := make([]int32, rows.Len())
	for i := range places {
		places[i] = int32(i)
	}
	return format.Row.Set(format.StepRows.Fill(rows, int32(rows.Len())), places, nil)
}

// refill is DAPO's dynamic sampling. The groups that it does not want stay, with keep false.
func refill(quota, most int, mayFallShort bool) Rule {
	return func(prompts *format.Batch, round Round) (*format.Batch, error) {
		var parts []*format.Batch
		found, used := 0, 0
		for found < quota && used < prompts.Len() && len(parts) < most {
			requests := prompts.Slice(used, min(used+quota, prompts.Len()))
			rows, err := round(requests)
			if err != nil {
				return nil, err
			}
			unwanted, kept, err := keepMixed(rows, quota-found)
			if err != nil {
				return nil, err
			}
			if rows, err = columns.LeaveOut(rows, unwanted); err != nil {
				return nil, err
			}
			parts, found, used = append(parts, rows), found+kept, used+requests.Len()
		}
		if found < quota && !mayFallShort {
			return nil, fmt.Errorf("%s: only %d of %d groups have both correct and wrong rows, after %d rounds and %d of the step's %d prompts; "+
				"raise prompts --batch and dapo:rounds, or give dapo:short=train", prompts.Where(0), found, quota, len(parts), used, prompts.Len())
		}
		return columns.SetMetric(format.Concat(parts...), "rounds", float64(len(parts))), nil
	}
}

// keepMixed wants the first groups, up to room, that have both verdicts.
func keepMixed(rows *format.Batch, room int) (unwanted []bool, kept int, err error) {
	groups, groupsErr := format.Groups(rows)
	correct, noVerdict, correctErr := format.Correct.Nullable(rows)
	_, noReward, rewardErr := format.Reward.Optional(rows)
	if err := cmp.Or(groupsErr, correctErr, rewardErr); err != nil {
		return nil, 0, err
	}
	right, wrong, wanted := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, group := range groups {
		if noVerdict[i] && !noReward[i] {
			return nil, 0, columns.NoVerdict(rows, i)
		}
		right[group], wrong[group] = right[group] || correct[i], wrong[group] || !correct[i] && !noVerdict[i]
	}
	for _, group := range groups {
		if right[group] && wrong[group] && len(wanted) < room {
			wanted[group] = true
		}
		unwanted = append(unwanted, !wanted[group])
	}
	return unwanted, len(wanted), nil
}
