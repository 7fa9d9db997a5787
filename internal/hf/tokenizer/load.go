package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxID bounds the table of tokens. The largest vocabularies in use hold about 260,000.
const maxID = 1 << 24

type fileSpec struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *stepSpec    `json:"normalizer"`
	PreTokenizer  *stepSpec    `json:"pre_tokenizer"`
	PostProcessor *stepSpec    `json:"post_processor"`
	Decoder       *stepSpec    `json:"decoder"`
	Model         modelSpec    `json:"model"`
}

type modelSpec struct {
	Type                    string          `json:"type"`
	Dropout                 float64         `json:"dropout"`
	UnkToken                string          `json:"unk_token"`
	ContinuingSubwordPrefix string          `json:"continuing_subword_prefix"`
	EndOfWordSuffix         string          `json:"end_of_word_suffix"`
	FuseUnk                 bool            `json:"fuse_unk"`
	ByteFallback            bool            `json:"byte_fallback"`
	IgnoreMerges            bool            `json:"ignore_merges"`
	Vocab                   json.RawMessage `json:"vocab"`
	Merges                  json.RawMessage `json:"merges"`
}

// Load reads the tokenizer of a model folder.
//
// tokenizer.json alone says how text is cut, as it does for the tokenizers
// library and for PreTrainedTokenizerFast. (transformers 5 rebuilds some
// tokenizers from their tokenizer_class, which loses SmolLM2's Digits step.)
// tokenizer_config.json names BOS and EOS, and may add tokens.
func Load(dir string) (*Tokenizer, error) {
	path := filepath.Join(dir, "tokenizer.json")
	var spec fileSpec
	if err := readJSON(path, &spec); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no tokenizer.json: transformers writes one with AutoTokenizer's save_pretrained", dir)
	} else if err != nil {
		return nil, err
	}
	config, err := ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	t, err := build(&spec, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func build(spec *fileSpec, config Config) (t *Tokenizer, err error) {
	t = &Tokenizer{special: map[int32]bool{}}
	if t.model, err = newBPE(&spec.Model); err != nil {
		return nil, err
	}
	if t.normalizers, err = buildSteps(spec.Normalizer, newNormalizer); err != nil {
		return nil, err
	}
	if t.preTokenizers, err = buildSteps(spec.PreTokenizer, newPreTokenizer); err != nil {
		return nil, err
	}
	if t.prefix, t.suffix, err = specialTokensAround(spec.PostProcessor); err != nil {
		return nil, err
	}
	if t.decoder, err = newDecoder(spec.Decoder); err != nil {
		return nil, err
	}
	t.pieces = make([]string, 0, len(t.model.vocab)+len(spec.AddedTokens))
	for piece, id := range t.model.vocab {
		t.setPiece(id, piece)
	}
	added := t.gatherAdded(spec.AddedTokens, config)
	for _, content := range slices.Sorted(maps.Keys(added)) {
		if err := t.addToken(added[content]); err != nil {
			return nil, err
		}
	}
	idOf := func(name string) int32 {
		if token, ok := added[config.NamedTokens[name]]; ok {
			return token.ID
		}
		return -1
	}
	t.bos, t.eos = idOf("bos_token"), idOf("eos_token")
	return t, nil
}

// gatherAdded returns the added tokens by content: the file's, then the
// configuration's, then the tokens of the vocabulary that the configuration calls special.
func (t *Tokenizer) gatherAdded(inFile []addedToken, config Config) map[string]addedToken {
	added := map[string]addedToken{}
	for _, token := range slices.Concat(inFile, config.added) {
		if earlier, ok := added[token.Content]; ok {
			token.ID = earlier.ID
		} else if id := t.model.id(token.Content); id >= 0 {
			token.ID = id
		}
		added[token.Content] = token
	}
	for _, content := range config.NamedTokens {
		if _, ok := added[content]; !ok && t.model.id(content) >= 0 {
			added[content] = addedToken{ID: t.model.id(content), Content: content, Special: true}
		}
	}
	delete(added, "")
	return added
}

func (t *Tokenizer) addToken(token addedToken) error {
	if token.ID < 0 || token.ID > maxID {
		return fmt.Errorf("the id of %q is not between 0 and %d", token.Content, maxID)
	}
	if token.Normalized {
		token.Content = t.normalize(token.Content)
		t.normalizedAdded.add(token)
	} else {
		t.rawAdded.add(token)
	}
	t.setPiece(token.ID, token.Content)
	t.special[token.ID] = token.Special
	return nil
}

func (t *Tokenizer) setPiece(id int32, piece string) {
	if missing := int(id) + 1 - len(t.pieces); missing > 0 {
		t.pieces = append(t.pieces, make([]string, missing)...)
	}
	t.pieces[id] = piece
}

func unsupported(what, name string) error {
	return fmt.Errorf("the %s %q is not supported: rlpipe reads byte-level and SentencePiece-style BPE", what, name)
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return fmt.Errorf("%s is a Git LFS pointer: run `git lfs pull` in its folder", path)
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// parseVocab and parseMerges pick the strings out of JSON that is known to be
// valid. The two tables are nearly all of the file, and this way their
// tokens share one allocation and need no reflection.
func parseVocab(raw json.RawMessage) (map[string]int32, error) {
	text := string(raw)
	if !strings.HasPrefix(text, "{") {
		return nil, errors.New("the model has no table of tokens under \"vocab\"")
	}
	vocab := make(map[string]int32, strings.Count(text, `":`))
	for {
		token, rest, ok := nextString(text)
		if !ok {
			return vocab, nil
		}
		end := strings.IndexAny(rest, ",}")
		id, err := strconv.Atoi(strings.TrimSpace(rest[strings.IndexByte(rest, ':')+1 : end]))
		if err != nil || id < 0 || id > maxID {
			return nil, fmt.Errorf("the id of %q is not between 0 and %d", token, maxID)
		}
		vocab[token], text = int32(id), rest[end:]
	}
}

// parseMerges reads both layouts: ["a b", ...] and [["a", "b"], ...].
func parseMerges(raw json.RawMessage, each func(left, right string) error) error {
	text := string(raw)
	paired := strings.HasPrefix(strings.TrimSpace(strings.TrimPrefix(text, "[")), "[")
	for {
		first, rest, ok := nextString(text)
		if !ok {
			return nil
		}
		left, right := first, ""
		if paired {
			right, rest, ok = nextString(rest)
		} else {
			left, right, ok = strings.Cut(first, " ")
		}
		if !ok {
			return fmt.Errorf("the merge %q is not a pair of tokens", first)
		}
		if err := each(left, right); err != nil {
			return err
		}
		text = rest
	}
}

func nextString(text string) (value, rest string, ok bool) {
	start := strings.IndexByte(text, '"')
	if start < 0 {
		return "", "", false
	}
	end, escaped := start+1, false
	for ; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if !escaped {
		return text[start+1 : end], text[end+1:], true
	}
	var unescaped string
	err := json.Unmarshal([]byte(text[start:end+1]), &unescaped)
	return unescaped, text[end+1:], err == nil
}
