package rounds

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var dapoMethod = method.Entry[Rule]{
	Name:    "dapo",
	Summary: "samples more prompts until enough groups have both correct and wrong rollouts",
	New:     func() Rule { return &dapo{} },
}

// dapo is DAPO's dynamic sampling. A group whose rollouts are all correct or all wrong gives no gradient, so the rule
// samples a slice of the step's prompts in each round, until it has enough mixed groups, which have both correct and
// wrong rollouts. The remaining prompts are discarded. Groups that are not mixed, or not needed, are still written,
// with keep set to false.
//
// Source: verl's code.
type dapo struct {
	groups    int
	maxRounds int
	ifShort   string
}

func (d *dapo) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&d.groups, "groups", 8, "the mixed groups that a step needs; also the prompts per round").Min(1),
		method.Int(&d.maxRounds, "rounds", 10, "the most rounds in a step").Min(1),
		method.Choice(&d.ifShort, "short", []string{"train", "fail"}, "what to do with too few mixed groups"),
	}
}

// CanResume allows only the setting "short" to differ, so that a run that stopped under short=fail can resume.
func (d *dapo) CanResume(recorded string) bool {
	otherSettings, _, _ := strings.Cut(recorded, ",short=")
	return otherSettings == fmt.Sprintf("dapo:groups=%d,rounds=%d", d.groups, d.maxRounds)
}

func (d *dapo) Rollouts(step *Step) (*format.Batch, error) {
	prompts := step.Prompts
	var all []*group
	var found, usedPrompts, rounds int
	for found < d.groups && usedPrompts < prompts.Len() && rounds < d.maxRounds {
		requests := prompts.Slice(usedPrompts, min(usedPrompts+d.groups, prompts.Len()))
		groups, err := step.sample(asRequested, requests)
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			wanted := g.mixed() && found < d.groups
			if wanted {
				found++
			}
			if err := g.keepIf(wanted); err != nil {
				return nil, err
			}
		}
		all = append(all, groups...)
		usedPrompts += requests.Len()
		rounds++
	}
	if found < d.groups && d.ifShort == "fail" {
		return nil, fmt.Errorf("%s: only %d of %d groups have both correct and wrong rows, after %d rounds and "+
			"%d of the step's %d prompts; raise prompts --batch and dapo:rounds, or leave out dapo:short=fail",
			prompts.Where(0), found, d.groups, rounds, usedPrompts, prompts.Len())
	}
	return format.SetMetric(rowsOf(all), "rounds", float64(rounds)), nil
}
