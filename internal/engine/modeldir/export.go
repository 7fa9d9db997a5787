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
	"slices"
	"strconv"
	"strings"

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

// processorFiles say how a model with a vision tower reads pictures. Only other programs need them.
var processorFiles = []string{"preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"}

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
	source, err := model.OpenFiles(m.Dir)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := writeSettings(add, m.Dir, m.Config, "F32"); err != nil {
		return err
	}
	values := func(weight model.Weight) (safetensors.Tensor, error) {
		data, err := read(weight.Name)
		return safetensors.Tensor{DType: "F32", Dims: weight.Dims, Data: data}, err
	}
	return add(model.WeightsFile, func(w io.Writer) error { return source.Write(w, m.Config, "F32", values) })
}

// Export writes the mean of models to a folder, in "F32" or "BF16", with their adapters merged in.
// It needs no device, and holds one tensor of each model at a time. A vision tower is that of the first model.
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
	config := files[0].Config
	if err := writeSettings(add, models[0].Dir, config, dtype); err != nil {
		return err
	}
	var read []safetensors.Tensor
	values := func(weight model.Weight) (safetensors.Tensor, error) { //nolint:unparam // the form that Write takes
		for _, written := range read {
			written.Release()
		}
		read = nil
		var merged []safetensors.Tensor
		for i := range models {
			read = append(read, files[i].Tensor(weight.Name))
			merged = append(merged, merges[i](weight.Name, read[i]))
		}
		return mean(merged), nil
	}
	return add(model.WeightsFile, func(w io.Writer) error { return files[0].Write(w, config, dtype, values) })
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

// writeSettings writes all of a model but its weights. It takes the config and the tokenizer from the model in dir.
func writeSettings(add folder.Writer, dir string, config *model.Config, dtype string) error {
	var settings map[string]json.RawMessage
	if err := jsonfile.Read(filepath.Join(dir, model.ConfigFile), &settings); err != nil {
		return err
	}
	delete(settings, "quantization_config") // weights are written unquantized
	describeWeights := func(settings map[string]json.RawMessage, isText bool) {
		// transformers loads weights in the config's dtype.
		// If that stayed bfloat16, it would round away the trained changes.
		settings["dtype"] = json.RawMessage(strconv.Quote(torchTypes[dtype]))
		settings["torch_dtype"] = settings["dtype"]
		if isText {
			settings["tie_word_embeddings"] = json.RawMessage(strconv.FormatBool(config.Heads[model.LanguageHead].Tied))
		}
	}
	for key, value := range settings {
		var part map[string]json.RawMessage
		isPart := strings.HasSuffix(key, "_config") && json.Unmarshal(value, &part) == nil && part["model_type"] != nil
		if isPart { // such as text_config and vision_config
			describeWeights(part, key == "text_config")
			settings[key], _ = json.Marshal(part) // a value decoded from JSON always encodes
		}
	}
	describeWeights(settings, true)
	config.DescribeClassifier(settings)
	if err := add.JSON(model.ConfigFile, settings); err != nil {
		return err
	}
	return copyFiles(add, dir, slices.Concat(supportFiles, processorFiles)...)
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
