package generate

// This file plans a sampler's memory on a GPU, which it may have to share with a trainer.

import (
	"cmp"
	"fmt"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// MaxGPUFraction is the most of a GPU that a sampler takes. CUDA itself needs some of the rest.
const MaxGPUFraction = 0.9

// GPUs describes where a sampler is to run.
type GPUs struct {
	Count    int     // the model is split over so many
	Bytes    int     // the memory of each
	InUse    int     // how much of that is not to be had, mostly because other stages hold it
	Fraction float64 // how much of Bytes the sampler is to take; 0 leaves it to the plan
}

// A MemoryPlan is the most that a sampler holds on each of its GPUs.
type MemoryPlan struct {
	Bytes       int // the weights, the KV cache and the programs' working memory
	CacheTokens int // for [Settings]
	States      int // how many recurrent states of a hybrid model go with them
}

// PlanMemory sizes the KV cache for a model, and returns the memory to reserve for the sampler.
//
// By default the cache holds a full batch. But it takes at most a quarter of the memory that is left beside the
// sampler's and a trainer's weights. The trainer takes another quarter for its activations, and the rest is for the
// working memory of both. If a trainer would not fit anyway, the cache may fill the GPU.
//
// A sampler that starts beside other stages, as an evaluation's does, makes do with a smaller cache.
func (s Settings) PlanMemory(config *model.Config, dtype g.DType, gpus GPUs) (MemoryPlan, error) {
	part, err := config.Split(gpus.Count)
	if err != nil {
		return MemoryPlan{}, err
	}
	rows := cmp.Or(s.MaxRows, gpuMaxRows)
	weights := weightBytes(part, dtype)
	fixed := weights + workingBytes(part, dtype, rows)
	costs := s.cacheCosts(part, nn.Plain{MatmulType: dtype})
	limit := int(cmp.Or(gpus.Fraction, MaxGPUFraction) * float64(gpus.Bytes))
	pages := costs.pagesIn(limit - fixed)
	if pages < nn.Pages(usualPromptTokens) {
		return MemoryPlan{}, fmt.Errorf("the model needs %.1f GB on each GPU besides its KV cache, and may take %.1f GB; "+
			"raise --gpu-memory if you gave it, or --tensor-parallel", float64(fixed)/1e9, float64(limit)/1e9)
	}
	free := gpus.Bytes - gpus.InUse
	freePages := costs.pagesIn(free - fixed)
	if freePages < nn.Pages(usualPromptTokens) {
		return MemoryPlan{}, fmt.Errorf("the model needs %.1f GB on each GPU besides its KV cache, and %.1f GB are free; "+
			"give --device another GPU, or have the stages that nvidia-smi shows take less",
			float64(fixed)/1e9, float64(free)/1e9)
	}

	switch {
	case s.CacheTokens > 0:
		pages = min(pages, nn.Pages(s.CacheTokens))
	case gpus.Fraction == 0:
		fullBatch := rows * nn.Pages(min(s.MaxTokens+usualPromptTokens, config.MaxPositions))
		pages = min(pages, max(fullBatch, nn.Pages(config.MaxPositions)))
		spare := gpus.Bytes - weights - weightBytes(config, dtype)
		if spare >= gpus.Bytes/8 {
			pages = min(pages, max(1, costs.pagesIn(spare/4)))
		}
	}
	// Each size of the cache has its own programs. Halving gives the same size when the free memory differs a little.
	for pages > freePages {
		pages /= 2
	}
	plan := MemoryPlan{Bytes: min(limit, free), CacheTokens: pages * nn.PageSize, States: costs.states(pages)}
	if gpus.Fraction == 0 {
		// A cache that is too small for a single row grows, so there must be room for one with a long prompt.
		oneRow := nn.Pages(min(s.MaxTokens, config.MaxPositions) + 8*usualPromptTokens)
		plan.Bytes = min(plan.Bytes, fixed+costs.bytes(pages)+max(0, oneRow-pages)*costs.pageBytes)
	}
	return plan, nil
}

// weightBytes is the size of a frozen model on a GPU.
func weightBytes(config *model.Config, matrixType g.DType) (bytes int) {
	for _, weight := range config.Weights() {
		bytes += model.StoredShape(weight.Dims, matrixType).Bytes()
	}
	return bytes
}

// workingBytes estimates what a sampler needs besides its model's weights and its KV cache.
func workingBytes(config *model.Config, dtype g.DType, rows int) int {
	const (
		logitCopies      = 6         // top-k and top-p hold several at once
		activationCopies = 4         // a layer computes more than it would save for a backward pass
		slack            = 512 << 20 // for the inputs, and for gaps between buffers
		adapterShare     = 32        // an adapter of rank 64 is about this much smaller than its model
	)
	logits := logitCopies * g.F32.Of(rows, config.VocabSize).Bytes()
	prefill := 0
	for _, layer := range config.Layers {
		prefill = max(prefill, activationCopies*prefillSizes[0]*layer.ActivationBytes(dtype))
	}
	// XLA tunes a matrix product on copies of its operands, of which the output layer is the largest.
	tuning := dtype.Of(config.VocabSize, config.HiddenSize).Bytes()
	return max(logits, prefill) + tuning + weightBytes(config, dtype)/adapterShare + slack
}
