package dump

import "github.com/rlpipe/rlpipe/format"

func isVerl(rows *format.Batch) bool {
	return hasAll(rows, "input", "output", "score") && !rows.Has(format.Completion.Name())
}

// fromVerl reads the JSON Lines in which verl saves its rollouts.
func fromVerl(rows *format.Batch) (translated *format.Batch, note string) {
	rows = alias(rows, "input", format.Prompt.Name())
	rows = alias(rows, "output", format.Completion.Name())
	rows = alias(rows, "gts", format.Answer.Name())
	rows = alias(rows, "score", format.Reward.Name())
	rows = withCorrect(rows, "acc")
	return rows, "these are verl's rollouts: input, output, gts and score are read as " +
		"prompt, completion, answer and reward, and an acc of 1 as correct"
}
