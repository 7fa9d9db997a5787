package rounds

import (
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var sortMethod = method.Entry[Rule]{
	Name:    "sort",
	Summary: "adds the demonstration, with a plan of the solution, to each group whose rollouts were all wrong",
	New:     func() Rule { return &sortRule{} },
}

// sortRule is SORT, which repairs groups that would give no gradient. It adds the prompt's demonstration as a row
// with the loss "sort". A later score stage scores that row with a plan of the solution added to the prompt, and the
// loss favors the tokens that the plan makes likely.
//
// Source: the loss's weight is second-hand, and the rest is our reading. If the data has no column "plan", the plan is
// the demonstration with its answer blanked out.
type sortRule struct {
	groupSize int
	column    string
	beta      float64
}

var planColumn = format.NewColumn[string]("plan")

func (s *sortRule) Settings() []method.Setting {
	return []method.Setting{
		groupSetting(&s.groupSize),
		demonstrationSetting(&s.column),
		method.Float(&s.beta, "beta", 0.05, "the weight of the demonstrations' loss").Min(0),
	}
}

func (s *sortRule) Rollouts(step *Step) (*format.Batch, error) {
	// A missing demonstration should stop the run now, and not in the step where its prompt happens to fail.
	if _, err := readDemonstrations(step.Prompts, s.column); err != nil {
		return nil, err
	}
	groups, err := step.sample(s.groupSize, step.Prompts)
	if err != nil {
		return nil, err
	}
	repaired := 0
	for _, g := range groups {
		if !g.allWrong() {
			continue
		}
		row, err := demonstrationRow(g, s.column)
		if err != nil {
			return nil, err
		}
		row = withOwnLoss(withPlan(row), "sort", "repair")
		row = format.LossWeight.Fill(row, s.beta)
		g.rows = format.Concat(g.rows, row)
		repaired++
	}
	return format.SetMetric(rowsOf(groups), "repaired_groups", float64(repaired)), nil
}

// withPlan gives a demonstration's row a plan, unless the data already has a plan.
func withPlan(row *format.Batch) *format.Batch {
	if row.Value(planColumn.Name(), 0) != nil {
		return row
	}
	solution := template.AsText(row.Value(format.Completion.Name(), 0))
	answer := template.AsText(row.Value(format.Answer.Name(), 0))
	return planColumn.Fill(row, blankOutAnswer(solution, answer))
}

var wordOrNumber = regexp.MustCompile(`[\pL\pN]+(?:[.,]\pN+)*`)

// blankOutAnswer replaces the answer by "?" throughout a solution.
// An answer that is a single word or number must match as a whole, so that 12 leaves 120 alone.
func blankOutAnswer(solution, answer string) string {
	answer = strings.TrimSpace(answer)
	if answer == "" {
		return solution
	}
	if wordOrNumber.FindString(answer) != answer {
		return strings.ReplaceAll(solution, answer, "?")
	}
	return wordOrNumber.ReplaceAllStringFunc(solution, func(word string) string {
		if word == answer {
			return "?"
		}
		return word
	})
}
