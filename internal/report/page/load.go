package page

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A Loader reads runs.
type Loader struct {
	// Tokens is about how many of each run's go on the page.
	Tokens int
	// Open gives the rows of a file, under the stream's names.
	Open func(path string) (rows format.Source, done func(), err error)
	// Tokenizer finds a run's, or is nil with an error if that is not at hand.
	Tokenizer func(run.Info) (*tokenizer.Tokenizer, error)
}

// The curves have the names of the run's metrics.
const (
	reward, accuracy, entropy = "reward", "accuracy", "entropy"
	flat, unscored            = "frac_reward_zero_std", "frac_unscored"
	length, truncated         = "completions/mean_length", "completions/clipped_ratio"
	gap                       = "logprob_gap"
)

var plotted = []string{reward, accuracy, entropy, flat, unscored, length, truncated, gap, "kl", "tokens_per_second", "grad_norm"}

// Load reads a run, or else a file or a folder of rollouts.
func (l Loader) Load(path, name string) (r *Run, err error) {
	r = &Run{Name: name, Curves: map[string][]Point{}, Prompts: map[string][]int64{}, groups: map[int64][]*group{}}
	if dir := run.Dir(path); dir.IsRun() {
		err = l.loadRun(r, dir)
	} else {
		err = l.loadRollouts(r, path)
	}
	r.Troubles = r.troubles()
	return r, err
}

func (r *Run) plot(name string, step int64, value float64) {
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		r.Curves[name] = append(r.Curves[name], Point{float64(step), short(value)})
	}
}

func (l Loader) loadRun(r *Run, dir run.Dir) error {
	info, infoErr := dir.Info()
	steps, stepsErr := dir.Metrics()
	benchmarks, evaluationsErr := dir.Series()
	if err := cmp.Or(infoErr, stepsErr, evaluationsErr); err != nil {
		return err
	}
	r.describe(info, len(steps))
	r.StepOffset = 1 // as the log counts, and as the policies are numbered
	tokens := 0.0
	for _, values := range steps {
		tokens += values["completion_tokens"] + rowCost*values["rows"]
		for _, name := range plotted {
			if value, found := values[name]; found {
				r.plot(name, int64(values["step"])+r.StepOffset, value)
			}
		}
	}
	for _, series := range benchmarks {
		r.addSeries(series)
	}
	if err := l.inspectFlatGroups(r, dir, steps); err != nil {
		return err
	}
	r.Times = times(steps, dir.Times())

	c := collector{run: r, budget: float64(l.Tokens), total: tokens, steps: len(steps)}
	var err error
	if c.tokenizer, err = l.Tokenizer(info); err != nil {
		r.Notes = append(r.Notes, "The base model is not on this machine, so tokens are not told apart.")
	}
	for i, values := range steps {
		step := int64(values["step"])
		if _, err := os.Stat(dir.Rollouts(step)); err != nil || !c.wants(i) { // they may have been deleted for the space
			continue
		}
		err := l.eachStep([]string{dir.Rollouts(step)}, func(rows *format.Batch) error {
			if len(r.Steps) == 0 {
				r.ownColumns = slices.DeleteFunc(slices.Sorted(slices.Values(rows.Names())), format.Known)
			}
			return c.add(step+r.StepOffset, rows)
		})
		if err != nil {
			return err
		}
	}
	c.finish()
	return nil
}

// inspectFlatGroups finds out from the newest rollouts that have any whether flat groups are trained on.
func (l Loader) inspectFlatGroups(r *Run, dir run.Dir, steps []map[string]float64) error {
	for _, values := range slices.Backward(steps[max(0, len(steps)-window):]) {
		path := dir.Rollouts(int64(values["step"]))
		if _, err := os.Stat(path); err != nil || values[flat] == 0 {
			continue
		}
		return l.eachStep([]string{path}, func(rows *format.Batch) error {
			groups, err := readGroups(rows)
			// Without advantages the loss is one that has no use for them, such as sft.
			usesAdvantages := rows.Has(format.Advantage.Name()) || rows.Has(format.TokenAdvantages.Name())
			r.flatGroupsTeach = !usesAdvantages || flatGroupsTeach(groups)
			return err
		})
	}
	return nil
}

func (r *Run) describe(info run.Info, done int) {
	r.About = fmt.Sprintf("%s, %d of %d steps", filepath.Base(info.Model), done, max(int(info.Steps), done))
	r.settings = fmt.Sprint(info.Model, " ", info.Adapter, info.Changes, slices.Sorted(maps.Keys(info.Stages)), info.CameViaText())
	for _, key := range slices.Sorted(maps.Keys(info.Fixed)) {
		switch value := info.Fixed[key]; {
		case strings.HasSuffix(key, "--seed"):
			r.seed += value + " "
		case key == "prompts data" && info.Stages["prompts"]["task"] != "": // a task's problems follow from the seed
			r.settings += fmt.Sprint(" ", info.Stages["prompts"]["task"])
		default:
			r.settings += " " + key + " " + value
		}
	}
}

func times(steps []map[string]float64, logged map[string]map[int64]float64) (all []Time) {
	var whole, update float64
	for _, values := range steps {
		whole, update = whole+values["step_time"]/float64(len(steps)), update+values["update_time"]/float64(len(steps))
	}
	place := func(stage string) int {
		return slices.Index([]string{"sample", "verify", "score", "advantage"}, strings.Fields(stage + " ?")[0])
	}
	rest := whole - update
	for _, stage := range slices.SortedFunc(maps.Keys(logged), func(a, b string) int { return cmp.Or(place(a)-place(b), cmp.Compare(a, b)) }) {
		mean := 0.0
		for _, seconds := range logged[stage] {
			mean += seconds / float64(len(logged[stage]))
		}
		all, rest = append(all, Time{stage, short(mean)}), rest-mean
	}
	if whole == 0 {
		return nil
	}
	others := "saving, and the rest"
	if len(logged) == 0 {
		others = "the other stages, and saving"
	}
	return append(all, Time{"update", short(update)}, Time{others, short(max(0, rest))})
}

// short keeps four digits, which is all that a page shows.
func short(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	return rounded
}
