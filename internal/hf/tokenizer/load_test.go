package tokenizer

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tiny returns a tokenizer.json in which the given fields replace the usual ones.
func tiny(modelFields, fields string) string {
	return `{"decoder": {"type": "ByteLevel"},
		"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "<s>": 3, "\"\u00e9": 4}, "merges": ["a b"]` +
		modelFields + `}` + fields + `}`
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestUnsupportedAndDamagedFilesAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{tiny(`, "type": "Unigram", "vocab": [["a", -1.5]]`, ""), `model "Unigram"`},
		{tiny(`, "dropout": 0.1`, ""), `"dropout"`},
		{tiny(`, "end_of_word_suffix": "</w>"`, ""), `"end_of_word_suffix"`},
		{tiny(`, "continuing_subword_prefix": "##"`, ""), `"continuing_subword_prefix"`},
		{tiny(`, "unk_token": "<unk>"`, ""), `"<unk>" is not in the vocabulary`},
		{tiny(`, "merges": ["b a"]`, ""), `merge of "b" and "a"`},
		{tiny(`, "merges": [["a"]]`, ""), "not a pair"},
		{tiny(`, "vocab": {"a": 2000000000}`, ""), "not between 0 and"},
		{tiny(`, "vocab": {"a": {"b": ["c"]}}`, ""), "not between 0 and"},
		{tiny(`, "vocab": null`, ""), "no table of tokens"},
		{tiny("", `, "added_tokens": [{"id": -4, "content": "x"}]`), "not between 0 and"},
		{
			tiny("", `, "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Lowercase"}]}`),
			`normalizer "Lowercase"`,
		},
		{tiny("", `, "normalizer": {"type": "Replace", "pattern": {"Regex": " +"}}`), `regular expression " +"`},
		{tiny("", `, "pre_tokenizer": {"type": "Whitespace"}`), `pre-tokenizer "Whitespace"`},
		{
			tiny("", `, "pre_tokenizer": {"type": "Split", "pattern": {"String": " "}, "behavior": "Doubled"}`),
			`"Doubled"`,
		},
		{
			tiny("", `, "pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}, "behavior": "Isolated"}`),
			`pattern "("`,
		},
		{tiny("", `, "post_processor": {"type": "RobertaProcessing"}`), `"RobertaProcessing"`},
		{tiny("", `, "decoder": {"type": "WordPiece"}`), `"WordPiece"`},
		{tiny("", "")[:60], "damaged"},
		{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
	} {
		_, err := Load(folder(t, map[string]string{"tokenizer.json": c.file}))
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "tokenizer.json") {
			t.Errorf("got %v, want an error with %s", err, c.want)
		}
	}
	if _, err := Load(t.TempDir()); err == nil || !strings.Contains(err.Error(), "has no tokenizer.json") {
		t.Errorf("an empty folder gives %v", err)
	}
}

func TestTheConfigNamesAndAddsTokens(t *testing.T) {
	tok := mustLoad(t, folder(t, map[string]string{
		"tokenizer.json": "\uFEFF" + tiny("", ""),
		"tokenizer_config.json": `{"bos_token": {"content": "<s>"}, "eos_token": "<end>", "pad_token": null,
			"add_bos_token": true,
			"added_tokens_decoder": {"7": {"content": "<end>", "special": true}}}`,
		"special_tokens_map.json": `{"eos_token": "a"}`,
	}))
	bos, _ := tok.BOS()
	eos, _ := tok.EOS()
	ids := tok.Encode("<s>ab<end>", true)
	if bos != 3 || eos != 7 || !slices.Equal(ids, []int32{3, 2, 7}) {
		t.Errorf("BOS %d, EOS %d, ids %v", bos, eos, ids)
	}
	if got := tok.Decode(append(ids, 5), true); got != "ab" {
		t.Errorf("Decode gives %q", got)
	}
}

func TestAnOldModelsSpecialTokensMapIsRead(t *testing.T) {
	tok := mustLoad(t, folder(t, map[string]string{
		"tokenizer.json":          tiny("", ""),
		"special_tokens_map.json": `{"eos_token": "<s>"}`,
	}))
	_, hasBOS := tok.BOS()
	if eos, _ := tok.EOS(); eos != 3 || hasBOS {
		t.Errorf("EOS is %d; has BOS: %v", eos, hasBOS)
	}
}

// The cases are what scripts/text_goldens.py got from AutoTokenizer.
func TestTheOtherFilesActAsInAutoTokenizer(t *testing.T) {
	cases, err := os.ReadFile("testdata/auto_tokenizer.jsonl")
	if err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for line := range bytes.Lines(cases) {
		var c struct {
			Style, Text   string
			PostProcessor bool `json:"post_processor"`
			Config, Model json.RawMessage
			IDs           []int32
			Plain         string
			EOS           int32
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		var spec map[string]json.RawMessage
		if err := readJSON(filepath.Join("testdata", c.Style, "tokenizer.json"), &spec); err != nil {
			t.Fatal(err)
		}
		if !c.PostProcessor {
			spec["post_processor"] = nil
		}
		file, err := json.Marshal(spec)
		if err != nil {
			t.Fatal(err)
		}
		tok := mustLoad(t, folder(t, map[string]string{
			"tokenizer.json": string(file), "tokenizer_config.json": string(c.Config), "config.json": string(c.Model),
		}))
		ids := tok.Encode(c.Text, true)
		plain := tok.Decode(ids, true)
		eos, _ := tok.EOS()
		if !slices.Equal(ids, c.IDs) || plain != c.Plain || eos != c.EOS {
			t.Errorf("got %v, %q and the EOS %d for %s", ids, plain, eos, line)
		}
	}
}
