package advantage

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

// rlrt turns self-distillation around: a correct row's tokens gain where a teacher who saw a solution would not have chosen them.
func rlrt(s *Step, lambda, eps float64) error {
	for _, g := range s.Groups {
		g.grpo(grpoEps)
		for _, r := range g.where(func(r *Rollout) bool { return r.Correct && r.Teacher != nil }) {
			sign := float64(cmp.Compare(r.Advantage, 0))
			r.byToken(func(t int) float64 {
				return r.Advantage * (1 - lambda + lambda*clamp(math.Exp(sign*(r.LogProbs[t]-r.Teacher[t])), 1-eps, 1+eps))
			})
		}
	}
	s.Report("teacher_share", lambda)
	return nil
}

// copd is on-policy distillation as a policy gradient. It leaves out the rows that the teacher did not score.
func copd(s *Step, beta float64) error {
	for _, r := range s.All() {
		if r.LeftOut = r.Teacher == nil; !r.LeftOut {
			r.byToken(func(t int) float64 { return beta * (r.Teacher[t] - r.LogProbs[t]) })
			r.Advantage = stat.Mean(r.TokenAdvantages, nil)
		}
	}
	return s.reportOverlap()
}

// reportOverlap gives the share of the policy's likeliest tokens that are among the teacher's, if the rows have both.
func (s *Step) reportOverlap() error {
	own, _, ownErr := format.TopIDs("policy").Optional(s.Rows)
	theirs, _, theirsErr := format.TopIDs("teacher").Optional(s.Rows)
	lengths, _, lengthsErr := lengthsOf(s.Rows)
	if err := cmp.Or(ownErr, theirsErr, lengthsErr); err != nil {
		return err
	}
	shared, all := 0.0, 0.0
	for row, ids := range own {
		if k := len(ids) / max(1, lengths[row]); k > 0 && len(ids) == k*lengths[row] && len(theirs[row]) == len(ids) {
			for at, id := range ids {
				if all++; slices.Contains(theirs[row][at/k*k:][:k], id) {
					shared++
				}
			}
		}
	}
	if all > 0 {
		s.Report("top_overlap", shared/all)
	}
	return nil
}
