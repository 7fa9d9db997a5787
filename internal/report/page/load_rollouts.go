package page

// This file reads rollouts that have no run directory, such as those that TRL and verl save.

import (
	"fmt"
	"math"
	"os"
	"unicode/utf8"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/datafiles"
)

// loadRollouts reads the rows twice: first for their curves and total size, then to collect the rows that fit.
func (l Loader) loadRollouts(r *Run, path string) error {
	files, _, err := datafiles.Find(path, "")
	if err != nil {
		return err
	}
	info, err := os.Stat(files[0])
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is read twice, so it must be a file", path)
	}

	steps, totalCost, err := l.measureRollouts(r, files)
	if err != nil {
		return err
	}
	if len(steps) == 0 {
		return fmt.Errorf("%s has no rows", path)
	}
	r.About = fmt.Sprintf("%d steps of rollouts", len(steps))

	c := collector{run: r, budget: float64(l.Tokens), totalCost: totalCost, steps: len(steps)}
	index := -1
	collect := func(rows *format.Batch) error {
		index++
		// A trainer that is still running may have added steps since the first reading.
		if index >= len(steps) || !c.wantsStep(index) {
			return nil
		}
		return c.addStep(steps[index], rows)
	}
	if err := l.forEachStep(collect, files...); err != nil {
		return err
	}
	c.noteOmissions()
	return nil
}

// measureRollouts plots the curves of files. It returns their steps, and what all their rows would cost on the page.
func (l Loader) measureRollouts(r *Run, files []string) (steps []int64, totalCost float64, err error) {
	measure := func(rows *format.Batch) error {
		step, _ := rows.Value(format.Step.Name(), 0).(int64)
		if len(steps) > 0 && step <= steps[len(steps)-1] {
			return fmt.Errorf("%s: step %d follows step %d; give each run's rollouts as an argument of their own",
				rows.Where(0), step, steps[len(steps)-1])
		}
		groups, err := readGroups(rows)
		if err != nil {
			return err
		}
		steps = append(steps, step)
		totalCost += math.Ceil(costOf(groups))
		r.trainsOnFlatGroups = r.trainsOnFlatGroups || anyFlatGroupHasAdvantage(groups)
		for curve, values := range observe(groups) {
			r.plot(curve, step, stat.Mean(values, nil))
		}
		return nil
	}
	err = l.forEachStep(measure, files...)
	return steps, totalCost, err
}

// observations holds, for each curve, the values whose mean is its point at one step.
type observations map[string][]float64

func (o observations) add(curve string, value float64) { o[curve] = append(o[curve], value) }

// count adds 1 if holds is true and 0 if not, so that the curve shows a share.
func (o observations) count(curve string, holds bool) {
	if holds {
		o.add(curve, 1)
	} else {
		o.add(curve, 0)
	}
}

// observe computes from one step's groups the metrics that update would have logged.
func observe(groups []*group) observations {
	o := observations{}
	for _, g := range groups {
		for _, row := range g.Rows {
			o.addRollout(row)
		}
		rewards := g.rewards()
		if len(rewards) > 1 {
			o.count(flatGroupsCurve, allEqual(rewards))
		}
	}
	if len(o[rewardCurve]) == 0 {
		// The rows have not been verified yet, which is no failure of a verifier.
		delete(o, unscoredCurve)
	}
	return o
}

func (o observations) addRollout(row *rollout) {
	o.count(unscoredCurve, row.Reward == nil)
	if row.Reward != nil {
		o.add(rewardCurve, *row.Reward)
	}
	if row.Correct != nil {
		o.count(accuracyCurve, *row.Correct)
	}
	if row.Finish != "" {
		o.count(truncatedCurve, row.Finish == "length")
	}
	if row.tokenIDs != nil {
		o.add(lengthCurve, float64(len(row.tokenIDs)))
	} else {
		o.add(charactersCurve, float64(utf8.RuneCountInString(row.Text)))
	}
}
