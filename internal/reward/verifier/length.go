package verifier

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

var (
	lengthUnit  = method.Choice("unit", []string{"tokens", "words", "characters"}, "what is counted")
	lengthLimit = method.Int("max", 0, "the longest completion; 0 is the row's max_tokens")
)

var overlongEntry = method.Entry[Verifier]{
	Name:    "overlong",
	Summary: "DAPO's penalty: 0 up to max - buffer, falling to -1 at max",
	Settings: []method.Setting{
		lengthLimit, method.Int("buffer", 0, "the length over which the penalty grows; 0 is a fifth of max"), lengthUnit,
	},
	New: func(v method.Values) (Verifier, error) {
		buffer := v.Int("buffer")
		if buffer < 0 || v.Int("max") > 0 && buffer > v.Int("max") {
			return nil, errors.New("buffer must lie between 0 and max")
		}
		return newPenalty(v, func(length, limit float64) float64 {
			width := min(float64(buffer), limit)
			if buffer == 0 {
				width = limit / 5
			}
			return (length - (limit - width)) / width
		})
	},
}

var lengthEntry = method.Entry[Verifier]{
	Name:     "length",
	Summary:  "a penalty of |length - target| / max, down to -1",
	Settings: []method.Setting{lengthLimit, method.Int("target", 0, "the length that costs nothing"), lengthUnit},
	New: func(v method.Values) (Verifier, error) {
		target := float64(v.Int("target"))
		if target < 0 {
			return nil, errors.New("target must not be negative")
		}
		return newPenalty(v, func(length, limit float64) float64 { return math.Abs(length-target) / limit })
	},
}

// newPenalty returns a verifier whose reward is minus cost, held between -1 and 0.
func newPenalty(v method.Values, cost func(length, limit float64) float64) (Verifier, error) {
	unit, fixed := v.String("unit"), v.Int("max")
	switch {
	case fixed < 0:
		return nil, errors.New("max must not be negative")
	case fixed == 0 && unit != "tokens":
		return nil, fmt.Errorf("unit=%s needs max", unit)
	}
	return func(rows *format.Batch) ([]Verdict, error) {
		lengths, unknown, err := measureLengths(rows, unit)
		if err != nil {
			return nil, err
		}
		var limits []int32
		if fixed == 0 {
			if limits, _, err = format.MaxTokens.Nullable(rows); err != nil {
				return nil, fmt.Errorf("%w; or give the penalty a max", err)
			}
		}
		verdicts := make([]Verdict, rows.Len())
		for row, length := range lengths {
			limit := fixed
			if fixed == 0 {
				limit = int(limits[row])
			}
			switch {
			case unknown[row]:
				verdicts[row].Reason = "no completion"
			case limit <= 0:
				verdicts[row].Reason = "no max_tokens"
			default:
				// Subtracting from 0 never gives -0.
				reward := 0 - min(1, max(0, cost(float64(length), float64(limit))))
				verdicts[row] = Verdict{Reward: &reward, Reason: fmt.Sprintf("%d of %d %s", length, limit, unit)}
			}
		}
		return verdicts, nil
	}, nil
}

func measureLengths(rows *format.Batch, unit string) (lengths []int, unknown []bool, err error) {
	if unit == "tokens" {
		tokens, unknown, err := format.Tokens.Nullable(rows)
		for _, ids := range tokens {
			lengths = append(lengths, len(ids))
		}
		return lengths, unknown, err
	}
	completions, unknown, err := format.Completion.Nullable(rows)
	for _, completion := range completions {
		if unit == "words" {
			lengths = append(lengths, len(strings.Fields(completion)))
		} else {
			lengths = append(lengths, utf8.RuneCountInString(completion))
		}
	}
	return lengths, unknown, err
}
