package nn

import (
	"cmp"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// PageSize is the number of tokens whose keys are stored together.
const PageSize = 16

// Pages is the number of pages that hold n tokens.
func Pages(n int) int { return (n + PageSize - 1) / PageSize }

// Sequence is a row of keys, kept in pages that may lie anywhere.
type Sequence struct{ Pages []int32 }

// Slot is where the sequence's i-th key is, counting through all pages.
func (s *Sequence) Slot(i int) int32 { return s.Pages[i/PageSize]*PageSize + int32(i%PageSize) }

// Span is keys From to To-1 of a sequence.
type Span struct {
	Sequence *Sequence
	From, To int
}

// Context is what one token attends to: a prompt that it may share, then its own text up to itself.
type Context struct{ Shared, Own Span }

// Last is the context's last n keys. A window of 0 is all of them.
func (c Context) Last(n int) Context {
	if n > 0 {
		c.Own.From = max(c.Own.From, c.Own.To-n)
		c.Shared.From = max(c.Shared.From, c.Shared.To-(n-(c.Own.To-c.Own.From)))
	}
	return c
}

// Layout tells a device the contexts of some tokens. The tokens are cut into equal blocks, and each
// block has a list of the pages that it reads.
type Layout struct {
	Blocks int
	Pages  []int32 // [Blocks, P]
	Ranges []int32 // [T, 4]: from and to of both spans, counting keys through the block's list
}

// View is a Layout in a graph.
type View struct{ Pages, Ranges *g.Node }

// NewLayout lays out contexts for tokens in blocks of the given size. Width gives P for the
// longest list. Tokens beyond the contexts attend to nothing.
func NewLayout(contexts []Context, tokens, block int, width func(longest int) int) Layout {
	l := Layout{Blocks: tokens / block, Ranges: make([]int32, 4*tokens)}
	var lists [][]int32
	longest := 1
	for start := 0; start < len(contexts); start += block {
		list := listPages(contexts[start:min(start+block, len(contexts))], l.Ranges[4*start:])
		lists, longest = append(lists, list), max(longest, len(list))
	}
	p := width(longest)
	l.Pages = make([]int32, l.Blocks*p)
	for i, list := range lists {
		copy(l.Pages[i*p:], list)
	}
	return l
}

// listPages returns the pages that contexts read, each once, and fills in their ranges.
func listPages(contexts []Context, ranges []int32) []int32 {
	type item struct {
		Span
		order, at int
	}
	var items []item
	order := map[*Sequence]int{}
	for i, c := range contexts {
		for j, span := range []Span{c.Shared, c.Own} {
			if span.From < span.To {
				if _, seen := order[span.Sequence]; !seen {
					order[span.Sequence] = len(order)
				}
				items = append(items, item{span, order[span.Sequence], 4*i + 2*j})
			}
		}
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Or(a.order-b.order, a.From-b.From) })

	var list []int32
	var sequence *Sequence
	var end int // the list ends with the sequence's page end-1
	for _, it := range items {
		if first := it.From / PageSize; it.Sequence != sequence || first > end {
			sequence, end = it.Sequence, first
		}
		if last := Pages(it.To); last > end {
			list, end = append(list, sequence.Pages[end:last]...), last
		}
		shift := (len(list) - end) * PageSize
		ranges[it.at], ranges[it.at+1] = int32(it.From+shift), int32(it.To+shift)
	}
	return list
}
