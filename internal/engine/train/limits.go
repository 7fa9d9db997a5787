package train

// This file chooses the sizes of micro-batches, from the memory that the weights leave.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// DefaultBatchTokens is a size of micro-batch that keeps the device busy, and that fits in its memory.
func DefaultBatchTokens(runtime model.Runtime, config *model.Config) int {
	const trainsEveryWeight = false
	return min(enoughTokens(runtime), tokensThatFit(runtime, config, trainsEveryWeight))
}

// ShardedBatchTokens is [DefaultBatchTokens] for a sharded model.
//
// All the weights cross the network for each micro-batch. So where few tokens' activations fit, it is cheaper to take
// many tokens, keep only each layer's input, and compute the layer again going backward.
func ShardedBatchTokens(runtime model.Runtime, config *model.Config, trainsEveryWeight bool) int {
	enough := enoughTokens(runtime)
	memory := shardedActivationMemory(runtime, config, trainsEveryWeight)
	saved := wholeTokens(runtime, memory, savedBytes(runtime, config))
	if saved >= enough/4 {
		return min(enough, saved)
	}
	return min(enough, wholeTokens(runtime, memory, recomputedBytes(runtime, config)))
}

// BatchTokensWithCritic is the largest micro-batch that fits while a policy and a critic are trained on one runtime.
// The two take turns, so only one has activations at a time.
func BatchTokensWithCritic(runtime model.Runtime, policy, critic *model.Config, trainsEveryWeight, sharded bool) int {
	trained := runtime.DType.Size()
	if trainsEveryWeight {
		trained = 4 * g.F32.Size() // the weight, its gradient and two moments
	}
	weights := policy.CountWeights() + critic.CountWeights()
	used := trained * weights
	if sharded {
		used /= runtime.Device.Mesh().Size()
	}
	memory := runtime.Device.Memory()
	left := memory - used
	copies := runtime.DType.Size() * weights // those of sample and score
	if left-copies >= memory/4 || !sharded {
		left -= copies
	}
	bytesPerToken := max(savedBytes(runtime, policy), savedBytes(runtime, critic))
	return wholeTokens(runtime, max(memory/16, left)/3, bytesPerToken)
}

// enoughTokens is the size beyond which a micro-batch is no faster.
func enoughTokens(runtime model.Runtime) int {
	if runtime.Device.IsCPU() {
		return 1280
	}
	return 16384
}

// tokensThatFit is how many tokens' saved activations take a quarter of the spare memory.
// On a GPU it is a third, but there that includes the padding, which can add a third.
func tokensThatFit(runtime model.Runtime, config *model.Config, trainsEveryWeight bool) int {
	parts := 3
	if runtime.Device.IsCPU() {
		parts = 4
	}
	return wholeTokens(runtime, runtime.SpareMemory(config, trainsEveryWeight)/parts, savedBytes(runtime, config))
}

// wholeTokens is how many tokens fit in memory, as a multiple of 128. On a GPU it is a size that needs no padding.
func wholeTokens(runtime model.Runtime, memory, bytesPerToken int) int {
	const step = 128
	tokens := max(step, memory/bytesPerToken/step*step)
	for !runtime.Device.IsCPU() && tokens > step && runtime.Ops.Pad(tokens) != tokens {
		tokens -= step
	}
	return tokens
}

// savedBytes is the memory of one token's activations in all layers.
func savedBytes(runtime model.Runtime, config *model.Config) int {
	bytes := 0
	for _, layer := range config.Layers {
		bytes += layer.ActivationBytes(runtime.DType)
	}
	return bytes
}

// recomputedBytes is the memory of one token's input to each layer, and of its activations in one layer.
// That layer's gradients and temporary values take several times as much as it would save.
func recomputedBytes(runtime model.Runtime, config *model.Config) int {
	const temporaries = 4
	layers := len(config.Layers)
	return layers*config.StreamSize()*g.F32.Size() + temporaries*savedBytes(runtime, config)/layers
}

// shardedActivationMemory is a part of what a replica has left beside its shards.
// The rest is for the layer that is gathered, its gradient, and the programs' temporary values.
func shardedActivationMemory(runtime model.Runtime, config *model.Config, trainsEveryWeight bool) int {
	frozen := runtime.DType.Size() * config.CountWeights()
	sharded := frozen // the model under an adapter, or the reference of a KL term
	if trainsEveryWeight {
		sharded += 4 * g.F32.Size() * config.CountWeights() // the weight, its gradient and two moments
	}
	memory := runtime.Device.Memory()
	left := memory - sharded/runtime.Device.Mesh().Size()
	if left-frozen >= memory/4 { // a sampler fits too, so it may be there, with its own copy and its KV cache
		return (left - frozen) / 3
	}
	return max(memory/16, left) / 2
}

// ShouldShardFrozen reports whether a frozen model would take more than half of each of several devices.
func ShouldShardFrozen(runtime model.Runtime, config *model.Config) bool {
	return runtime.Device.Mesh().Size() > 1 && runtime.DType.Size()*config.CountWeights() > runtime.Device.Memory()/2
}

// tokenLimits bound the tokens in a micro-batch.
type tokenLimits struct {
	usual int // the limit unless a prompt is long
	most  int // a micro-batch grows up to this limit only to avoid computing a long prompt many times
	saved int // a larger micro-batch keeps only each layer's input, and recomputes the rest going backward
	// shortestRow is how many tokens a shorter row counts as, where it takes the memory of a whole chunk.
	shortestRow int
}

// limitsFor lets micro-batches grow as far as the memory allows.
// But a batchTokens below the default is a hard limit, since the user has lowered it to save memory.
func limitsFor(m *model.Model, batchTokens int) tokenLimits {
	shortestRow := 0
	if m.PadsRuns() {
		shortestRow = nn.ChunkSize
	}
	if m.IsSharded() {
		memory := shardedActivationMemory(m.Runtime, m.Config, m.Adapter == nil)
		saved := min(batchTokens, wholeTokens(m.Runtime, memory, savedBytes(m.Runtime, m.Config)))
		return tokenLimits{usual: batchTokens, most: batchTokens, saved: saved, shortestRow: shortestRow}
	}
	most := batchTokens
	if batchTokens >= DefaultBatchTokens(m.Runtime, m.Config) {
		most = max(batchTokens, tokensThatFit(m.Runtime, m.Config, m.Adapter == nil))
	}
	return tokenLimits{usual: batchTokens, most: most, saved: most, shortestRow: shortestRow}
}

// gpuSizes are the only sizes of small micro-batches on a GPU. Each size has its own programs, which take far longer
// to compile than the padding takes to run.
var gpuSizes = []int{1024, 4096, 8192}

// paddedSize returns the size that a micro-batch of some tokens is compiled for. Usual is tokenLimits.usual.
func paddedSize(runtime model.Runtime, tokens, usual int) int {
	if !runtime.Device.IsCPU() {
		tokens = roundUp(tokens, gpuSizes, usual)
	}
	return runtime.Ops.Pad(max(tokens, nn.PageSize))
}

// roundUp returns the first of sizes that holds tokens, but adds no padding beyond limit.
func roundUp(tokens int, sizes []int, limit int) int {
	for _, size := range sizes {
		if tokens <= size {
			return max(tokens, min(size, limit))
		}
	}
	return tokens
}
