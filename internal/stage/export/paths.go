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

// In these files, these keys may hold the local path of a model.
var (
	configFiles = []string{"adapter_config.json", "config.json", "tokenizer_config.json"}
	pathKeys    = []string{
		"base_model_name_or_path", "_name_or_path", "name_or_path", "special_tokens_map_file", "tokenizer_file",
	}
)

// withoutLocalPaths wraps add so that absolute paths in the configuration files become relative, because exports get
// published.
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
		_ = json.Unmarshal(text.Bytes(), &config) // if it is not a JSON object, it is copied unchanged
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

// publicPath returns path relative to the working directory if it lies under that directory, and otherwise only its
// last element. The result starts with "./", so that it is never mistaken for a name on the hub.
func publicPath(path string) string {
	here, _ := os.Getwd()
	relative, err := filepath.Rel(here, path)
	// Relative to / or /home, the path would still reveal nearly all of the absolute path.
	if err != nil || !filepath.IsLocal(relative) || strings.Count(here, "/") < 2 {
		relative = filepath.Base(path)
	}
	return "./" + relative
}
