package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// search finds documents by BM25, in a corpus file or else in each row's own list.
//
// A search that finds nothing counts as failed. So the count of successful calls is the search depth of
// CuSearch, which the estimator cusearch reads from the column search_depth.
type search struct {
	corpusFile string
	k          int
	shownBytes int

	corpus *index // the index of corpusFile; nil if each row has its own documents
}

var searchMethod = method.Entry[Tool]{
	Name:    "search",
	Summary: "returns the documents that best match a query, by BM25",
	New:     func() Tool { return &search{} },
}

var searchSignature = signature{name: "search", description: "Finds documents.", parameter: "query"}

// documentsColumn holds a row's own documents.
const documentsColumn = "documents"

func (s *search) Settings() []method.Setting {
	return []method.Setting{
		method.String(&s.corpusFile, "corpus", "",
			"a file with a column text, and optionally title (default: the list in each row's column documents)"),
		method.Int(&s.k, "k", 3, "how many documents a search returns").Min(1),
		method.Int(&s.shownBytes, "length", 1000, "how many bytes of each document the model is shown").Min(1),
	}
}

func (s *search) Init() (err error) {
	if s.corpusFile != "" {
		s.corpus, err = readCorpus(s.corpusFile)
	}
	return err
}

func (s *search) Info() Info {
	info := searchSignature.info()
	info.CountColumn = format.SearchDepth.Name()
	info.Source = s.corpusFile
	if s.corpusFile == "" {
		info.ListColumn = documentsColumn
	}
	return info
}

func (s *search) Call(arguments json.RawMessage, row *format.Batch) (Result, error) {
	query, ok := searchSignature.argument(arguments)
	if !ok {
		return searchSignature.usage(), nil
	}
	found := s.indexFor(row).best(query, s.k)
	if len(found) == 0 {
		return Result{Text: "Nothing was found.", Failed: true}, nil
	}
	for i, document := range found {
		found[i] = truncate(document, s.shownBytes)
	}
	return Result{Text: strings.Join(found, "\n")}, nil
}

func (s *search) indexFor(row *format.Batch) *index {
	if s.corpusFile != "" {
		return s.corpus
	}
	own := newIndex()
	documents, _ := row.Value(documentsColumn, 0).([]any)
	for _, document := range documents {
		own.add(template.AsText(document))
	}
	return own
}

// readCorpus indexes each row of a file as "TITLE: TEXT".
func readCorpus(path string) (*index, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := format.NewReader(file, path)
	defer reader.Close()

	corpus := newIndex()
	for {
		rows, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		columns, err := documentColumns(rows)
		if err != nil {
			return nil, err
		}
		for i := range rows.Len() {
			corpus.add(documentText(rows, i, columns))
		}
	}
	if len(corpus.documents) == 0 {
		return nil, fmt.Errorf("%s has no documents", path)
	}
	return corpus, nil
}

// documentColumns returns the columns that make up a document, with the title first. Their case does not matter.
func documentColumns(rows *format.Batch) ([]string, error) {
	named := func(wanted string) []string {
		return slices.DeleteFunc(rows.Names(), func(name string) bool { return strings.ToLower(name) != wanted })
	}
	body := slices.Concat(named("text"), named("passage"), named("contents"), named("content"))
	if len(body) == 0 {
		return nil, fmt.Errorf("%s: no column text, contents, content or passage; the columns are %s",
			rows.Where(0), strings.Join(rows.Names(), ", "))
	}
	return append(named("title"), body...), nil
}

func documentText(rows *format.Batch, row int, columns []string) string {
	var parts []string
	for _, name := range columns {
		text := strings.TrimSpace(template.AsText(rows.Value(name, row)))
		if text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, ": ")
}
