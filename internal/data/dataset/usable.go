package dataset

import (
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// goldVerifiers can score nothing without an answer. A row that names no verifier is left to math.
var goldVerifiers = []string{"", mathVerifier, choiceVerifier, aliasVerifier, "exact", countdownVerifier, sequenceVerifier}

// lacksGold reports whether the verifier of a prompt row will be unable to score any completion.
func lacksGold(rows *format.Batch, i int) bool {
	name, _ := rows.Value(format.Verifier.Name(), i).(string)
	answer, hasAnswer := rows.Value(format.Answer.Name(), i).(string)
	switch {
	case name == noVerifier:
		return true
	case !rows.Has(format.Answer.Name()) || !slices.Contains(goldVerifiers, name):
		return false
	case !hasAnswer:
		return true
	case name == "" || name == mathVerifier:
		return !mathanswer.IsUsableGold(answer)
	}
	return false
}

// hasGold reports whether any of the rows has a usable gold.
func hasGold(rows *format.Batch) bool {
	for i := range rows.Len() {
		if !lacksGold(rows, i) {
			return true
		}
	}
	return false
}

// markGoldless sets others_have_gold on the rows of a step that lack a usable gold. By it verify, which
// sees one step or a shard of one, tells an unlucky draw from data that cannot be trained on.
func markGoldless(step *format.Batch, othersHaveGold bool) *format.Batch {
	usable := make([]bool, step.Len())
	for i := range usable {
		usable[i] = !lacksGold(step, i)
	}
	if !slices.Contains(usable, false) {
		return step
	}
	return format.OthersHaveGold.Set(step, slices.Repeat([]bool{othersHaveGold}, step.Len()), usable)
}
