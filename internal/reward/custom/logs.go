package custom

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// logPrefix starts the name of a column of text that a user's function logged. Without the prefix, a log called
// "answer" or "keep" would replace a column that decides what is trained.
const logPrefix = "log_"

// MergeLogs wraps a combination of verifiers, several of which may log under one name. Each row then gets
// one value for that name: the mean of the numbers, as in TRL, or the distinct texts joined.
func MergeLogs(combined verifier.Verifier) verifier.Verifier {
	return verifier.Func(func(rows *format.Batch) ([]verifier.Verdict, error) {
		verdicts, err := combined.Verify(rows)
		for _, verdict := range verdicts {
			mergeLogs(verdict.Columns)
		}
		return verdicts, err
	})
}

// mergeLogs overwrites each repeated log in fields with the merged value.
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
