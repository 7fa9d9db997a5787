package compose

// This file is "A else B", in which B decides the rows that A cannot read.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// judgePart names the verifier that gets special treatment in "A else B". See verifyAsParser.
const judgePart = "judge"

// verifyWithFallback gives each part the rows that the parts before it could not read.
func (n *node) verifyWithFallback(rows *format.Batch) ([]verifier.Verdict, error) {
	verdicts := make([]verifier.Verdict, rows.Len())
	decidedBy := make([]*node, rows.Len())
	undecided := allRows(rows)
	for _, part := range n.parts {
		if len(undecided) == 0 {
			break
		}
		results, err := part.verifyAsParser(rows.Take(undecided))
		if err != nil {
			return nil, err
		}
		var next []int
		for i, row := range undecided {
			verdicts[row] = part.overrule(verdicts[row], results[i])
			decidedBy[row] = part
			if results[i].Unparsed || results[i].Abstained {
				next = append(next, row)
			}
		}
		undecided = next
	}
	for row := range verdicts {
		for _, part := range n.parts[1:] {
			decided := format.Field{Name: part.decidedColumn(), Value: verifier.Indicator(part == decidedBy[row])}
			verdicts[row].Columns = append(verdicts[row].Columns, decided)
		}
	}
	return verdicts, nil
}

// verifyAsParser is verify for a part of "A else B". In "math else judge" the judge replaces a rule-based verifier,
// so it is made to act like one: it sees no reasoning, and its reward is 1 or 0.
func (n *node) verifyAsParser(rows *format.Batch) ([]verifier.Verdict, error) {
	if n.name != judgePart {
		return n.verify(rows)
	}
	// The judge sees only the reply, so that it cannot mistake a guess in the reasoning for the final answer.
	replies := make([]string, rows.Len())
	for i := range replies {
		reply, _ := verifier.RowAt(rows, i).Reply() // a missing reply is empty
		replies[i] = reply.Text
	}
	verdicts, err := n.verify(format.Completion.Set(rows, replies, nil))
	// The reward is 1 or 0. With the judge's probability, a wrong answer would earn more for being unreadable.
	for i, verdict := range verdicts {
		if verdict.Correct != nil {
			verdicts[i].Reward = new(verifier.Indicator(*verdict.Correct))
		}
	}
	return verdicts, err
}

// overrule returns this part's own verdict on a row, with the reasons and columns of the earlier parts.
func (n *node) overrule(earlier, own verifier.Verdict) verifier.Verdict {
	own.Reason = n.labelled(own.Reason)
	if earlier.Reason != "" {
		own.Reason = earlier.Reason + "; " + own.Reason
	}
	own.Extracted = cmp.Or(own.Extracted, earlier.Extracted)
	own.Columns = slices.Concat(earlier.Columns, own.Columns)
	if n.column != "" && own.Reward != nil {
		own.Columns = append(own.Columns, format.Field{Name: n.column, Value: *own.Reward})
	}
	return own
}

// decidedColumn names the metric that is 1 for the rows that this part of a fallback decided, and 0 for other rows.
func (n *node) decidedColumn() string {
	return format.DecidedPrefix + cmp.Or(strings.TrimSuffix(n.column, rewardSuffix), "else")
}
