package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rlpipe/rlpipe/internal/folder"
	"github.com/rlpipe/rlpipe/internal/safetensors"
)

// companions are the files that make a folder of weights usable by itself.
var companions = []string{
	"generation_config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja", "chat_template.json",
}

// Save writes a model from LoadTrainable to a folder, as a Hugging Face model in float32.
func (m *Model) Save(add folder.Writer) error {
	return writeModel(add, m.Dir, m.Config, "F32", func(name string) ([]byte, error) { return m.Weights[name].Data() })
}

// Export writes the model in dir to a folder, in "F32" or "BF16", with an adapter merged in if one is
// named. It needs no device, and holds one tensor at a time.
func Export(add folder.Writer, dir, adapterDir, dtype string) error {
	config, err := ReadConfig(dir)
	if err != nil {
		return err
	}
	files, err := openWeights(dir, config)
	if err != nil {
		return err
	}
	defer files.close()
	var merged adapter
	if adapterDir != "" {
		if merged, err = readAdapter(adapterDir, config); err != nil {
			return err
		}
	}
	var room []byte
	return writeModel(add, dir, config, dtype, func(name string) ([]byte, error) {
		room = merged.merge(name, files.tensors[name]).AppendAs(room[:0], dtype)
		files.tensors[name].Release()
		return room, nil
	})
}

// ExportAdapter copies an adapter to a folder, with the tokenizer of the model in dir.
func ExportAdapter(add folder.Writer, dir, adapterDir string) error {
	return errors.Join(copyFiles(add, adapterDir, adapterConfigFile, adapterWeightsFile), copyFiles(add, dir, companions...))
}

func writeModel(add folder.Writer, dir string, c *Config, dtype string, data func(name string) ([]byte, error)) error {
	var config map[string]json.RawMessage
	if err := readJSON(filepath.Join(dir, "config.json"), &config); err != nil {
		return err
	}
	// Left as it was, the type would have transformers round the training away as it loads.
	spelled := json.RawMessage(map[string]string{"F32": `"float32"`, "BF16": `"bfloat16"`}[dtype])
	config["dtype"], config["torch_dtype"], config["tie_word_embeddings"] = spelled, spelled, json.RawMessage(fmt.Sprint(c.Tied))
	if err := errors.Join(add.JSON("config.json", config), copyFiles(add, dir, companions...)); err != nil {
		return err
	}
	return add(weightsFile, func(w io.Writer) error { return safetensors.WriteAs(w, dtype, c.Shapes(), data) })
}

// copyFiles copies those that exist.
func copyFiles(add folder.Writer, dir string, names ...string) error {
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = add.Bytes(name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
