package tokenizer

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// A bpe is a byte-pair encoding model. It turns one word into tokens.
type bpe struct {
	vocab        map[string]int32
	merges       map[pair]merge
	byteIDs      []int32 // the ids of <0x00> to <0xFF>, each of which may be noToken; nil without byte fallback
	unknown      int32   // the id for a character that has no token; with noToken, such characters are dropped
	fuseUnknown  bool    // a run of such characters gets one token
	ignoreMerges bool    // a word that is in the vocabulary is taken whole
}

// A pair is the ids of two neighbouring tokens, packed for a fast map.
type pair uint64

func pairOf(left, right int32) pair { return pair(uint32(left))<<32 | pair(uint32(right)) }

// A merge joins a pair into the token id. Merges of lower rank are applied first.
type merge struct{ rank, id int32 }

func newBPE(spec *modelSpec) (*bpe, error) {
	switch {
	case spec.Type != "BPE" && (spec.Type != "" || spec.Merges == nil): // Old files leave the type out.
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
		unknown:      noToken,
		fuseUnknown:  spec.FuseUnk,
		ignoreMerges: spec.IgnoreMerges,
	}
	if spec.UnkToken != "" {
		b.unknown = b.id(spec.UnkToken)
		if b.unknown == noToken {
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
		leftID := b.id(left)
		rightID := b.id(right)
		joined := b.id(left + right)
		if min(leftID, rightID, joined) < 0 {
			return fmt.Errorf("the merge of %q and %q names a token that is not in the vocabulary", left, right)
		}
		b.merges[pairOf(leftID, rightID)] = merge{rank: rank, id: joined}
		rank++
		return nil
	})
}

// id returns a token's id, or noToken.
func (b *bpe) id(token string) int32 {
	if id, ok := b.vocab[token]; ok {
		return id
	}
	return noToken
}

// appendIDs appends the tokens of one word.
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

// appendCharacters appends a token for each character of word, as the start for merging.
func (b *bpe) appendCharacters(ids []int32, word string) []int32 {
	pending := false // An unknown token is held back, so that it can fuse with the next.
	flush := func() {
		if pending {
			ids = append(ids, b.unknown)
			pending = false
		}
	}
	for len(word) > 0 {
		_, size := utf8.DecodeRuneInString(word)
		char := word[:size]
		word = word[size:]
		id := b.id(char)
		switch {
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

// hasBytes reports whether byte fallback can spell a character.
func (b *bpe) hasBytes(char string) bool {
	lacksToken := func(c byte) bool { return b.byteIDs[c] == noToken }
	return b.byteIDs != nil && !slices.ContainsFunc([]byte(char), lacksToken)
}
