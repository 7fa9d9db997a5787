package nn

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const (
	testTokens       = 16
	testSequences    = 3
	pagesPerSequence = 6
	totalPages       = testSequences * pagesPerSequence
)

// slotsOf returns the slots of the KV cache that a context attends to, in order.
func slotsOf(c Context) []int32 {
	var slots []int32
	for _, span := range []Span{c.Shared, c.Own} {
		for i := span.From; i < span.To; i++ {
			slots = append(slots, span.Sequence.Slot(i))
		}
	}
	return slots
}

// drawSequences returns sequences whose pages are shuffled through the cache.
func drawSequences(t *rapid.T) []*Sequence {
	pages := make([]int32, totalPages)
	for i := range pages {
		pages[i] = int32(i)
	}
	var sequences []*Sequence
	for own := range slices.Chunk(rapid.Permutation(pages).Draw(t, "pages"), pagesPerSequence) {
		sequences = append(sequences, &Sequence{Pages: own})
	}
	return sequences
}

func drawSpan(t *rapid.T, sequences []*Sequence, minLength int) Span {
	const keys = pagesPerSequence * PageSize
	from := rapid.IntRange(0, keys-1).Draw(t, "from")
	return Span{
		Sequence: sequences[rapid.IntRange(0, testSequences-1).Draw(t, "sequence")],
		From:     from,
		To:       rapid.IntRange(from+minLength, keys).Draw(t, "to"),
	}
}

// contextIn reads a token's context back from a layout, as a device would.
func contextIn(layout Layout, token, blockSize int) Context {
	tableSize := len(layout.Pages) / layout.Blocks
	table := &Sequence{Pages: layout.Pages[token/blockSize*tableSize:]}
	spanAt := func(offset int) Span {
		ends := layout.Ranges[rangesPerToken*token+offset:]
		return Span{Sequence: table, From: int(ends[0]), To: int(ends[1])}
	}
	return Context{Shared: spanAt(sharedSpanOffset), Own: spanAt(ownSpanOffset)}
}

func TestLayoutNamesExactlyTheKeysInEachTokensWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sequences := drawSequences(t)
		blockSize := rapid.SampledFrom([]int{1, 4, 16}).Draw(t, "block size")
		window := rapid.IntRange(0, 100).Draw(t, "window")

		contexts := make([]Context, rapid.IntRange(0, testTokens).Draw(t, "contexts"))
		want := make([][]int32, testTokens)
		for i := range contexts {
			whole := Context{Shared: drawSpan(t, sequences, 0), Own: drawSpan(t, sequences, 1)}
			contexts[i] = whole.Window(window)
			want[i] = slotsOf(whole)
			if window > 0 {
				want[i] = want[i][max(0, len(want[i])-window):]
			}
		}

		layout := NewLayout(contexts, testTokens, blockSize, func(longest int) int {
			if longest > totalPages {
				t.Fatalf("a table has %d pages, so it repeats some", longest)
			}
			return longest
		})
		for token := range want {
			got := slotsOf(contextIn(layout, token, blockSize))
			if !slices.Equal(got, want[token]) {
				t.Fatalf("token %d attends to %v, want %v", token, got, want[token])
			}
		}
	})
}
