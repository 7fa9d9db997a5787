package compose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

const judgePart = "judge"

// checkWithFallback asks each part of "A else B" about the rows that those before it could not read.
func (n *node) checkWithFallback(rows *format.Batch) ([]verifier.Verdict, error) {
	verdicts := make([]verifier.Verdict, rows.Len())
	deciders := make([]int, rows.Len())
	undecided := make([]int, rows.Len())
	for row := range undecided {
		undecided[row] = row
	}
	for i, part := range n.parts {
		if len(undecided) == 0 {
			break
		}
		results, err := part.decide(rows.Take(undecided))
		if err != nil {
			return nil, err
		}
		var next []int
		for j, row := range undecided {
			verdicts[row], deciders[row] = part.after(verdicts[row], results[j]), i
			if results[j].Unread || results[j].Abstained {
				next = append(next, row)
			}
		}
		undecided = next
	}
	for row := range verdicts {
		verdicts[row].More = append(verdicts[row].More, n.fallbackMetrics(deciders[row])...)
	}
	return verdicts, nil
}

// decide checks rows with one part of a fallback.
func (n *node) decide(rows *format.Batch) ([]verifier.Verdict, error) {
	if n.name != judgePart {
		return n.check(rows)
	}
	// The judge stands in for the parser, so it must not take a guess in the reasoning for the answer.
	replies := make([]string, rows.Len())
	for row := range replies {
		reply, _ := verifier.ReplyOf(rows, row)
		replies[row] = reply.Text
	}
	verdicts, err := n.check(format.Completion.Set(rows, replies, nil))
	// Its reward is its verdict. With its probability, a wrong answer would earn more if it were unreadable.
	for i, verdict := range verdicts {
		if verdict.Correct != nil {
			verdicts[i].Reward = new(share(*verdict.Correct))
		}
	}
	return verdicts, err
}

// after returns the verdict of a part, with the reasons and columns of the parts before it.
func (n *node) after(earlier, own verifier.Verdict) verifier.Verdict {
	if n.parts == nil && own.Reason != "" {
		own.Reason = n.label + ": " + own.Reason
	}
	if earlier.Reason != "" {
		own.Reason = earlier.Reason + "; " + own.Reason
	}
	own.Extracted = cmp.Or(own.Extracted, earlier.Extracted)
	own.More = slices.Concat(earlier.More, own.More)
	if n.column != "" && own.Reward != nil {
		own.More = append(own.More, format.Field{Name: n.column, Value: *own.Reward})
	}
	return own
}

// fallbackMetrics says of each part after the first whether it is the one that decided. With none, the values are null.
func (n *node) fallbackMetrics(decider int) format.Object {
	var metrics format.Object
	for i, part := range n.parts[1:] {
		name := format.DecidedPrefix + cmp.Or(strings.TrimSuffix(part.column, "_reward"), "else")
		var value any = share(decider == i+1)
		if decider < 0 {
			value = (*float64)(nil)
		}
		metrics = append(metrics, format.Field{Name: name, Value: value})
	}
	return metrics
}

func share(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
