package rounds

import (
	"fmt"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/judge"
)

var traceLiftMethod = method.Entry[Rule]{
	Name:    "tracelift",
	Summary: "the policy writes a plan, and is rewarded by how much the plan helps a frozen executor",
	New:     func() Rule { return &traceLift{} },
}

// traceLift trains a planner. A frozen executor answers the question once with each plan, which gives the plan's
// verdict. It then answers several more times with the plan, and the same number of times without a plan:
//
//	uplift = (successes with the plan − successes without) / runs
//	reward = 0.5 · verdict + 0.5 · quality · uplift
//
// Only the plans are written. The rule takes the quality to be 0.5, and the verifier "tracelift" can later replace that
// value by a judge's score. An executor's run that could not be scored counts as wrong.
//
// Source: the authors' code. A rubric judge stands in for their trained scorer.
type traceLift struct {
	plansPerPrompt int
	runs           int
}

const (
	planInstruction    = "Write a short plan for solving this. Do not give the answer."
	executeInstruction = "Follow the plan, and give the answer."
)

// The columns from which the verifier tracelift computes the reward again.
var (
	executorCorrectColumn = format.NewColumn[bool]("executor_correct")
	upliftColumn          = format.NewColumn[float64]("uplift")
)

func (t *traceLift) Settings() []method.Setting {
	return []method.Setting{
		countSetting(&t.plansPerPrompt, "group", 4, "how many plans each prompt gets"),
		method.Int(&t.runs, "runs", 3, "the executor's further runs with each plan, and with no plan").Min(0).Max(maxCount),
	}
}

func (t *traceLift) Rollouts(step *Step) (*format.Batch, error) {
	planRequests, err := askEachPrompt(step, roleRequest{role: "planner", instruction: planInstruction})
	if err != nil {
		return nil, err
	}
	sampled, err := step.sampleUnverified(t.plansPerPrompt, planRequests...)
	if err != nil {
		return nil, err
	}
	plans := groupsFor(planRequests, sampled) // one group for each prompt
	rows := rowsOf(sampled)
	if rowsOf(plans).Len() != rows.Len() {
		return nil, fmt.Errorf("%s: two prompts of the step have the same group, so their plans cannot be told apart",
			step.Prompts.Where(0))
	}
	guided, err := t.executeWithPlans(step, plans)
	if err != nil {
		return nil, err
	}
	unguided, err := t.executeWithoutPlans(step)
	if err != nil {
		return nil, err
	}

	const neutralQuality = 0.5
	var verdicts []bool
	var uplifts, rewards []float64
	for prompt, promptPlans := range plans {
		for _, runs := range guided[:promptPlans.rows.Len()] {
			solved, uplift := t.measure(runs, unguided[prompt])
			verdicts = append(verdicts, solved)
			uplifts = append(uplifts, uplift)
			rewards = append(rewards, judge.LiftReward(solved, uplift, neutralQuality))
		}
		guided = guided[promptPlans.rows.Len():]
	}

	// The child pipeline has verified the plans as if they were answers, so its verdicts are replaced.
	rows = rows.Without(format.Extracted.Name(), format.Reason.Name())
	rows = executorCorrectColumn.Set(rows, verdicts, nil)
	rows = upliftColumn.Set(rows, uplifts, nil)
	rows = format.Reward.Set(rows, rewards, nil)
	rows = format.Correct.Set(rows, verdicts, nil)
	return format.SetMetric(rows, "uplift", stat.Mean(uplifts, nil)), nil
}

func askEachPrompt(step *Step, ask roleRequest) ([]*format.Batch, error) {
	requests := make([]*format.Batch, step.Prompts.Len())
	for i := range requests {
		request, err := ask.from(rowAt(step.Prompts, i))
		if err != nil {
			return nil, err
		}
		requests[i] = request
	}
	return requests, nil
}

// executeWithPlans takes the plans of each prompt, and returns the executor's runs for each plan, in order.
func (t *traceLift) executeWithPlans(step *Step, plans []*group) ([]*group, error) {
	var requests []*format.Batch
	for prompt, promptPlans := range plans {
		for i := range promptPlans.rows.Len() {
			ask := roleRequest{
				role:        "executor",
				groupSuffix: fmt.Sprint("/plan", i),
				instruction: template.Tagged("plan", promptPlans.completion(i)) + "\n" + executeInstruction,
			}
			request, err := ask.from(rowAt(step.Prompts, prompt))
			if err != nil {
				return nil, err
			}
			requests = append(requests, request)
		}
	}
	groups, err := step.sample(1+t.runs, requests...)
	return groupsFor(requests, groups), err
}

// executeWithoutPlans returns the executor's runs for each prompt.
func (t *traceLift) executeWithoutPlans(step *Step) ([]*group, error) {
	requests, err := askEachPrompt(step, roleRequest{role: "executor", groupSuffix: "/alone"})
	if err != nil {
		return nil, err
	}
	if t.runs == 0 {
		return groupsFor(requests, nil), nil
	}
	groups, err := step.sample(t.runs, requests...)
	return groupsFor(requests, groups), err
}

// measure takes a plan's verdict from the executor's first run with the plan, and its uplift from the remaining runs.
func (t *traceLift) measure(withPlan, withoutPlan *group) (solved bool, uplift float64) {
	solved = withPlan.isCorrect(0)
	furtherSuccesses := len(withPlan.correct)
	if solved {
		furtherSuccesses--
	}
	return solved, float64(furtherSuccesses-len(withoutPlan.correct)) / float64(max(1, t.runs))
}
