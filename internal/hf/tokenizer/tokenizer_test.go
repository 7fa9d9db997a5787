package tokenizer

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func mustLoad(t *testing.T, dir string) *Tokenizer {
	t.Helper()
	tok, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

// checkCases compares with what scripts/text_goldens.py got from transformers.
func checkCases(t *testing.T, tok *Tokenizer, cases io.Reader) {
	t.Helper()
	count := 0
	for decoder := json.NewDecoder(cases); decoder.More(); count++ {
		var c struct {
			Text           *string
			IDs, Bare      []int32
			Decoded, Plain string
		}
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		if c.Text != nil {
			if got := tok.Encode(*c.Text, true); !slices.Equal(got, c.IDs) {
				t.Errorf("Encode(%+q) = %v, want %v", *c.Text, got, c.IDs)
			} else if got := tok.Encode(*c.Text, false); !slices.Equal(got, c.Bare) {
				t.Errorf("Encode(%+q) without special tokens = %v, want %v", *c.Text, got, c.Bare)
			}
		}
		if got := tok.Decode(c.IDs, false); got != c.Decoded {
			t.Errorf("Decode(%v) = %+q, want %+q", c.IDs, got, c.Decoded)
		} else if got := tok.Decode(c.IDs, true); got != c.Plain {
			t.Errorf("Decode(%v) skipping special tokens = %+q, want %+q", c.IDs, got, c.Plain)
		}
	}
	if count == 0 {
		t.Fatal("no cases")
	}
	t.Logf("%d cases", count)
}

func TestEqualsTransformers(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*/cases.jsonl.gz")
	if len(paths) == 0 {
		t.Fatal("no golden files")
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			f, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			cases, err := gzip.NewReader(f)
			if err != nil {
				t.Fatal(err)
			}
			checkCases(t, mustLoad(t, filepath.Dir(path)), cases)
		})
	}
}

// TestRealTokenizer takes SmolLM2, or any model with RLPIPE_TEST_TOKEN_CASES
// naming the output of scripts/text_goldens.py --model.
func TestRealTokenizer(t *testing.T) {
	dir := os.Getenv("RLPIPE_TEST_MODEL")
	if dir == "" {
		t.Skip("RLPIPE_TEST_MODEL is not set")
	}
	path := os.Getenv("RLPIPE_TEST_TOKEN_CASES")
	if path == "" {
		path = "testdata/smollm2-135m-instruct.jsonl"
	}
	cases, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer cases.Close()
	checkCases(t, mustLoad(t, dir), cases)
}

func TestTextSurvivesARoundTrip(t *testing.T) {
	for _, style := range []string{"smollm2", "tekken", "llama2"} {
		tok := mustLoad(t, filepath.Join("testdata", style))
		rapid.Check(t, func(t *rapid.T) {
			hasNoAddedToken := func(s string) bool { return !strings.ContainsAny(s, "<▁") && !strings.Contains(s, "cat") }
			text := rapid.String().Filter(hasNoAddedToken).Draw(t, "text")
			ids := tok.Encode(text, false)
			if got := tok.Decode(ids, false); got != text {
				t.Fatalf("%s: Decode gives %q", style, got)
			}
			var joined []byte
			for _, id := range ids {
				joined = append(joined, tok.TokenBytes(id)...)
			}
			if style == "llama2" && text != "" {
				text = " " + text
			}
			if string(joined) != text {
				t.Fatalf("%s: TokenBytes gives %q", style, joined)
			}
		})
	}
}

func TestIDsBeyondTheVocabularyAreSkipped(t *testing.T) {
	for _, style := range []string{"qwen", "mistral"} {
		tok := mustLoad(t, filepath.Join("testdata", style))
		beyond := int32(tok.Size())
		ids := slices.Insert(tok.Encode("é sun", false), 1, beyond, -1, 1<<30)
		got := tok.Decode(ids, false)
		if got != "é sun" || len(tok.TokenBytes(beyond)) != 0 || len(tok.TokenBytes(beyond-1)) == 0 {
			t.Errorf("%s: Decode gives %q; Size is %d", style, got, beyond)
		}
	}
}

func TestInvalidUTF8IsReplacedAsInPython(t *testing.T) {
	// The right-hand sides are Python's bytes.decode(errors="replace").
	for in, want := range map[string]string{
		"a\xf0\x9f\x99b": "a\uFFFDb",
		"\xff\xfe":       "\uFFFD\uFFFD",
		"\xed\xa0\x80":   "\uFFFD\uFFFD\uFFFD",
		"\xe2\x82\xe2":   "\uFFFD\uFFFD",
	} {
		tok := mustLoad(t, "testdata/qwen")
		if got := tok.Decode(tok.Encode(in, false), false); got != want {
			t.Errorf("%q gives %+q, want %+q", in, got, want)
		}
	}
}

// Quadratic time on these would outlast the test's time limit.
func TestLongWordsDoNotTakeQuadraticTime(t *testing.T) {
	for _, style := range []string{"tekken", "mistral", "gemma"} {
		tok := mustLoad(t, filepath.Join("testdata", style))
		for _, unit := range []string{"a", "A", " ", "\u0301"} {
			text := "x" + strings.Repeat(unit, 300_000) + "x"
			if tok.Decode(tok.Encode(text, false), false) != text {
				t.Errorf("%s: a long run of %q does not come back", style, unit)
			}
		}
	}
}

func TestConcurrentCallersGetTheSameIDs(t *testing.T) {
	tok := mustLoad(t, "testdata/llama3")
	var group sync.WaitGroup
	for n := range 8 {
		text := strings.Repeat("The sun is up, 1234567 <left> times. ", 50+n)
		want := tok.Encode(text, true)
		group.Go(func() {
			for range 10 {
				if !slices.Equal(tok.Encode(text, true), want) {
					t.Error("the ids depend on other callers")
				}
			}
		})
	}
	group.Wait()
}
