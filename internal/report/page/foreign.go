package page

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"unicode/utf8"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// characters is the curve of lengths where rows have no tokens.
const characters = "characters"

func (l Loader) eachStep(files []string, use func(*format.Batch) error) error {
	for _, path := range files {
		source, done, err := l.Open(path)
		if err != nil {
			return err
		}
		for steps := format.NewStepReader(source); err == nil; {
			var rows *format.Batch
			if rows, err = steps.Next(); err == nil {
				err = use(rows)
			}
		}
		if done(); !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// loadRollouts reads the rows twice: for their curves and their size, and then for those that fit the page.
func (l Loader) loadRollouts(r *Run, path string) error {
	files, _, err := folder.DataFiles(path, "")
	if err != nil {
		return err
	} else if info, err := os.Stat(files[0]); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is read twice, so it must be a file", path)
	}
	c := collector{run: r, budget: float64(l.Tokens)}
	var numbers []int64
	err = l.eachStep(files, func(rows *format.Batch) error {
		step, _ := rows.Value(format.Step.Name(), 0).(int64)
		if len(numbers) > 0 && step <= numbers[len(numbers)-1] {
			return fmt.Errorf("%s: step %d follows step %d; give each run's rollouts as an argument of their own", rows.Where(0), step, numbers[len(numbers)-1])
		}
		groups, err := readGroups(rows)
		numbers, c.steps, c.total = append(numbers, step), c.steps+1, c.total+r.measure(step, groups)
		return err
	})
	if err != nil {
		return err
	} else if numbers == nil {
		return fmt.Errorf("%s has no rows", path)
	}
	r.About = fmt.Sprintf("%d steps of rollouts", len(numbers))
	at := -1
	err = l.eachStep(files, func(rows *format.Batch) error {
		if at++; at >= len(numbers) || !c.wants(at) {
			return nil
		}
		return c.add(numbers[at], rows)
	})
	c.finish()
	return err
}

// measure plots one step, and returns what its rows would cost on the page.
func (r *Run) measure(step int64, groups []*group) (cost float64) {
	values := map[string][]float64{}
	add := func(name string, value float64) { values[name] = append(values[name], value) }
	share := func(name string, holds bool) { add(name, map[bool]float64{true: 1}[holds]) }
	for _, g := range groups {
		var rewards []float64
		for _, row := range g.Rows {
			if share(unscored, row.Reward == nil); row.Reward != nil {
				rewards = append(rewards, *row.Reward)
				add(reward, *row.Reward)
			}
			if row.Correct != nil {
				share(accuracy, *row.Correct)
			}
			if row.Finish != "" {
				share(truncated, row.Finish == "length")
			}
			if cost += row.cost(); row.ids != nil {
				add(length, float64(len(row.ids)))
			} else {
				add(characters, float64(utf8.RuneCountInString(row.Text)))
			}
		}
		if len(rewards) > 1 {
			share(flat, slices.Min(rewards) == slices.Max(rewards))
		}
	}
	r.flatGroupsTeach = r.flatGroupsTeach || flatGroupsTeach(groups)
	if values[reward] == nil { // they have yet to be verified
		delete(values, unscored)
	}
	for name, all := range values {
		r.plot(name, step, stat.Mean(all, nil))
	}
	return math.Ceil(cost)
}
