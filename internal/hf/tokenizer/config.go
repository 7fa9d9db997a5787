package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Config is what a model folder says about its tokenizer outside tokenizer.json.
type Config struct {
	NamedTokens  map[string]string // bos_token, eos_token and the like, as text
	ChatTemplate json.RawMessage   // a string, a list of named templates, or nothing
	added        []addedToken
	unnamed      []string // special tokens that are listed without a name
	modelType    string
}

// ReadConfig reads tokenizer_config.json, and also special_tokens_map.json if the former has no
// added_tokens_decoder, as transformers does. Either file may be absent.
func ReadConfig(dir string) (Config, error) {
	fields := map[string]json.RawMessage{}
	// The fields of a later file override those of an earlier file.
	read := func(name string) error {
		err := readJSON(filepath.Join(dir, name), &fields)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	if err := read("tokenizer_config.json"); err != nil {
		return Config{}, err
	}
	config := Config{ChatTemplate: fields["chat_template"], modelType: readModelType(dir)}
	if raw, ok := fields["added_tokens_decoder"]; ok {
		var byID map[int32]addedToken
		if err := json.Unmarshal(raw, &byID); err != nil {
			path := filepath.Join(dir, "tokenizer_config.json")
			return Config{}, fmt.Errorf("%s: added_tokens_decoder: %w", path, err)
		}
		for _, id := range slices.Sorted(maps.Keys(byID)) {
			token := byID[id]
			token.ID = id
			config.added = append(config.added, token)
		}
	} else if err := read("special_tokens_map.json"); err != nil {
		return Config{}, err
	}
	config.NamedTokens = defaultTokens(config.modelType)
	for name, raw := range fields {
		if strings.HasSuffix(name, "_token") {
			config.nameToken(name, raw)
		}
	}
	config.addExtraTokens(fields["additional_special_tokens"]) // transformers 4's name
	config.addExtraTokens(fields["extra_special_tokens"])
	return config, nil
}

// nameToken records a token such as eos_token. A value that is no token, such as null, removes the default.
func (c *Config) nameToken(name string, raw json.RawMessage) {
	content := tokenContent(raw)
	if content == "" {
		delete(c.NamedTokens, name)
		return
	}
	c.NamedTokens[name] = content
}

// addExtraTokens reads a list of special tokens, or a table of them by name. It ignores anything else.
func (c *Config) addExtraTokens(raw json.RawMessage) {
	var list []json.RawMessage
	var byName map[string]json.RawMessage
	_ = json.Unmarshal(raw, &list)
	_ = json.Unmarshal(raw, &byName)
	for _, token := range list {
		c.unnamed = append(c.unnamed, tokenContent(token))
	}
	for name, token := range byName {
		c.nameToken(name, token)
	}
}

// tokenContent reads a token that is given as its text, or as an object that holds the text.
// It returns "" for anything else, such as the flag add_bos_token.
func tokenContent(raw json.RawMessage) string {
	var token addedToken
	if json.Unmarshal(raw, &token.Content) != nil && json.Unmarshal(raw, &token) != nil {
		return ""
	}
	return token.Content
}
