package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// companions are the files that make a folder of weights usable by itself.
var companions = []string{
	"generation_config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja", "chat_template.json",
}

// Save writes a model from LoadTrainable to a folder, as a Hugging Face model in float32.
func (m *Model) Save(add folder.Writer) error {
	return writeModel(add, m.Dir, m.Config, "F32", func(name string) ([]byte, error) { return m.Weights[name].Data() })
}

// Stored is the folder of a model, and that of an adapter or nothing.
type Stored struct{ Dir, Adapter string }

// Export writes the mean of models to a folder, in "F32" or "BF16", with their adapters merged in.
// It needs no device, and holds one tensor of each at a time.
func Export(add folder.Writer, dtype string, models ...Stored) error {
	config, err := ReadConfig(models[0].Dir)
	if err != nil {
		return err
	}
	files, adapters := make([]*weightFiles, len(models)), make([]adapter, len(models))
	for i, m := range models {
		if files[i], err = openWeights(m.Dir, config); err != nil {
			return err
		}
		defer files[i].close()
		if adapters[i], err = readMergeable(m.Adapter, config); err != nil {
			return err
		}
	}
	var room []byte
	return writeModel(add, models[0].Dir, config, dtype, func(name string) ([]byte, error) {
		var all []safetensors.Tensor
		for i := range models {
			all = append(all, adapters[i].merge(name, files[i].tensors[name]))
			defer files[i].tensors[name].Release()
		}
		room = mean(all).AppendAs(room[:0], dtype)
		return room, nil
	})
}

// mean adds up differences from the first, so that the mean of equal tensors is exact.
func mean(all []safetensors.Tensor) safetensors.Tensor {
	if len(all) == 1 {
		return all[0]
	}
	first, sum := all[0].Floats(), all[0].Floats()
	for _, t := range all[1:] {
		for i, value := range t.Floats() {
			sum[i] += (value - first[i]) / float32(len(all))
		}
	}
	return safetensors.FromFloats(sum, all[0].Dims...)
}

// ExportAdapter writes an adapter to a folder, with its model's tokenizer. Several, on one model, are laid side
// by side in a wider one that makes the mean of their changes; the mean of their factors would not.
func ExportAdapter(add folder.Writer, models ...Stored) error {
	first := models[0]
	if err := copyFiles(add, first.Dir, companions...); err != nil {
		return err
	} else if len(models) == 1 {
		return copyFiles(add, first.Adapter, adapterConfigFile, adapterWeightsFile)
	}
	config, configErr := ReadConfig(first.Dir)
	base, revision, baseErr := AdapterBase(first.Adapter)
	if err := cmp.Or(configErr, baseErr); err != nil {
		return err
	}
	var parts []adapter
	for i, m := range models {
		a, err := readMergeable(m.Adapter, config)
		if parts = append(parts, a); err != nil {
			return err
		} else if m.Dir != first.Dir || !slices.Equal(parts[i].targets, parts[0].targets) {
			return fmt.Errorf("%s and %s adapt different models or layers, so they make no one adapter", first.Adapter, m.Adapter)
		}
	}
	return sideBySide(parts, config).save(add, config, base, revision)
}

func sideBySide(parts []adapter, config *Config) adapter {
	wide := adapter{LoRA{targets: parts[0].targets}, map[string]safetensors.Tensor{}}
	for _, a := range parts {
		wide.Rank, wide.Alpha = wide.Rank+a.Rank, wide.Alpha+float64(a.Rank)
	}
	for name, dims := range wide.shapes(config) {
		values, before := make([]float32, dims[0]*dims[1]), 0
		for _, a := range parts {
			for i, value := range a.tensors[name].Floats() {
				if strings.HasSuffix(name, suffixA) {
					values[before*dims[1]+i] = value
				} else {
					values[i/a.Rank*wide.Rank+before+i%a.Rank] = value * float32(a.scale()/float64(len(parts)))
				}
			}
			before += a.Rank
		}
		wide.tensors[name] = safetensors.FromFloats(values, dims...)
	}
	return wide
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
