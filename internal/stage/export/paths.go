package export

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// These files may say, under these keys, where a model lay.
var (
	configFiles = []string{"adapter_config.json", "config.json", "tokenizer_config.json"}
	pathKeys    = []string{
		"base_model_name_or_path", "_name_or_path", "name_or_path", "special_tokens_map_file", "tokenizer_file",
	}
)

// withoutLocalPaths writes the configuration files with relative paths, as exports get published.
func withoutLocalPaths(add folder.Writer) folder.Writer {
	return func(name string, fill func(io.Writer) error) error {
		if !slices.Contains(configFiles, name) {
			return add(name, fill)
		}
		var text bytes.Buffer
		if err := fill(&text); err != nil {
			return err
		}
		var config map[string]json.RawMessage
		_ = json.Unmarshal(text.Bytes(), &config) // a file that is no object has no such keys
		changed := false
		for _, key := range pathKeys {
			var path string
			if json.Unmarshal(config[key], &path) == nil && filepath.IsAbs(path) {
				config[key], _ = json.Marshal(publicPath(path)) // any string can be encoded
				changed = true
			}
		}
		if changed {
			return add.JSON(name, config)
		}
		return add.Bytes(name, text.Bytes())
	}
}

// publicPath is the way from the working folder, if the path lies under it, and else its last name.
// It starts with "./", so that it is never taken for a name on the hub.
func publicPath(path string) string {
	here, _ := os.Getwd()
	relative, err := filepath.Rel(here, path)
	// From / or /home, the way would be the absolute path in all but name.
	if err != nil || !filepath.IsLocal(relative) || strings.Count(here, "/") < 2 {
		relative = filepath.Base(path)
	}
	return "./" + relative
}
