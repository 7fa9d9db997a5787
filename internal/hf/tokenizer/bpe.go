package tokenizer

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// bpe is the model proper: it cuts one word into tokens.
type bpe struct {
	vocab        map[string]int32
	merges       map[pair]merge
	byteIDs      []int32 // the ids of <0x00> to <0xFF>, -1 where absent; nil without byte fallback
	unknown      int32   // -1 drops unknown characters
	fuseUnknown  bool
	ignoreMerges bool // a word that is a token is taken whole
}

type pair uint64

func pairOf(left, right int32) pair { return pair(uint32(left))<<32 | pair(uint32(right)) }

type merge struct{ rank, id int32 }

func newBPE(spec *modelSpec) (*bpe, error) {
	switch {
	case spec.Type != "BPE" && (spec.Type != "" || spec.Merges == nil): // old files leave the type out
		return nil, unsupported("model", spec.Type)
	case spec.Dropout != 0:
		return nil, unsupported("BPE setting", "dropout")
	case spec.ContinuingSubwordPrefix != "":
		return nil, unsupported("BPE setting", "continuing_subword_prefix")
	case spec.EndOfWordSuffix != "":
		return nil, unsupported("BPE setting", "end_of_word_suffix")
	}
	vocab, err := parseVocab(spec.Vocab)
	if err != nil {
		return nil, err
	}
	b := &bpe{
		vocab:        vocab,
		merges:       make(map[pair]merge, len(vocab)),
		unknown:      -1,
		fuseUnknown:  spec.FuseUnk,
		ignoreMerges: spec.IgnoreMerges,
	}
	if spec.UnkToken != "" {
		if b.unknown = b.id(spec.UnkToken); b.unknown < 0 {
			return nil, fmt.Errorf("the unk_token %q is not in the vocabulary", spec.UnkToken)
		}
	}
	if spec.ByteFallback {
		for c := range 256 {
			b.byteIDs = append(b.byteIDs, b.id(fmt.Sprintf("<0x%02X>", c)))
		}
	}
	rank := int32(0)
	return b, parseMerges(spec.Merges, func(left, right string) error {
		leftID, rightID, joined := b.id(left), b.id(right), b.id(left+right)
		if min(leftID, rightID, joined) < 0 {
			return fmt.Errorf("the merge of %q and %q names a token that is not in the vocabulary", left, right)
		}
		b.merges[pairOf(leftID, rightID)] = merge{rank, joined}
		rank++
		return nil
	})
}

func (b *bpe) id(token string) int32 {
	if id, ok := b.vocab[token]; ok {
		return id
	}
	return -1
}

func (b *bpe) appendIDs(ids []int32, word string, m *merger) []int32 {
	if b.ignoreMerges {
		if id := b.id(word); id >= 0 {
			return append(ids, id)
		}
	}
	start := len(ids)
	ids = b.appendCharacters(ids, word)
	return ids[:start+m.mergeAll(ids[start:], b.merges)]
}

func (b *bpe) appendCharacters(ids []int32, word string) []int32 {
	pending := false // an unknown token is held back, so that it can fuse with the next
	flush := func() {
		if pending {
			ids, pending = append(ids, b.unknown), false
		}
	}
	for len(word) > 0 {
		_, size := utf8.DecodeRuneInString(word)
		char := word[:size]
		word = word[size:]
		switch id := b.id(char); {
		case id >= 0:
			flush()
			ids = append(ids, id)
		case b.hasBytes(char):
			for i := range size {
				ids = append(ids, b.byteIDs[char[i]])
			}
		case b.unknown >= 0:
			if !b.fuseUnknown {
				flush()
			}
			pending = true
		}
	}
	flush()
	return ids
}

func (b *bpe) hasBytes(char string) bool {
	return b.byteIDs != nil && !slices.ContainsFunc([]byte(char), func(c byte) bool { return b.byteIDs[c] < 0 })
}

// merger is the scratch space of one Encode: a linked list over the word and a
// heap of possible merges, so that a word of n characters takes n log n time.
type merger struct {
	prev, next []int32
	heap       []uint64 // rank<<32 | position: the best and leftmost merge is least
}

// mergeAll merges ids in place and returns how many are left.
func (m *merger) mergeAll(ids []int32, merges map[pair]merge) int {
	const absorbed = -1
	n := int32(len(ids))
	m.prev, m.next = m.prev[:0], m.next[:0]
	for i := range n {
		m.prev, m.next = append(m.prev, i-1), append(m.next, i+1)
	}
	mergeAt := func(i int32) (merge, bool) {
		if i < 0 || m.next[i] == n {
			return merge{}, false
		}
		found, ok := merges[pairOf(ids[i], ids[m.next[i]])]
		return found, ok
	}
	offer := func(i int32) {
		if found, ok := mergeAt(i); ok {
			m.push(uint64(found.rank)<<32 | uint64(i))
		}
	}
	for i := range n {
		offer(i)
	}
	for len(m.heap) > 0 {
		best := m.pop()
		i := int32(uint32(best))
		found, ok := mergeAt(i)
		if !ok || found.rank != int32(best>>32) {
			continue // one of the two has merged since
		}
		right := m.next[i]
		ids[i], ids[right] = found.id, absorbed
		if m.next[i] = m.next[right]; m.next[i] < n {
			m.prev[m.next[i]] = i
		}
		offer(m.prev[i])
		offer(i)
	}
	return len(slices.DeleteFunc(ids, func(id int32) bool { return id == absorbed }))
}

// push and pop do what container/heap does, without an allocation for each entry.
func (m *merger) push(entry uint64) {
	h := m.heap
	h = append(h, entry)
	for i := len(h) - 1; i > 0 && h[i] < h[(i-1)/2]; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	m.heap = h
}

func (m *merger) pop() uint64 {
	h, last := m.heap, len(m.heap)-1
	least := h[0]
	h[0], m.heap = h[last], h[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return least
}
