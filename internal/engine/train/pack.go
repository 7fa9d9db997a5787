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

// DefaultBatchTokens is a size of micro-batch that keeps the device busy, and that fits in its memory.
func DefaultBatchTokens(runtime model.Runtime, config *model.Config) int {
	enough := 16384
	if runtime.Device.IsCPU() {
		enough = 1280
	}
	const trainsEveryWeight = false
	return min(enough, tokensThatFit(runtime, config, trainsEveryWeight))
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
	usual int // the limit unless a prompt is long
	most  int // a micro-batch grows up to this limit only to avoid computing a long prompt many times
}

// limitsFor lets micro-batches grow as far as the memory allows.
// But a batchTokens below the default is a hard limit, since the user has lowered it to save memory.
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

// pack puts examples into the first micro-batch with room for them. An example that exceeds the limits is put alone.
// Examples with the same prompt end up side by side, and in one micro-batch if they fit.
func pack(examples []*Example, limits tokenLimits) [][]*Example {
	var batches [][]*Example
	var sizes []int
	for _, group := range byPrompt(examples) {
		// With this limit, computing the prompt again in each micro-batch is at most an eighth of the work.
		limit := max(limits.usual, min(limits.most, 8*group[0].sharedLength()))
		for len(group) > 0 {
			count, size := takeUpTo(group, limit)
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
// It always takes at least one example.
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
