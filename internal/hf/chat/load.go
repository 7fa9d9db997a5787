package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"

	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// Load reads the templates of a model folder. Files (chat_template.jinja,
// additional_chat_templates/NAME.jinja) win over tokenizer_config.json.
// A model with no template loads too, and takes raw text only.
func Load(dir string) (*Template, error) {
	config, err := tokenizer.ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	sources, err := templateFiles(dir)
	if err == nil && len(sources) == 0 {
		sources, err = configuredTemplates(config.ChatTemplate)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the chat template of %s: %w", dir, err)
	}
	t := &Template{dir: dir, namedTokens: config.NamedTokens, byName: map[string]lazyTemplate{}}
	for name, source := range sources {
		t.byName[name] = sync.OnceValues(func() (*jinja.Template, error) { return jinja.Compile(rewrite(source)) })
	}
	return t, nil
}

// templateFiles returns the sources of the templates that are in files of their own, by name.
func templateFiles(dir string) (map[string]string, error) {
	paths := map[string]string{"default": filepath.Join(dir, "chat_template.jinja")}
	extraDir := filepath.Join(dir, "additional_chat_templates")
	extra, _ := os.ReadDir(extraDir) // Few models have this folder.
	for _, entry := range extra {
		if name, ok := strings.CutSuffix(entry.Name(), ".jinja"); ok {
			paths[name] = filepath.Join(extraDir, entry.Name())
		}
	}
	sources := map[string]string{}
	for name, path := range paths {
		source, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		sources[name] = strings.TrimPrefix(string(source), "\uFEFF")
	}
	return sources, nil
}

// configuredTemplates returns the sources in the chat_template field of tokenizer_config.json, by name.
func configuredTemplates(raw json.RawMessage) (map[string]string, error) {
	sources := map[string]string{}
	var single string
	var list []struct{ Name, Template string }
	switch {
	case raw == nil:
	case json.Unmarshal(raw, &single) == nil:
		if single != "" {
			sources["default"] = single
		}
	case json.Unmarshal(raw, &list) == nil:
		for _, entry := range list {
			sources[entry.Name] = entry.Template
		}
	default:
		return nil, errors.New("chat_template in tokenizer_config.json is neither a string nor a list of named templates")
	}
	return sources, nil
}
