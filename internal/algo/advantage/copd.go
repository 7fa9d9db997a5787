package advantage

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var copdMethod = method.Entry[Estimator]{
	Name:    "copd",
	Summary: "each token's log-probability under the teacher, minus its log-probability under the policy",
	New:     func() Estimator { return &copd{} },
}

// copd is on-policy distillation written as a policy gradient, as co-evolving policy distillation uses it:
//
//	A_t = beta · (ln π_teacher,t − ln π_t)
//
// It reads no reward. Rows that the teacher did not score are left out of the loss.
//
// Source: second-hand.
type copd struct {
	beta float64
}

func (c *copd) Settings() []method.Setting {
	return []method.Setting{method.Float(&c.beta, "beta", 1, "multiplies the advantage").Above(0)}
}

func (*copd) Needs() Needs { return Needs{} }

func (c *copd) Estimate(step *Step) error {
	logProbs, err := step.LogProbs()
	if err != nil {
		return err
	}
	teacher, err := step.PerTokenOrNil(format.TeacherLogprobs)
	if err != nil {
		return err
	}
	for _, r := range step.Rollouts() {
		if teacher[r.Row] == nil {
			r.LeftOut = true
			continue
		}
		for t, teacherLogProb := range teacher[r.Row] {
			r.TokenAdvantages = append(r.TokenAdvantages, c.beta*(teacherLogProb-logProbs[r.Row][t]))
		}
		r.Advantage = stat.Mean(r.TokenAdvantages, nil)
	}
	return reportTopOverlap(step)
}

// reportTopOverlap reports the share of the policy's k likeliest tokens that are also among the teacher's k likeliest.
// It uses the rows that have both lists, with the same k.
func reportTopOverlap(step *Step) error {
	scan := format.NewScanner(step.Rows)
	policyTop := format.TopIDs("policy").Lookup(scan)
	teacherTop := format.TeacherTopIDs.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	layouts, err := step.tokenLayouts()
	if err != nil {
		return err
	}
	var shared, total float64
	for row, layout := range layouts {
		policyIDs := policyTop.Values[row] // Each token has k ids.
		teacherIDs := teacherTop.Values[row]
		k := len(policyIDs) / max(1, layout.length)
		if k == 0 || len(policyIDs) != k*layout.length || len(teacherIDs) != len(policyIDs) {
			continue
		}
		for start := 0; start < len(policyIDs); start += k {
			for _, id := range policyIDs[start : start+k] {
				total++
				if slices.Contains(teacherIDs[start:start+k], id) {
					shared++
				}
			}
		}
	}
	if total > 0 {
		step.Report("top_overlap", shared/total)
	}
	return nil
}
