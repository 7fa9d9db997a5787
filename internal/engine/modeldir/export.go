// Package modeldir works on the folders of Hugging Face models: it writes, merges, averages and identifies them.
package modeldir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// Stored names a model's folder, and its adapter's folder or "".
type Stored struct{ Dir, Adapter string }

// supportFiles are the files besides weights and config.json that a usable model needs.
// Fingerprints depend on their order.
var supportFiles = []string{
	"generation_config.json",
	"tokenizer.json",
	"tokenizer_config.json",
	"special_tokens_map.json",
	"chat_template.jinja",
	"chat_template.json",
}

// torchTypes has the name in config.json of each type that a model can be written in.
var torchTypes = map[string]string{"F32": "float32", "BF16": "bfloat16"}

// LoadMerged reads the model so that every weight can be trained, with its adapter merged in.
func (s Stored) LoadMerged(runtime model.Runtime) (*model.Model, error) {
	files, err := s.open()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	return s.uploadMerged(runtime, files)
}

// Save writes a model from [model.Runtime.LoadTrainable] to a folder, in float32. Read returns a weight's bytes.
func Save(add folder.Writer, m *model.Model, read func(name string) ([]byte, error)) error {
	return write(add, m.Dir, m.Config, "F32", read)
}

// Export writes the mean of models to a folder, in "F32" or "BF16", with their adapters merged in.
// It needs no device, and holds one tensor of each model at a time.
func Export(add folder.Writer, dtype string, models ...Stored) error {
	files := make([]*model.Files, len(models))
	merges := make([]model.Merge, len(models))
	for i, stored := range models {
		var err error
		if files[i], err = stored.open(); err != nil {
			return err
		}
		defer files[i].Close()
		if err := files[i].CheckAgainst(files[0].Config); err != nil {
			return fmt.Errorf("%s and %s have no mean: %w", models[0].Dir, stored.Dir, err)
		}
		if merges[i], err = adapter.ReadMerge(stored.Adapter, files[i].Config); err != nil {
			return err
		}
	}
	var scratch []byte
	return write(add, models[0].Dir, files[0].Config, dtype, func(name string) ([]byte, error) {
		merged := make([]safetensors.Tensor, len(models))
		for i := range models {
			merged[i] = merges[i](name, files[i].Tensors[name])
			defer files[i].Tensors[name].Release()
		}
		scratch = mean(merged).AppendAs(scratch[:0], dtype)
		return scratch, nil
	})
}

// mean adds the mean difference from the first tensor to that tensor, so that the mean of equal tensors is exact.
func mean(tensors []safetensors.Tensor) safetensors.Tensor {
	if len(tensors) == 1 {
		return tensors[0]
	}
	first := tensors[0].Floats()
	sum := tensors[0].Floats()
	for _, tensor := range tensors[1:] {
		for i, value := range tensor.Floats() {
			sum[i] += (value - first[i]) / float32(len(tensors))
		}
	}
	return safetensors.FromFloats(sum, tensors[0].Dims...)
}

// ExportAdapter writes an adapter to a folder, with its model's tokenizer.
// Given several, it writes their [adapter.Mean].
func ExportAdapter(add folder.Writer, models ...Stored) error {
	first := models[0]
	if err := copyFiles(add, first.Dir, supportFiles...); err != nil {
		return err
	}
	if len(models) == 1 {
		return copyFiles(add, first.Adapter, adapter.ConfigFile, adapter.WeightsFile)
	}
	var dirs []string
	for _, stored := range models {
		if stored.Dir != first.Dir {
			return fmt.Errorf("%s and %s adapt different models, so they make no one adapter", first.Adapter, stored.Adapter)
		}
		dirs = append(dirs, stored.Adapter)
	}
	config, err := model.ReadConfig(first.Dir)
	if err != nil {
		return err
	}
	base, err := adapter.BaseOf(first.Adapter)
	if err != nil {
		return err
	}
	if err := refuseClassifiers(dirs, config); err != nil {
		return err
	}
	average, err := adapter.Mean(dirs, config)
	if err != nil {
		return err
	}
	return average.Save(add, config, base)
}

// write writes a model with the config and tokenizer of the model in dir, and with the weights that data returns.
func write(add folder.Writer, dir string, config *model.Config, dtype string, data func(string) ([]byte, error)) error {
	var settings map[string]json.RawMessage
	if err := jsonfile.Read(filepath.Join(dir, model.ConfigFile), &settings); err != nil {
		return err
	}
	// transformers loads weights in the config's dtype.
	// If that stayed bfloat16, it would round away the trained changes.
	settings["dtype"] = json.RawMessage(strconv.Quote(torchTypes[dtype]))
	settings["torch_dtype"] = settings["dtype"]
	settings["tie_word_embeddings"] = json.RawMessage(strconv.FormatBool(config.Heads[model.LanguageHead].Tied))
	config.DescribeClassifier(settings)
	if err := add.JSON(model.ConfigFile, settings); err != nil {
		return err
	}
	if err := copyFiles(add, dir, supportFiles...); err != nil {
		return err
	}
	return add(model.WeightsFile, func(w io.Writer) error {
		return safetensors.WriteAs(w, dtype, config.Shapes(), data)
	})
}

// copyFiles copies those of the named files that exist.
func copyFiles(add folder.Writer, dir string, names ...string) error {
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := add.Bytes(name, data); err != nil {
			return err
		}
	}
	return nil
}
