package train

// This file cuts a list of examples into micro-batches.

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// sharedLength is how many of the prompt's tokens are computed once for all examples with that prompt.
// The prompt's last token counts among each example's own tokens, so own token i predicts token i of the completion.
func (e *Example) sharedLength() int { return len(e.Prompt) - 1 }

// ownLength is how many tokens the example adds to the shared prompt. Tokens after the last scored token are dropped.
func (e *Example) ownLength() int { return e.Scored[len(e.Scored)-1] + 1 }

// packForDevices shrinks the micro-batches so that every device has work until the end.
func packForDevices(examples []*Example, limits tokenLimits, devices int) [][]*Example {
	if devices == 1 {
		return pack(examples, limits)
	}
	var total, longest int
	for _, group := range byPrompt(examples) {
		total += len(group[0].Prompt)
		for _, e := range group {
			own := max(limits.shortestRow, e.ownLength())
			total += own
			longest = max(longest, own)
		}
	}
	batchesPerDevice := total/(devices*limits.usual) + 1
	limits.usual = min(limits.usual, total/(devices*batchesPerDevice)+longest)
	return pack(examples, limits)
}

// pack puts examples into the first micro-batch with room for them. An example that exceeds the limits is put alone.
// Examples with the same prompt end up side by side, and in one micro-batch if they fit.
func pack(examples []*Example, limits tokenLimits) [][]*Example {
	var batches [][]*Example
	var sizes []int
	for _, group := range byPrompt(examples) {
		// With this limit, computing the prompt again in each micro-batch is at most an eighth of the work.
		limit := max(limits.usual, min(limits.most, 8*group[0].sharedLength()))
		for len(group) > 0 {
			count, size := takeUpTo(group, limit, limits.shortestRow)
			index := slices.IndexFunc(sizes, func(used int) bool { return used+size <= limits.usual })
			if index < 0 {
				index = len(batches)
				batches = append(batches, nil)
				sizes = append(sizes, 0)
			}
			batches[index] = append(batches[index], group[:count]...)
			sizes[index] += size
			group = group[count:]
		}
	}
	return batches
}

// takeUpTo returns how many examples from the start of a group fit in limit tokens, and how many tokens they take.
// It always takes at least one example. The prompt and each completion count as at least shortest tokens.
func takeUpTo(group []*Example, limit, shortest int) (count, tokens int) {
	tokens = max(shortest, group[0].sharedLength())
	for _, e := range group {
		own := max(shortest, e.ownLength())
		if count > 0 && tokens+own > limit {
			break
		}
		count++
		tokens += own
	}
	return count, tokens
}

// tokensIn is how many tokens a micro-batch has before padding.
func tokensIn(microBatch []*Example) int {
	tokens := 0
	for _, group := range byPrompt(microBatch) {
		tokens += group[0].sharedLength()
		for _, e := range group {
			tokens += e.ownLength()
		}
	}
	return tokens
}

func byPrompt(examples []*Example) [][]*Example {
	return gather.By(examples, func(e *Example) string { return model.Key(e.Prompt) })
}
