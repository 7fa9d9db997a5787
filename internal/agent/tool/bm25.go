package tool

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// An index is an inverted index of documents, which are numbered in the order in which they were added.
// Once all documents have been added, the index is safe for concurrent use.
type index struct {
	documents  []string
	lengths    []int // the number of words in each document
	totalWords int
	postings   map[string][]posting // each word's postings, in the order of the documents
}

// A posting says how often a word occurs in a document.
type posting struct {
	document int32
	count    int32
}

func newIndex() *index { return &index{postings: map[string][]posting{}} }

// add copies the strings that it keeps, so that the index does not hold on to the batch that they are part of.
func (idx *index) add(document string) {
	number := int32(len(idx.documents))
	words := splitWords(document)
	for _, word := range words {
		postings := idx.postings[word]
		last := len(postings) - 1
		if last >= 0 && postings[last].document == number {
			postings[last].count++
			continue
		}
		idx.postings[strings.Clone(word)] = append(postings, posting{document: number, count: 1})
	}
	idx.documents = append(idx.documents, strings.Clone(document))
	idx.lengths = append(idx.lengths, len(words))
	idx.totalWords += len(words)
}

// scores returns BM25 as Lucene computes it, for the documents that have a word of the query:
//
//	score = Σ idf · count / (count + k1 · (1 − b + b · length/meanLength))
//	idf   = ln(1 + (documents − matches + 0.5) / (matches + 0.5))
func (idx *index) scores(query string) map[int32]float64 {
	const (
		k1 = 1.2
		b  = 0.75
	)
	scores := map[int32]float64{}
	documents := float64(len(idx.documents))
	for _, word := range splitWords(query) {
		matches := float64(len(idx.postings[word]))
		idf := math.Log1p((documents - matches + 0.5) / (matches + 0.5))
		for _, p := range idx.postings[word] {
			count := float64(p.count)
			length := float64(idx.lengths[p.document])
			scores[p.document] += idf * count / (count + k1*(1-b+b*length*documents/float64(idx.totalWords)))
		}
	}
	return scores
}

// best returns up to k documents, the best first. Of two documents with the same score, the earlier one comes first.
func (idx *index) best(query string, k int) []string {
	scores := idx.scores(query)
	ranked := slices.SortedFunc(maps.Keys(scores), func(a, b int32) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b))
	})
	var documents []string
	for _, number := range ranked[:min(k, len(ranked))] {
		documents = append(documents, idx.documents[number])
	}
	return documents
}

// splitWords normalizes text and splits it at every character that is not a letter or a digit.
// Chinese and Japanese have no spaces, so each of their characters counts as a word.
func splitWords(text string) []string {
	var spaced strings.Builder
	for _, r := range strings.ToLower(norm.NFKC.String(text)) {
		switch {
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
			spaced.WriteString(" " + string(r) + " ")
		case unicode.In(r, unicode.L, unicode.N, unicode.M):
			spaced.WriteRune(r)
		default:
			spaced.WriteByte(' ')
		}
	}
	return strings.Fields(spaced.String())
}
