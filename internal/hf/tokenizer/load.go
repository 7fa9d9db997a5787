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
)

// maxID limits the ids, and so the size of the table of tokens. The largest vocabularies in use hold about 260,000.
const maxID = 1 << 24

// A fileSpec is the content of tokenizer.json.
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
// tokenizer_config.json names BOS and EOS, and may add tokens. family.go has the exceptions.
func Load(dir string) (*Tokenizer, error) {
	path := filepath.Join(dir, "tokenizer.json")
	var spec fileSpec
	err := readJSON(path, &spec)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(
			"%s has no tokenizer.json: transformers writes one with AutoTokenizer's save_pretrained", dir)
	}
	if err != nil {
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

// build makes a tokenizer from the contents of its files.
func build(spec *fileSpec, config Config) (t *Tokenizer, err error) {
	t = &Tokenizer{special: map[int32]bool{}}
	t.model, err = newBPE(&spec.Model)
	if err != nil {
		return nil, err
	}
	t.normalizers, err = buildSteps(spec.Normalizer, newNormalizer)
	if err != nil {
		return nil, err
	}
	repairPattern(spec.PreTokenizer, config.modelType)
	t.preTokenizers, err = buildSteps(spec.PreTokenizer, newPreTokenizer)
	if err != nil {
		return nil, err
	}
	t.prefix, t.suffix, err = specialTokensAround(spec.PostProcessor)
	if err != nil {
		return nil, err
	}
	t.decoder, err = newDecoder(spec.Decoder)
	if err != nil {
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
		return noToken
	}
	t.bos = idOf("bos_token")
	t.eos = idOf("eos_token")
	return t, nil
}

// gatherAdded returns the added tokens by content. They come from tokenizer.json, then from the configuration,
// and last from the tokens of the vocabulary that the configuration names, such as its eos_token.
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
	for _, content := range slices.AppendSeq(slices.Clone(config.unnamed), maps.Values(config.NamedTokens)) {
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
