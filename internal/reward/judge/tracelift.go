package judge

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

func traceLiftEntry(models *Models) method.Entry[verifier.Verifier] {
	return method.Entry[verifier.Verifier]{
		Name:    "tracelift",
		Summary: "TraceLift's reward for the plans from rounds tracelift, with a model to grade each plan",
		New:     func() verifier.Verifier { return &traceLiftVerifier{grader{models: models}} },
	}
}

// traceLiftVerifier rewards a plan by how much it helps a frozen executor model:
//
//	reward = 0.5 * executor_correct + 0.5 * plan_quality * uplift
//
// The uplift is how much the plan raised the executor's accuracy. The command "rounds tracelift" measures it. The
// formula follows the authors' code, but a rubric judge stands in for their trained scorer.
type traceLiftVerifier struct {
	grader
}

var (
	executorCorrect = format.NewColumn[bool]("executor_correct")
	executorUplift  = format.NewColumn[float64]("uplift")
)

// planRubric measures the quality of a plan.
var planRubric = Rubric{
	{text: "It understands the task.", Weight: 1},
	{text: "It is a sound plan.", Weight: 1},
	{text: "Its steps follow from each other.", Weight: 1},
	{text: "Someone could act on it.", Weight: 1},
	{text: "It states the final answer.", Weight: -1},
}

// ungradedPlanQuality is the quality of a plan that the judge cannot grade, as in the authors' code.
const ungradedPlanQuality = 0.5

func (v *traceLiftVerifier) Settings() []method.Setting { return v.settingsAfter() }

func (v *traceLiftVerifier) Verify(rows *format.Batch) ([]verifier.Verdict, error) {
	plans, err := v.submissions(rows)
	if err != nil {
		return nil, err
	}
	scan := format.NewScanner(rows)
	solved := executorCorrect.Require(scan)
	uplifts := executorUplift.Require(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	cards := make([]*scorecard, len(plans))
	for i, plan := range plans {
		cards[i] = newScorecard(plan, planRubric)
	}
	if err := v.scoreOneByOne(cards); err != nil {
		return nil, err
	}
	verdicts := make([]verifier.Verdict, len(cards))
	for i, card := range cards {
		quality := ungradedPlanQuality
		if card.failure == "" {
			quality = planRubric.Reward(card.scores)
		}
		verdicts[i] = verifier.Verdict{
			Reward:  new(LiftReward(solved[i], uplifts[i], quality)),
			Correct: &solved[i],
			Reason:  card.failure,
			Columns: format.Object{{Name: "plan_quality", Value: quality}},
		}
	}
	return verdicts, nil
}

// LiftReward is TraceLift's reward: half for the executor's success, and half for the uplift, weighted by
// the quality of the plan.
func LiftReward(solved bool, uplift, quality float64) float64 {
	success := 0.0
	if solved {
		success = 0.5
	}
	return success + 0.5*quality*uplift
}
