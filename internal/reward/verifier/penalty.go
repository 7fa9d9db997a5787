package verifier

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

// A lengthPenalty holds the settings that overlong and length share: the maximum length, and the unit of length.
type lengthPenalty struct {
	maxLength int // 0 stands for each row's max_tokens
	unit      string
}

func (p *lengthPenalty) maxSetting() method.Setting {
	return method.Int(&p.maxLength, "max", 0, "the longest completion; 0 means the row's max_tokens").Min(0)
}

func (p *lengthPenalty) unitSetting() method.Setting {
	return method.Choice(&p.unit, "unit", []string{"tokens", "words", "characters"}, "what is counted")
}

func (p *lengthPenalty) Init() error {
	if p.maxLength == 0 && p.unit != "tokens" {
		return fmt.Errorf("unit=%s needs max", p.unit)
	}
	return nil
}

func (p *lengthPenalty) Purpose() Purpose { return Penalty }

// penalize gives each row minus its cost, clamped to between -1 and 0.
func (p *lengthPenalty) penalize(rows *format.Batch, cost func(length, limit float64) float64) ([]Verdict, error) {
	scan := format.NewScanner(rows)
	lengths, unknown := p.measure(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	var maxTokens format.Cells[int32]
	if p.maxLength == 0 {
		maxTokens = format.MaxTokens.RequireNullable(scan)
	}
	if err := scan.Err(); err != nil {
		return nil, fmt.Errorf("%w; or give the penalty a max", err)
	}

	verdicts := make([]Verdict, rows.Len())
	for i, length := range lengths {
		limit := p.maxLength
		if limit == 0 {
			limit = int(maxTokens.Values[i])
		}
		switch {
		case unknown[i]:
			verdicts[i] = Unscorable(noCompletion)
		case limit <= 0:
			verdicts[i] = Unscorable("no max_tokens")
		default:
			// Subtracting from 0, unlike negating, never gives -0.
			reward := 0 - min(1, max(0, cost(float64(length), float64(limit))))
			verdicts[i] = Verdict{Reward: &reward, Reason: fmt.Sprintf("%d of %d %s", length, limit, p.unit)}
		}
	}
	return verdicts, nil
}

// measure returns the length of each completion. unknown[i] is true if row i has no completion to measure.
func (p *lengthPenalty) measure(scan *format.Scanner) (lengths []int, unknown []bool) {
	if p.unit == "tokens" {
		tokens := format.Tokens.RequireNullable(scan)
		for _, ids := range tokens.Values {
			lengths = append(lengths, len(ids))
		}
		return lengths, tokens.Nulls
	}
	completions := format.Completion.RequireNullable(scan)
	for _, completion := range completions.Values {
		if p.unit == "words" {
			lengths = append(lengths, len(strings.Fields(completion)))
		} else {
			lengths = append(lengths, utf8.RuneCountInString(completion))
		}
	}
	return lengths, completions.Nulls
}
