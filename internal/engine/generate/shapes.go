package generate

// This file chooses the sizes that are compiled into programs. On a CPU a program compiles quickly and padding is
// dear, so there are many sizes. On a GPU it is the other way round, and [Settings.FewShapes] is set.

import (
	"math/bits"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

const (
	// prefillChunk is how many tokens one pass takes without FewShapes: enough to keep a CPU busy.
	prefillChunk = 512
	// usualPromptTokens is the room for each row's prompt in the first KV cache with FewShapes.
	usualPromptTokens = 1024
)

// The sizes with FewShapes. Up to about 200 rows, a matrix product takes as long as its weights take to read.
var (
	batchSizes   = []int{16, 32, 64, 128, 192, 256}
	prefillSizes = []int{2048, 512, 128}
)

// batchSize returns the size of the decoding batch for a number of rows.
func (s *Sampler) batchSize(rows int) int {
	if !s.FewShapes {
		return s.Model.Ops.Pad(rows)
	}
	for _, size := range batchSizes {
		if rows <= size {
			return size
		}
	}
	return roundUp(rows, 128)
}

// nextPrefill returns how many of some tokens the next pass takes, and its size with padding.
func (s *Sampler) nextPrefill(tokens int) (taken, size int) {
	if !s.FewShapes {
		taken = min(tokens, prefillChunk)
		return taken, s.Model.Ops.Pad(taken)
	}
	for _, size = range prefillSizes {
		if tokens > size/2 {
			break
		}
	}
	return min(tokens, size), size
}

// nextPass is nextPrefill for the tokens themselves. Where the model pads each prompt and each row to whole chunks,
// that padding counts, so that the number of chunks needs no programs of its own.
func (s *Sampler) nextPass(tokens []uncachedToken) (taken, size int) {
	if !s.FewShapes || !s.Model.PadsRuns() {
		return s.nextPrefill(len(tokens))
	}
	var places []int
	place := 0
	for i, token := range tokens[:min(len(tokens), prefillSizes[0])] {
		if i > 0 && token.context.Own.Sequence != tokens[i-1].context.Own.Sequence {
			place = roundUp(place, nn.ChunkSize)
		}
		places = append(places, place)
		place++
	}
	_, size = s.nextPrefill(place)
	taken, _ = slices.BinarySearch(places, size)
	return taken, size
}

// paddedPages returns the size of KV cache to allocate for at least the given number of pages.
//
// With FewShapes it depends on the settings and not on the prompts, so that a run has one size and a restart finds its
// programs compiled. The first size holds a full batch with usual prompts, and the next is all that CacheTokens allows.
func (s *Sampler) paddedPages(pages int) int {
	allowed := nn.Pages(s.CacheTokens)
	if !s.FewShapes {
		powerOfTwo := 1 << bits.Len(uint(pages-1))
		return max(pages, min(powerOfTwo, allowed))
	}
	usual := s.MaxRows * nn.Pages(min(s.MaxTokens+usualPromptTokens, s.Model.MaxPositions))
	switch {
	case pages > allowed: // a single row needs more
		return roundUp(pages, nn.Pages(usualPromptTokens))
	case pages > usual:
		return allowed
	default:
		return min(usual, allowed)
	}
}

// paddedStates is paddedPages for the slots of recurrent states. With FewShapes there is only one size.
func (s *Sampler) paddedStates(states int) int {
	if s.FewShapes {
		return s.allowedStates()
	}
	powerOfTwo := 1 << bits.Len(uint(max(1, states)-1))
	return min(powerOfTwo, s.allowedStates())
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
