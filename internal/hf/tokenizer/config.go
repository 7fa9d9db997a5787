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
	config := Config{NamedTokens: map[string]string{}, ChatTemplate: fields["chat_template"]}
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
	for name, raw := range fields {
		if !strings.HasSuffix(name, "_token") {
			continue
		}
		if content := tokenContent(raw); content != "" {
			config.NamedTokens[name] = content
		}
	}
	return config, nil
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
