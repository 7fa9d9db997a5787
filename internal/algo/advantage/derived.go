package advantage

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

// cipo does not divide reviews by their spread: with two values in a group, that would cancel the penalty.
func cipo(s *Step, penalty float64) error {
	shownCorrect, noneShown, err := format.ParentCorrect.Optional(s.Rows)
	if err != nil {
		return err
	}
	for _, g := range s.Groups {
		if noneShown[g[0].Row] {
			g.grpo(grpoEps)
			continue
		}
		for _, r := range g.where(func(r *Rollout) bool { return shownCorrect[r.Row] && !r.Correct }) {
			r.Reward -= penalty
		}
		g.drGRPO()
	}
	return nil
}

// information is a rollout's term in a lower bound on what completions tell of their prefix, in nats.
func information(guess float64, prefixes int) float64 {
	return math.Log(max(guess, 1e-4) * float64(prefixes))
}

// imax does not divide by the spread: in a group that all failed, that would make the bonus as large as a success.
func imax(s *Step, beta float64, prefixes int) error {
	column := format.NewColumn[float64](format.SoftPrefix.Name() + "_fit")
	if !s.Rows.Has(column.Name()) {
		return fmt.Errorf("%s: no %s, which this method needs; rlpipe fit --head softmax --predict soft_prefix adds it", s.Rows.Where(0), column.Name())
	}
	guesses, none, err := column.Optional(s.Rows)
	if err != nil {
		return err
	}
	var terms []float64
	for _, g := range s.Groups {
		for _, r := range g.where(func(r *Rollout) bool { return !none[r.Row] }) {
			terms = append(terms, information(guesses[r.Row], prefixes))
			r.Reward += beta * terms[len(terms)-1]
		}
		g.drGRPO()
	}
	s.Report("prefix_information", stat.Mean(terms, nil))
	return nil
}
