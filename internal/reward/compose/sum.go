package compose

// This file adds up rewards, for "A + B", "A then B" and "A if B".

import (
	"cmp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// verifySum checks rows with the parts of a sum or a chain.
func (n *node) verifySum(rows *format.Batch) ([]verifier.Verdict, error) {
	byRow := make([][]verifier.Verdict, rows.Len()) // the verdicts of the parts that each row reached
	remaining := allRows(rows)
	for _, part := range n.parts {
		if len(remaining) == 0 {
			break
		}
		verdicts, err := part.verify(rows.Take(remaining))
		if err != nil {
			return nil, err
		}
		var next []int
		for i, row := range remaining {
			byRow[row] = append(byRow[row], verdicts[i])
			if n.kind == sumNode || passes(verdicts[i]) {
				next = append(next, row)
			}
		}
		remaining = next
	}
	merged := make([]verifier.Verdict, rows.Len())
	for row := range merged {
		merged[row] = n.merge(byRow[row])
	}
	return merged, nil
}

// passes reports whether a row gets through a gate: the row is correct or, if the verdict does not say whether it
// is, has a positive reward.
func passes(verdict verifier.Verdict) bool {
	if verdict.Reward == nil {
		return false
	}
	if verdict.Correct != nil {
		return *verdict.Correct
	}
	return *verdict.Reward > 0
}

// merge returns one row's verdict, given the verdicts of the parts that checked it. In a chain, those may be only
// the first few parts.
func (n *node) merge(verdicts []verifier.Verdict) verifier.Verdict {
	var merged verifier.Verdict
	var total, beforePenalties float64
	var reasons, whyUnscorable []string
	anyScored := false
	for i, verdict := range verdicts {
		part := n.parts[i]
		reason := part.labelled(verdict.Reason)
		if reason != "" {
			reasons = append(reasons, reason)
		}
		switch {
		case verdict.Reward != nil:
			anyScored = true
			reward := *verdict.Reward
			total += part.weight * reward
			if part.purpose != verifier.Penalty {
				beforePenalties += part.weight * *cmp.Or(verdict.RewardBeforePenalties, &reward)
			}
			if part.column != "" {
				merged.Columns = append(merged.Columns, format.Field{Name: part.column, Value: reward})
			}
		case verdict.Abstained && n.kind == sumNode:
			// As in TRL, a function that returns None is left out of the sum.
		default:
			whyUnscorable = append(whyUnscorable, reason)
		}
		merged.Crashed = merged.Crashed || verdict.Crashed
		merged.Columns = append(merged.Columns, verdict.Columns...)
	}

	if len(whyUnscorable) > 0 {
		merged.Reason = strings.Join(whyUnscorable, "; ")
		return merged
	}
	merged.Reason = strings.Join(reasons, "; ")
	if !anyScored {
		merged.Abstained = true
		return merged
	}
	deciding := n.decidingVerdict(verdicts)
	merged.Reward = &total
	merged.RewardBeforePenalties = &beforePenalties
	merged.Correct = deciding.Correct
	merged.Extracted = deciding.Extracted
	merged.Unparsed = deciding.Unparsed
	return merged
}

// decidingVerdict returns the verdict that decides whether the row is correct: that of the first part in
// correctnessParts that scored the row. The verdict is empty if no such part did.
func (n *node) decidingVerdict(verdicts []verifier.Verdict) verifier.Verdict {
	for _, part := range n.correctnessParts {
		if part >= len(verdicts) {
			return verifier.Verdict{Correct: new(false)} // a gate stopped the row before this part
		}
		if verdicts[part].Reward != nil {
			return verdicts[part]
		}
	}
	return verifier.Verdict{}
}
