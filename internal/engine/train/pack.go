package train

// This file cuts a list of examples into micro-batches.

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// sharedLength is how many of the prompt's tokens are computed once for all examples that have it.
// The last one counts as each example's own, so that each own token predicts one token of the completion.
func (e *Example) sharedLength() int { return len(e.Prompt) - 1 }

// ownLength is how many tokens the example adds to the shared ones. Nothing follows its last scored token.
func (e *Example) ownLength() int { return e.Scored[len(e.Scored)-1] + 1 }

// DefaultBatchTokens is a size of micro-batch that keeps the device busy, and that fits in its memory.
func DefaultBatchTokens(runtime model.Runtime, config *model.Config) int {
	enough := 16384
	if runtime.Device.IsCPU() {
		enough = 1280
	}
	return min(enough, tokensThatFit(runtime, config, false))
}

// tokensThatFit is how many tokens' saved activations take a quarter of the spare memory, as a multiple of 128.
func tokensThatFit(runtime model.Runtime, config *model.Config, trainsEveryWeight bool) int {
	bytesPerToken := 0
	for _, layer := range config.Layers {
		bytesPerToken += layer.ActivationBytes(runtime.DType)
	}
	tokens := runtime.SpareMemory(config, trainsEveryWeight) / 4 / bytesPerToken
	return max(128, tokens/128*128)
}

// tokenLimits bound the tokens in a micro-batch.
type tokenLimits struct {
	usual int
	most  int // a micro-batch grows up to this only to avoid computing a long prompt many times
}

// limitsFor lets micro-batches grow as far as the memory allows, unless batchTokens was set low to save it.
func limitsFor(m *model.Model, batchTokens int) tokenLimits {
	if batchTokens < DefaultBatchTokens(m.Runtime, m.Config) {
		return tokenLimits{usual: batchTokens, most: batchTokens}
	}
	fit := tokensThatFit(m.Runtime, m.Config, m.Adapter == nil)
	return tokenLimits{usual: batchTokens, most: max(batchTokens, fit)}
}

// packForDevices shrinks the micro-batches so that every device has work until the end.
func packForDevices(examples []*Example, limits tokenLimits, devices int) [][]*Example {
	if devices == 1 {
		return pack(examples, limits)
	}
	var total, longest int
	for _, group := range byPrompt(examples) {
		total += len(group[0].Prompt)
		for _, e := range group {
			total += e.ownLength()
			longest = max(longest, e.ownLength())
		}
	}
	batchesPerDevice := total/(devices*limits.usual) + 1
	limits.usual = min(limits.usual, total/(devices*batchesPerDevice)+longest)
	return pack(examples, limits)
}

// pack puts examples into the first micro-batch with room for them. One that is longer than the limits has its own.
// Examples with the same prompt end up side by side, and in one micro-batch if they fit.
func pack(examples []*Example, limits tokenLimits) [][]*Example {
	var batches [][]*Example
	var sizes []int
	for _, group := range byPrompt(examples) {
		// With this limit, computing the prompt again in each micro-batch is at most an eighth of the work.
		limit := max(limits.usual, min(limits.most, 8*group[0].sharedLength()))
		for len(group) > 0 {
			count, size := takeUpTo(group, limit)
			at := slices.IndexFunc(sizes, func(used int) bool { return used+size <= limits.usual })
			if at < 0 {
				at = len(batches)
				batches = append(batches, nil)
				sizes = append(sizes, 0)
			}
			batches[at] = append(batches[at], group[:count]...)
			sizes[at] += size
			group = group[count:]
		}
	}
	return batches
}

// takeUpTo counts how many of the first examples of one prompt fit in limit tokens, but at least one, and their tokens.
func takeUpTo(group []*Example, limit int) (count, tokens int) {
	tokens = group[0].sharedLength()
	for _, e := range group {
		if count > 0 && tokens+e.ownLength() > limit {
			break
		}
		count++
		tokens += e.ownLength()
	}
	return count, tokens
}

func byPrompt(examples []*Example) [][]*Example {
	return gather.By(examples, func(e *Example) string { return model.Key(e.Prompt) })
}
