package nn

// This file describes which keys each token attends to. It takes the place of an attention mask.
//
// Keys are stored in pages, as in vLLM's paged attention. The completions of a group can thus all attend to one copy
// of their prompt, both in the KV cache and in a packed training batch.

import (
	"cmp"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// PageSize is the number of tokens whose keys are stored together.
const PageSize = 16

// Pages returns the number of pages that n tokens need.
func Pages(n int) int { return (n + PageSize - 1) / PageSize }

// A Sequence is the page table of some consecutive keys. Its pages may lie anywhere in the KV cache.
type Sequence struct{ Pages []int32 }

// Slot returns the position in the KV cache of the sequence's key i.
func (s *Sequence) Slot(i int) int32 { return s.Pages[i/PageSize]*PageSize + int32(i%PageSize) }

// A Span is the keys of a sequence from From up to, but not including, To.
type Span struct {
	Sequence *Sequence
	From, To int
}

// A Context is what one token attends to.
type Context struct {
	Shared Span // a prompt that other sequences may attend to as well; it may be empty
	Own    Span // the token's own sequence, up to and including the token
}

// Window returns the context's last n keys, for sliding-window attention. If n is 0, it returns the whole context.
func (c Context) Window(n int) Context {
	if n <= 0 {
		return c
	}
	c.Own.From = max(c.Own.From, c.Own.To-n)
	leftForShared := n - (c.Own.To - c.Own.From)
	c.Shared.From = max(c.Shared.From, c.Shared.To-leftForShared)
	return c
}

// A token's row of Layout.Ranges holds the start and the end of its shared span, and then those of its own span.
const (
	sharedSpanOffset = 0
	ownSpanOffset    = 2
	rangesPerToken   = 4
)

// A Layout is the contexts of some tokens, in the form that a device reads.
// The tokens are cut into equal blocks, and each block has a table of the pages that its tokens attend to.
type Layout struct {
	Blocks int
	Pages  []int32 // [Blocks, pages in a table]
	Ranges []int32 // [T, 4]: each token's spans, as positions among the keys of its block's table
}

// A View says which keys the queries attend to, and how they weigh them.
type View struct {
	Pages, Ranges *g.Node // a [Layout], as the inputs of a graph
	Softmax       Softmax
}

// NewLayout lays out contexts for a number of tokens, in blocks of blockSize. The tokens after the last context attend
// to nothing. TableSize gets the number of pages in the longest table, and returns the padded size of all tables.
func NewLayout(contexts []Context, tokens, blockSize int, tableSize func(longest int) int) Layout {
	layout := Layout{Blocks: tokens / blockSize, Ranges: make([]int32, rangesPerToken*tokens)}
	var tables [][]int32
	longest := 1
	for start := 0; start < len(contexts); start += blockSize {
		block := contexts[start:min(start+blockSize, len(contexts))]
		table := pageTable(block, layout.Ranges[rangesPerToken*start:])
		tables = append(tables, table)
		longest = max(longest, len(table))
	}

	size := tableSize(longest)
	layout.Pages = make([]int32, layout.Blocks*size)
	for i, table := range tables {
		copy(layout.Pages[i*size:], table)
	}
	return layout
}

// pageTable returns the pages that contexts attend to, each once. It writes the contexts' spans to ranges.
func pageTable(contexts []Context, ranges []int32) []int32 {
	var table []int32
	// The table ends with consecutive pages of sequence, up to but not including its page endPage.
	var sequence *Sequence
	var endPage int
	for _, span := range sortedSpans(contexts) {
		firstPage := span.From / PageSize
		if span.Sequence != sequence || firstPage > endPage {
			sequence = span.Sequence
			endPage = firstPage
		}
		if Pages(span.To) > endPage {
			table = append(table, sequence.Pages[endPage:Pages(span.To)]...)
			endPage = Pages(span.To)
		}
		// This turns a position in the sequence into a position in the table.
		shift := (len(table) - endPage) * PageSize
		ranges[span.rangeOffset] = int32(span.From + shift)
		ranges[span.rangeOffset+1] = int32(span.To + shift)
	}
	return table
}

// A placedSpan is a span of one of a block's tokens.
type placedSpan struct {
	Span
	sequenceOrder int // counts sequences in the order in which they first appear in the block
	rangeOffset   int // where the span goes in the block's ranges
}

// sortedSpans returns the non-empty spans, ordered by sequence and start so that overlapping spans are adjacent.
func sortedSpans(contexts []Context) []placedSpan {
	var spans []placedSpan
	order := map[*Sequence]int{}
	add := func(span Span, rangeOffset int) {
		if span.From >= span.To {
			return
		}
		if _, seen := order[span.Sequence]; !seen {
			order[span.Sequence] = len(order)
		}
		spans = append(spans, placedSpan{Span: span, sequenceOrder: order[span.Sequence], rangeOffset: rangeOffset})
	}
	for i, context := range contexts {
		add(context.Shared, rangesPerToken*i+sharedSpanOffset)
		add(context.Own, rangesPerToken*i+ownSpanOffset)
	}
	slices.SortFunc(spans, func(a, b placedSpan) int { return cmp.Or(a.sequenceOrder-b.sequenceOrder, a.From-b.From) })
	return spans
}
