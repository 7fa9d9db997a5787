package page

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/report/stats"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A benchmark is one chart of evaluations. Runs share it if they measured the same metric in the same way.
type benchmark struct {
	Curve   string `json:"curve"`
	Title   string `json:"title"`
	Detail  string `json:"detail"`
	IsShare bool   `json:"isShare"`

	run.Benchmark `json:"-"`
	trainedOn     int
	leads         bool
}

func (r *Run) addSeries(series run.Series) {
	b := benchmark{Benchmark: series.Benchmark, trainedOn: series.TrainedOn(), leads: series.Leads}
	prompts := series.Prompts
	if series.Task { // each seed draws its own from the same task
		prompts = series.Name
	}
	sum := sha256.Sum256(fmt.Append(nil, prompts, series.Settings, series.Metric))
	b.Curve = fmt.Sprintf("eval %x", sum[:8])
	for r.Curves[b.Curve] != nil {
		b.Curve += "+"
	}
	for _, results := range series.Results {
		first := results[0]
		point := Point{float64(first.Policy), short(*first.Value)}
		if first.Low != nil && first.High != nil {
			point = append(point, short(*first.Low), short(*first.High))
		}
		r.Curves[b.Curve] = append(r.Curves[b.Curve], point)
	}
	r.benchmarks = append(r.benchmarks, b)
	r.noteUnscored(series)
}

// noteUnscored says what a series' newest result could not score.
func (r *Run) noteUnscored(series run.Series) {
	values := map[string]float64{}
	for _, result := range series.Results[len(series.Results)-1] {
		values[result.Metric] = *result.Value
	}
	if values[stats.Unscorable] == 0 {
		return
	}
	note := fmt.Sprintf("In the last evaluation %.3g%% of rows have no score", 100*values[stats.Unscorable])
	if series.Name != "" {
		note += ", on " + series.Name
	}
	note += "."
	if count := values[stats.WithoutGold]; count > 0 {
		note += fmt.Sprintf(" Prompts left out for lack of a usable gold: %.0f.", count)
	}
	r.Notes = append(r.Notes, note+" A row that could not be checked counts as not passed.")
}

// benchmarksOf gathers the charts of all runs, and names each so that it can be told from the others.
func benchmarksOf(runs []*Run) (all []benchmark) {
	for _, r := range runs {
		for _, b := range r.benchmarks {
			at := slices.IndexFunc(all, func(other benchmark) bool { return other.Curve == b.Curve })
			if at < 0 {
				all = append(all, b)
			} else {
				all[at].trainedOn = max(all[at].trainedOn, b.trainedOn)
			}
		}
	}
	for i := range all {
		b := &all[i]
		b.IsShare = strings.HasPrefix(b.Metric, "pass@") || b.Metric == "majority"
		b.Title = "Held-out " + b.Metric
		details := []string{b.Name}
		if b.trainedOn > 0 {
			b.Title = "Evaluated " + b.Metric
			details = append(details, fmt.Sprintf("trained on %d of its prompts", b.trainedOn))
		} else if b.Prompts == "" {
			b.Title = "Evaluated " + b.Metric
			details = append(details, "on prompts that were not recorded")
		}
		twin := slices.IndexFunc(all[:i], func(other benchmark) bool { return other.Name == b.Name && other.Metric == b.Metric })
		if twin >= 0 {
			details = append(details, "with other "+difference(b.Benchmark, all[twin].Benchmark))
		}
		b.Detail = strings.TrimPrefix(strings.Join(details, "; "), "; ")
	}
	return all
}

// difference names the settings in which two benchmarks differ. Their values stay off the page.
func difference(a, b run.Benchmark) string {
	keys := slices.Concat(slices.Collect(maps.Keys(a.Settings)), slices.Collect(maps.Keys(b.Settings)))
	keys = slices.DeleteFunc(keys, func(key string) bool { return a.Settings[key] == b.Settings[key] })
	if len(keys) == 0 {
		return "prompts"
	}
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), ", ")
}
