package page

// This file reads a run directory.

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
)

// stepMetrics is one line of a run's metrics.jsonl.
type stepMetrics = map[string]float64

func (l Loader) loadRunDir(r *Run, path string) error {
	dir := run.Dir(path)
	info, err := dir.Info()
	if err != nil {
		return err
	}
	steps, err := dir.Metrics()
	if err != nil {
		return err
	}
	benchmarks, err := dir.Series()
	if err != nil {
		return err
	}

	r.About = fmt.Sprintf("%s, %d of %d steps", filepath.Base(info.Model), len(steps), max(int(info.Steps), len(steps)))
	r.StepOffset = 1 // the log of update counts from 1, and so do the policies
	r.recordSettings(info)
	r.plotMetrics(steps)
	for _, series := range benchmarks {
		r.addBenchmark(series)
	}
	r.Times = meanTimes(steps, dir.Times())
	if err := l.inspectFlatGroups(r, dir, steps); err != nil {
		return err
	}
	return l.collectRollouts(r, dir, info, steps)
}

// recordSettings separates the run's seed from its other settings, for assignFamilies.
func (r *Run) recordSettings(info run.Info) {
	stages := slices.Sorted(maps.Keys(info.Stages))
	r.settings = fmt.Sprint(info.Model, " ", info.Adapter, info.Changes, stages, info.CameViaText())

	task := info.Stages["prompts"]["task"]
	for _, name := range slices.Sorted(maps.Keys(info.Fixed)) {
		value := info.Fixed[name]
		switch {
		case strings.HasSuffix(name, "--seed"):
			r.seed += value + " "
		case name == "prompts data" && task != "":
			// A task generates its problems from the seed, so their fingerprint differs from seed to seed.
			r.settings += fmt.Sprint(" ", task)
		default:
			r.settings += " " + name + " " + value
		}
	}
}

func (r *Run) plotMetrics(steps []stepMetrics) {
	for _, metrics := range steps {
		step := int64(metrics["step"]) + r.StepOffset
		for _, name := range plottedMetrics {
			if value, found := metrics[name]; found {
				r.plot(name, step, value)
			}
		}
	}
}

// rolloutsFile returns the file of a step's rollouts. The user may have deleted it to save space.
func rolloutsFile(dir run.Dir, metrics stepMetrics) (path string, exists bool) {
	path = dir.Rollouts(int64(metrics["step"]))
	_, err := os.Stat(path)
	return path, err == nil
}

// inspectFlatGroups sets r.trainsOnFlatGroups. A group is flat if its rewards are all equal. It reads the rollouts of
// the newest step that has a flat group, among the last windowSteps steps.
func (l Loader) inspectFlatGroups(r *Run, dir run.Dir, steps []stepMetrics) error {
	inspect := func(rows *format.Batch) error {
		groups, err := readGroups(rows)
		if err != nil {
			return err
		}
		// Rows without advantages are for a loss that trains on all of them, such as sft.
		usesAdvantages := rows.Has(format.Advantage.Name()) || rows.Has(format.TokenAdvantages.Name())
		r.trainsOnFlatGroups = !usesAdvantages || anyFlatGroupHasAdvantage(groups)
		return nil
	}
	lastSteps := steps[max(0, len(steps)-windowSteps):]
	for _, metrics := range slices.Backward(lastSteps) {
		path, exists := rolloutsFile(dir, metrics)
		if exists && metrics[flatGroupsCurve] != 0 {
			return l.forEachStep(inspect, path)
		}
	}
	return nil
}

// collectRollouts puts as many of the run's rollouts on the page as fit.
func (l Loader) collectRollouts(r *Run, dir run.Dir, info run.Info, steps []stepMetrics) error {
	c := collector{run: r, budget: float64(l.Tokens), steps: len(steps)}
	for _, metrics := range steps {
		c.totalCost += metrics["completion_tokens"] + rowCost*metrics["rows"]
	}
	var err error
	c.tokenizer, err = l.Tokenizer(info)
	if err != nil {
		r.Notes = append(r.Notes, "The base model is not on this machine, so tokens are not told apart.")
	}

	for i, metrics := range steps {
		path, exists := rolloutsFile(dir, metrics)
		if !exists || !c.wantsStep(i) {
			continue
		}
		collect := func(rows *format.Batch) error {
			if len(r.Steps) == 0 {
				r.ownColumns = slices.DeleteFunc(slices.Sorted(slices.Values(rows.Names())), format.Known)
			}
			return c.addStep(int64(metrics["step"])+r.StepOffset, rows)
		}
		if err := l.forEachStep(collect, path); err != nil {
			return err
		}
	}
	c.noteOmissions()
	return nil
}

// meanTimes returns the mean seconds of each stage in a step, or nil if the run has recorded none.
// The time of update is among the metrics. The other stages' times are in stageSeconds, by stage and step.
func meanTimes(steps []stepMetrics, stageSeconds map[string]map[int64]float64) []Time {
	var wholeStep, update float64
	for _, metrics := range steps {
		wholeStep += metrics["step_time"] / float64(len(steps))
		update += metrics["update_time"] / float64(len(steps))
	}
	if wholeStep == 0 {
		return nil
	}

	var times []Time
	rest := wholeStep - update
	for _, stage := range slices.SortedFunc(maps.Keys(stageSeconds), inPipelineOrder) {
		mean := 0.0
		for _, seconds := range stageSeconds[stage] {
			mean += seconds / float64(len(stageSeconds[stage]))
		}
		times = append(times, Time{Stage: stage, Seconds: fourDigits(mean)})
		rest -= mean
	}
	restName := "saving, and the rest"
	if len(stageSeconds) == 0 {
		restName = "the other stages, and saving"
	}
	return append(times,
		Time{Stage: "update", Seconds: fourDigits(update)},
		Time{Stage: restName, Seconds: fourDigits(max(0, rest))},
	)
}

// inPipelineOrder compares the names of two stages, such as "score ref", by their first words.
func inPipelineOrder(a, b string) int {
	position := func(stage string) int {
		command, _, _ := strings.Cut(stage, " ")
		return slices.Index([]string{"sample", "verify", "score", "advantage"}, command)
	}
	return cmp.Or(position(a)-position(b), cmp.Compare(a, b))
}
