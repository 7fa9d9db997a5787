// Package adapter has the kinds of adapter, [LoRA] and [SoftPrefixes], and reads and writes them in PEFT's layout.
// A new kind implements [Adapter], and has a line in the table readers.
package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// The files of an adapter's folder.
const (
	ConfigFile  = "adapter_config.json"
	WeightsFile = "adapter_model.safetensors"
)

// An Adapter is one kind of adapter with its settings, but without its weights.
type Adapter interface {
	model.Adapter
	// String says what is trained, for the log.
	String() string

	// peftConfig returns the adapter's own keys of adapter_config.json.
	peftConfig(config *model.Config) map[string]any
	// inFile says how PEFT's file holds each of the adapter's weights.
	inFile(config *model.Config) map[string]fileTensor
}

// A fileTensor is one weight of an adapter in PEFT's file.
type fileTensor struct {
	key  string
	dims []int
	// interleaved, if not 0, is the number of experts. The file then has the first number of each, then the second, ...
	interleaved int
}

// transposed takes float32 data that is a matrix with so many rows to its transpose.
func transposed(data []byte, rows int) []byte {
	const size = 4
	cols := len(data) / size / rows
	result := make([]byte, len(data))
	for row := range rows {
		for col := range cols {
			*(*[size]byte)(result[(col*rows+row)*size:]) = [size]byte(data[(row*cols+col)*size:])
		}
	}
	return result
}

// readers has a function for each peft_type. It gets the path of adapter_config.json, and the keys of the weights.
var readers = map[string]func(configPath string, keys []string, config *model.Config) (Adapter, error){
	loraType:         readLoRA,
	softPrefixesType: readSoftPrefixes,
}

// Stored is an adapter with its weights in host memory. The zero value stands for no adapter.
type Stored struct {
	Adapter Adapter
	Tensors map[string]safetensors.Tensor // float32, by the names that the adapter declares
}

// Exists reports whether dir holds an adapter.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ConfigFile))
	return err == nil
}

// Describe returns the kind and settings of the adapter in dir, without reading its weights.
// If dir is "", it returns nil.
func Describe(dir string, config *model.Config) (Adapter, error) {
	if dir == "" {
		return nil, nil
	}
	adapter, file, err := open(dir, config)
	if err != nil {
		return nil, err
	}
	file.Close()
	return adapter, nil
}

// Read reads the adapter in dir, and refuses it if it does not fit the model. If dir is "", it returns the zero value.
func Read(dir string, config *model.Config) (Stored, error) {
	if dir == "" {
		return Stored{}, nil
	}
	adapter, file, err := open(dir, config)
	if err != nil {
		return Stored{}, err
	}
	defer file.Close()
	tensors, err := readTensors(adapter, file, config)
	if err != nil {
		return Stored{}, fmt.Errorf("%s: %w", filepath.Join(dir, WeightsFile), err)
	}
	return Stored{Adapter: adapter, Tensors: tensors}, nil
}

func open(dir string, config *model.Config) (Adapter, *safetensors.File, error) {
	configPath := filepath.Join(dir, ConfigFile)
	var common struct {
		Type string `json:"peft_type"`
	}
	if err := jsonfile.Read(configPath, &common); err != nil {
		return nil, nil, err
	}
	read := readers[common.Type]
	if read == nil {
		known := strings.Join(slices.Sorted(maps.Keys(readers)), " and ")
		return nil, nil, fmt.Errorf("%s: peft_type %s is not supported; only %s are", configPath, common.Type, known)
	}
	file, err := safetensors.Open(filepath.Join(dir, WeightsFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s has no %s; adapters in other formats, such as .bin, are not supported", dir, WeightsFile)
	}
	if err != nil {
		return nil, nil, err
	}
	adapter, err := readWithClassifier(read, configPath, file, config)
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return adapter, file, nil
}

func readTensors(adapter Adapter, file *safetensors.File, config *model.Config) (map[string]safetensors.Tensor, error) {
	shapes := adapter.Shapes(config)
	if len(shapes) == 0 {
		return nil, errors.New("it has no weights")
	}
	tensors := map[string]safetensors.Tensor{}
	layout := adapter.inFile(config)
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		stored := layout[name]
		if err := model.CheckTensor(file.Tensors, stored.key, stored.dims); err != nil {
			return nil, err
		}
		values := file.Tensors[stored.key].Floats()
		tensor := safetensors.FromFloats(values, shapes[name]...)
		if stored.interleaved > 0 {
			tensor.Data = transposed(tensor.Data, len(values)/stored.interleaved)
		}
		tensors[name] = tensor
	}
	return tensors, nil
}

// Load replaces m's adapter with the adapter in dir. If dir is "", it removes m's adapter.
// A trainable adapter stays in float32. Any other is rounded now to m.DType, as each matrix product would round it.
func Load(m *model.Model, dir string, trainable bool) error {
	stored, err := Read(dir, m.Whole())
	if err != nil {
		return err
	}
	if trainable {
		return stored.AttachTo(m, g.F32)
	}
	return stored.AttachTo(m, m.DType)
}

// AttachTo puts the adapter on m, with weights of the given type.
func (s Stored) AttachTo(m *model.Model, dtype g.DType) error {
	return m.Attach(s.Adapter, s.Tensors, dtype)
}

// A Base names an adapter's base model.
type Base struct {
	Name     string `json:"base_model_name_or_path"`
	Revision string `json:"revision"`
}

// BaseOf returns the model that the adapter in dir was trained on.
func BaseOf(dir string) (Base, error) {
	var base Base
	path := filepath.Join(dir, ConfigFile)
	if err := jsonfile.Read(path, &base); err != nil {
		return Base{}, err
	}
	if base.Name == "" {
		return Base{}, fmt.Errorf("%s does not name its model in base_model_name_or_path", path)
	}
	if strings.HasPrefix(base.Name, "./") {
		base.Name = cmp.Or(linkedBase(dir), base.Name)
	}
	return base, nil
}

// Save writes m's adapter to a folder.
func Save(add folder.Writer, m *model.Model, base Base) error {
	data := func(name string) ([]byte, error) { return m.Weights[name].Data() }
	return write(add, m.Adapter.(Adapter), m.Config, base, data)
}

// Save writes the adapter to a folder.
func (s Stored) Save(add folder.Writer, config *model.Config, base Base) error {
	data := func(name string) ([]byte, error) { return s.Tensors[name].Data, nil }
	return write(add, s.Adapter, config, base, data)
}

// A tensorSource gives the float32 bytes of a weight.
type tensorSource func(name string) ([]byte, error)

func write(add folder.Writer, adapter Adapter, config *model.Config, base Base, data tensorSource) error {
	settings := map[string]any{"task_type": "CAUSAL_LM"}
	maps.Copy(settings, adapter.peftConfig(config))
	settings["inference_mode"] = true
	settings["base_model_name_or_path"] = base.Name
	if base.Revision != "" {
		settings["revision"] = base.Revision
	}
	if err := add.JSON(ConfigFile, settings); err != nil {
		return err
	}
	layout := adapter.inFile(config)
	fileShapes := map[string][]int{}
	nameOfKey := map[string]string{}
	for name, stored := range layout {
		fileShapes[stored.key] = stored.dims
		nameOfKey[stored.key] = name
	}
	fileData := func(key string) ([]byte, error) {
		name := nameOfKey[key]
		bytes, err := data(name)
		if err != nil || layout[name].interleaved == 0 {
			return bytes, err
		}
		return transposed(bytes, layout[name].interleaved), nil
	}
	return add(WeightsFile, func(w io.Writer) error { return safetensors.Write(w, fileShapes, fileData) })
}
