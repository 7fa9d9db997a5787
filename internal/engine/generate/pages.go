package generate

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A pagePool hands out the pages of the KV cache, or the slots of recurrent states.
//
// A page may be handed out again as soon as it is returned, even if a call that writes to it is still under way.
// Each call takes the cache from the call before it, so the device makes the new owner's writes last.
type pagePool struct {
	size int
	// Pages that were used before are given out first, so that resident memory follows the tokens in use.
	returned  []int32
	nextFresh int32
}

func (p *pagePool) free() int { return p.size - int(p.nextFresh) + len(p.returned) }

// grow adds pages to a sequence until it can hold the given number of tokens. Enough pages must be free.
func (p *pagePool) grow(sequence *nn.Sequence, tokens int) {
	for range missingPages(sequence, tokens) {
		sequence.Pages = append(sequence.Pages, p.take())
	}
}

func (p *pagePool) take() int32 {
	if len(p.returned) == 0 {
		p.nextFresh++
		return p.nextFresh - 1
	}
	page := p.returned[len(p.returned)-1]
	p.returned = p.returned[:len(p.returned)-1]
	return page
}

// release frees all the pages in a list, and empties it.
func (p *pagePool) release(pages *[]int32) {
	p.returned = append(p.returned, *pages...)
	*pages = nil
}

// missingPages is how many more pages a sequence needs to hold the given number of tokens.
func missingPages(sequence *nn.Sequence, tokens int) int {
	return max(0, nn.Pages(tokens)-len(sequence.Pages))
}

// pagesFor returns two sizes of KV cache. With wanted, any atOnce of the rows can reach their limits together,
// so that none is preempted. Needed is enough for the largest row alone.
func pagesFor(rows []*row, atOnce int) (wanted, needed int) {
	var own, shared []int
	counted := map[*sharedPrompt]bool{}
	for _, r := range rows {
		ownPages := nn.Pages(r.limit)
		sharedPages := nn.Pages(len(r.shared.tokens))
		own = append(own, ownPages)
		if !counted[r.shared] {
			counted[r.shared] = true
			shared = append(shared, sharedPages)
		}
		needed = max(needed, ownPages+sharedPages)
	}
	return sumOfLargest(own, atOnce) + sumOfLargest(shared, atOnce), needed
}

func sumOfLargest(sizes []int, n int) int {
	slices.Sort(sizes)
	sum := 0
	for _, size := range sizes[max(0, len(sizes)-n):] {
		sum += size
	}
	return sum
}
