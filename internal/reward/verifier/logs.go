package verifier

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// logPrefix starts the name of a column of text that a user's function logged. Without it, a log
// called answer or keep would replace a column that decides what is trained.
const logPrefix = "log_"

// MergeLogs gives a row one value for a name that several checkers logged: the mean of numbers, as
// in TRL, or the texts that differ.
func MergeLogs(verify Verifier) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		verdicts, err := verify(rows)
		for i := range verdicts {
			mergeLogs(verdicts[i].More)
		}
		return verdicts, err
	}
}

func mergeLogs(fields format.Object) {
	numbers := map[string][]float64{}
	texts := map[string][]string{}
	for _, field := range fields {
		switch value := field.Value.(type) {
		case float64:
			if strings.HasPrefix(field.Name, format.MetricPrefix) {
				numbers[field.Name] = append(numbers[field.Name], value)
			}
		case string:
			if strings.HasPrefix(field.Name, logPrefix) && !slices.Contains(texts[field.Name], value) {
				texts[field.Name] = append(texts[field.Name], value)
			}
		}
	}
	for i, field := range fields {
		switch {
		case len(numbers[field.Name]) > 1:
			fields[i].Value = meanOfLogs(numbers[field.Name])
		case len(texts[field.Name]) > 1:
			fields[i].Value = strings.Join(texts[field.Name], "; ")
		}
	}
}

func meanOfLogs(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
