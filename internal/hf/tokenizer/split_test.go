package tokenizer

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
)

// The cases are what scripts/text_goldens.py got from the tokenizers library.
func TestEachBehaviorOfSplitEqualsHuggingFaces(t *testing.T) {
	cases, err := os.ReadFile("testdata/split.jsonl")
	if err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for line := range bytes.Lines(cases) {
		var c struct {
			Spec  stepSpec
			Text  string
			Words []string
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		split, err := newPreTokenizer(&c.Spec)
		if err != nil {
			t.Fatal(err)
		}
		var words []string
		split(span{text: c.Text}, func(word span) { words = append(words, word.text) })
		if !slices.Equal(words, c.Words) {
			t.Errorf("got %q for %s", words, line)
		}
	}
}
