package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// MetricsFile is the path of metrics.jsonl.
func (d Dir) MetricsFile() string { return d.path(metricsFile) }

// Metrics gives the numbers of each step so far. It passes over nulls, and a line that is still being written.
func (d Dir) Metrics() ([]map[string]float64, error) {
	data, err := os.ReadFile(d.MetricsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var steps []map[string]float64
	for line := range bytes.Lines(data) {
		var values map[string]any
		if json.Unmarshal(line, &values) != nil || values["step"] == nil {
			continue
		}
		numbers := map[string]float64{}
		for name, value := range values {
			if number, ok := value.(float64); ok {
				numbers[name] = number
			}
		}
		steps = append(steps, numbers)
	}
	return steps, err
}

// A Result is one held-out metric of a policy.
type Result struct {
	Policy           int64
	Metric           string
	Value, Low, High *float64
}

// Evaluations gives each logged policy's metrics over all its prompts, with the one that ranks it first.
func (d Dir) Evaluations() ([][]Result, error) {
	versions, err := numbered(d.path(evaluationDir), evaluationSuffix)
	var all [][]Result
	for _, version := range versions {
		data, err := os.ReadFile(d.evaluation(version))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var results []Result
		seen := map[string]bool{} // those of subsets come later
		for line := range bytes.Lines(data) {
			if r := (Result{}); json.Unmarshal(line, &r) == nil && !seen[r.Metric] && r.Value != nil {
				seen[r.Metric], results = true, append(results, r)
			}
		}
		if results != nil {
			all = append(all, results)
		}
	}
	return all, err
}
