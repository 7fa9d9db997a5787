package dataset

// This file predicts which prompt rows the verifier will be unable to score.

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// goldFreeVerifiers score a row without its answer. Every other verifier is assumed to need the answer, so a new
// verifier needs no entry here. If it does not need the answer, its rows are marked needlessly, but verify ignores
// the marks once it has scored a row.
var goldFreeVerifiers = []string{
	"code", "ifeval", "regex", "json", "format", "overlong", "length", "opt-bench", "env", "judge", "rubric", "prefer",
}

// needsGold reports whether a row's verifier column names a verifier that needs the answer. An empty column means math.
// Combinations such as "code + 0.1*format" are not parsed here, so they count as needing no answer.
func needsGold(verifier string) bool {
	if strings.ContainsAny(verifier, "+*( ") {
		return false
	}
	name, _, _ := strings.Cut(verifier, ":")
	return !slices.Contains(goldFreeVerifiers, name)
}

// lacksGold reports whether the verifier of a prompt row will be unable to score any completion.
func lacksGold(prompts *format.Batch, i int) bool {
	verifier, _ := prompts.Value(format.Verifier.Name(), i).(string)
	answer, hasAnswer := prompts.Value(format.Answer.Name(), i).(string)
	switch {
	case verifier == noVerifier:
		return true
	case !prompts.Has(format.Answer.Name()):
		// Data with no answer column is meant for a checker that needs no gold. If the verifier does need a gold,
		// verify itself reports the missing column.
		return false
	case !needsGold(verifier):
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

// markRowsWithoutGold sets others_have_gold on the rows of a step that lack a usable gold. With this column,
// verify knows that other steps have gold answers, and does not abort on a step that has none.
// It cannot find that out itself, because it sees only one step, or one shard of a step, at a time.
func markRowsWithoutGold(step *format.Batch, othersHaveGold bool) *format.Batch {
	marks := format.NullCells[bool](step.Len())
	anyMarked := false
	for i := range step.Len() {
		if lacksGold(step, i) {
			marks.Put(i, othersHaveGold)
			anyMarked = true
		}
	}
	if !anyMarked {
		return step
	}
	return format.OthersHaveGold.Store(step, marks)
}
