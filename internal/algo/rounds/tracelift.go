package rounds

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/judge"
)

const planRequest = "Write a short plan for solving this. Do not give the answer."

// reworded is a request of a new group, for a role, whose question has more after it.
func reworded(request *format.Batch, suffix, role, more string) (*format.Batch, error) {
	questions, err := template.Questions(request)
	if err != nil {
		return nil, err
	}
	if more != "" {
		questions[0] += "\n\n" + more
	}
	request = format.Group.Fill(format.Role.Fill(request, role), fmt.Sprint(request.Value(format.Group.Name(), 0), suffix))
	return template.WithQuestions(request, questions, nil)
}

// byName lets groups that got no rollouts be looked up as empty ones.
func byName(groups []*group) func(request *format.Batch) *group {
	named := map[any]*group{}
	for _, g := range groups {
		named[g.name] = g
	}
	return func(request *format.Batch) *group {
		return cmp.Or(named[request.Value(format.Group.Name(), 0)], &group{rows: format.New(0)})
	}
}

// lift takes an executor's first run as the plan's result, and the others to measure what the plan adds. A run that failed counts as wrong.
func lift(with, without *group, runs int) (solved bool, uplift float64) {
	solved, later := slices.Contains(with.right, 0), len(with.right)
	if solved {
		later--
	}
	return solved, float64(later-len(without.right)) / float64(max(1, runs))
}

func traceLift(samples, runs int) Rule {
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		var err error
		ask := func(request *format.Batch, suffix, role, more string) *format.Batch {
			asked, askErr := reworded(request, suffix, role, more)
			err = cmp.Or(err, askErr)
			return asked
		}
		var planning, with, without []*format.Batch
		for i := range s.Prompts.Len() {
			planning = append(planning, ask(s.Prompts.Slice(i, i+1), "", "planner", planRequest))
			without = append(without, ask(s.Prompts.Slice(i, i+1), "/alone", "executor", ""))
		}
		if err != nil {
			return nil, err
		}
		plans, err := s.drawUnverified(samples, planning...)
		var owners []int // the prompt of each plan
		findPlans := byName(plans)
		for i, request := range planning {
			rows := findPlans(request).rows
			for at := range rows.Len() {
				plan := template.Tagged("plan", template.AsText(rows.Value(format.Completion.Name(), at)))
				with, owners = append(with, ask(s.Prompts.Slice(i, i+1), fmt.Sprint("/plan", at), "executor", plan+"\nFollow the plan, and give the answer.")), append(owners, i)
			}
		}
		if err != nil {
			return nil, err
		}
		guided, guidedErr := s.draw(1+runs, with...)
		var alone []*group
		if err = guidedErr; err == nil && runs > 0 {
			alone, err = s.draw(runs, without...)
		}
		if err != nil {
			return nil, err
		}
		solved, uplifts, rewards := make([]bool, len(with)), make([]float64, len(with)), make([]float64, len(with))
		findGuided, findAlone := byName(guided), byName(alone)
		for i, request := range with {
			solved[i], uplifts[i] = lift(findGuided(request), findAlone(without[owners[i]]), runs)
			rewards[i] = judge.LiftReward(solved[i], uplifts[i], 0.5)
		}
		rows := format.NewColumn[float64]("uplift").Set(format.NewColumn[bool]("executor_correct").Set(rowsOf(plans).Without(format.Extracted.Name(), format.Reason.Name()), solved, nil), uplifts, nil)
		return format.SetMetric(format.Correct.Set(format.Reward.Set(rows, rewards, nil), solved, nil), "uplift", stat.Mean(uplifts, nil)), nil
	}}
}
