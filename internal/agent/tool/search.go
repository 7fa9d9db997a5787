package tool

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/method"
)

const documentsColumn = "documents"

var searchEntry = method.Entry[Tool]{
	Name: "search", Summary: "the documents that best match some words, by BM25",
	Settings: []method.Setting{
		method.String("corpus", "", "a file of rows with text, and perhaps title (default: each row's list documents)"),
		method.Int("k", 3, "how many").Min(1), method.Int("length", 1000, "the bytes of each that the model is shown").Min(1),
	},
	New: func(v method.Values) (_ Tool, err error) {
		var shared *index
		if v.String("corpus") != "" {
			if shared, err = readCorpus(v.String("corpus")); err != nil {
				return Tool{}, err
			}
		}
		t := ofText("search", "Finds documents.", "query", func(query string, row *format.Batch) (Result, error) {
			found := cmp.Or(shared, &index{})
			if documents, _ := row.Value(documentsColumn, 0).([]any); shared == nil {
				for _, document := range documents {
					found.add(template.AsText(document))
				}
			}
			return found.results(query, v.Int("k"), v.Int("length")), nil
		})
		if t.Counts, t.Source = format.SearchDepth.Name(), v.String("corpus"); shared == nil {
			t.Needs = documentsColumn
		}
		return t, nil
	},
}

func readCorpus(path string) (*index, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, corpus := format.NewReader(file, path), &index{}
	defer reader.Close()
	for {
		rows, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && corpus.documents == nil:
			return nil, fmt.Errorf("%s has no documents", path)
		case errors.Is(err, io.EOF):
			return corpus, nil
		case err != nil:
			return nil, err
		}
		names := slices.DeleteFunc(rows.Names(), func(name string) bool {
			return !slices.Contains([]string{"title", "text", "contents", "content", "passage"}, strings.ToLower(name))
		})
		if !slices.ContainsFunc(names, func(name string) bool { return !strings.EqualFold(name, "title") }) {
			return nil, fmt.Errorf("%s: no column text, contents, content or passage; the columns are %s", rows.Where(0), strings.Join(rows.Names(), ", "))
		}
		slices.SortStableFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(b), strings.ToLower(a)) }) // the title first
		for i := range rows.Len() {
			var parts []string
			for _, name := range names {
				if text := strings.TrimSpace(template.AsText(rows.Value(name, i))); text != "" {
					parts = append(parts, text)
				}
			}
			corpus.add(strings.Join(parts, ": "))
		}
	}
}

type posting struct{ document, count int32 }

type index struct {
	documents []string
	lengths   []int
	words     int
	postings  map[string][]posting
}

// wordsOf takes each Chinese or Japanese character for a word, as nothing parts theirs.
func wordsOf(text string) []string {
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

func (x *index) add(document string) {
	if x.postings == nil {
		x.postings = map[string][]posting{}
	}
	words, number := wordsOf(document), int32(len(x.documents))
	for _, word := range words {
		if list := x.postings[word]; list == nil {
			x.postings[strings.Clone(word)] = []posting{{number, 1}}
		} else if last := &list[len(list)-1]; last.document == number {
			last.count++
		} else {
			x.postings[strings.Clone(word)] = append(list, posting{number, 1})
		}
	}
	x.documents, x.lengths, x.words = append(x.documents, strings.Clone(document)), append(x.lengths, len(words)), x.words+len(words)
}

// scores is Lucene's BM25, for the documents that have any of the words.
func (x *index) scores(query string) map[int32]float64 {
	const k1, b = 1.2, 0.75
	scores, all := map[int32]float64{}, float64(len(x.documents))
	for _, word := range wordsOf(query) {
		having := float64(len(x.postings[word]))
		rarity := math.Log1p((all - having + 0.5) / (having + 0.5))
		for _, p := range x.postings[word] {
			count := float64(p.count)
			scores[p.document] += rarity * count / (count + k1*(1-b+b*float64(x.lengths[p.document])*all/float64(x.words)))
		}
	}
	return scores
}

func (x *index) results(query string, k, length int) Result {
	scores := x.scores(query)
	best := slices.SortedFunc(maps.Keys(scores), func(a, b int32) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	if len(best) == 0 {
		return Result{"Nothing was found.", true}
	}
	var shown []string
	for _, number := range best[:min(k, len(best))] {
		shown = append(shown, clipped(x.documents[number], length))
	}
	return Result{Text: strings.Join(shown, "\n")}
}
