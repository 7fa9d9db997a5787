package dataset

// This file predicts which prompt rows the verifier will be unable to score.

import (
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// verifiersThatNeedGold can score nothing without an answer. A row that names no verifier is scored by math.
var verifiersThatNeedGold = []string{
	"", mathVerifier, choiceVerifier, aliasVerifier, "exact", countdownVerifier, sequenceVerifier,
}

// lacksGold reports whether the verifier of a prompt row will be unable to score any completion.
func lacksGold(prompts *format.Batch, i int) bool {
	verifier, _ := prompts.Value(format.Verifier.Name(), i).(string)
	answer, hasAnswer := prompts.Value(format.Answer.Name(), i).(string)
	switch {
	case verifier == noVerifier:
		return true
	case !prompts.Has(format.Answer.Name()) || !slices.Contains(verifiersThatNeedGold, verifier):
		return false
	case !hasAnswer:
		return true
	case verifier == "" || verifier == mathVerifier:
		return !mathanswer.IsUsableGold(answer)
	}
	return false
}

func anyHasGold(prompts *format.Batch) bool {
	for i := range prompts.Len() {
		if !lacksGold(prompts, i) {
			return true
		}
	}
	return false
}

// markRowsWithoutGold sets others_have_gold on the rows of a step that lack a usable gold. The stage verify sees
// only one step, or a shard of one. It needs this column to tell an unlucky draw from data that cannot be trained on.
func markRowsWithoutGold(step *format.Batch, othersHaveGold bool) *format.Batch {
	marks := format.NullCells[bool](step.Len())
	for i := range step.Len() {
		if lacksGold(step, i) {
			marks.Put(i, othersHaveGold)
		}
	}
	if !slices.Contains(marks.Nulls, false) {
		return step
	}
	return format.OthersHaveGold.Store(step, marks)
}
