package verifier

import (
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/optbench"
)

var optBenchMethod = method.Entry[Verifier]{
	Name:    "opt-bench",
	Summary: "the quality of a solution to an NP-hard task, relative to the row's baseline",
	New:     func() Verifier { return &optBenchVerifier{} },
}

// The columns that `prompts --task opt-bench` writes.
const (
	taskColumn     = "task"
	instanceColumn = "instance"
	baselineColumn = "baseline_objective"
)

// optBenchVerifier scores a solution to an OPT-BENCH task by its format, its feasibility and its quality. The solution
// is correct if it is at least as good as the baseline. The tasks and the measure of quality follow the authors' code,
// but the reward formula comes from a secondary source. Package optbench has the formulas.
type optBenchVerifier struct {
	reward string
}

func (v *optBenchVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&v.reward, "reward", []string{"quality", "feasible"},
			"from -2.5 to 2 by format and quality, or 1 for any feasible answer"),
	}
}

func (v *optBenchVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check, taskColumn, instanceColumn, baselineColumn)
}

func (v *optBenchVerifier) check(row Row) Verdict {
	problem, err := optbench.Read(row.JSON(taskColumn), row.JSON(instanceColumn))
	if err != nil {
		return Unscorable(err.Error())
	}
	baselineText := row.JSON(baselineColumn)
	baseline, err := strconv.ParseFloat(baselineText, 64) // a data frame may have turned 80 into 80.0
	if err != nil || baseline < 0 || baseline != float64(int(baseline)) {
		return Unscorable("baseline_objective must be a whole number, not " + baselineText)
	}

	// A missing reply is empty, and gets the benchmark's own reward for no answer, which is below 0.
	reply, replyErr := row.Reply()
	result := problem.Judge(reply.Text, int(baseline))
	verdict := Verdict{
		Reward:    new(result.Reward()),
		Correct:   new(result.Quality >= 1),
		Extracted: result.Answer,
		Reason:    result.Reason,
		Columns:   format.Object{{Name: "feasible", Value: result.Feasible}, {Name: "quality", Value: result.Quality}},
	}
	if v.reward == "feasible" {
		verdict.Reward = new(Indicator(result.Feasible))
	}
	if replyErr != nil {
		verdict.Reason = replyErr.Error()
	}
	return verdict
}
