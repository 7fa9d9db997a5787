package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// PEFT's layout.
const (
	adapterConfigFile  = "adapter_config.json"
	adapterWeightsFile = "adapter_model.safetensors"
	keyPrefix          = "base_model.model."
	suffixA            = ".lora_A.weight"
	suffixB            = ".lora_B.weight"
)

// LoRA is the form of an adapter. One of soft prefixes has rank 0.
type LoRA struct {
	Rank       int     `json:"r"`
	Alpha      float64 `json:"lora_alpha"`
	Stabilized bool    `json:"use_rslora"`
	Soft       Soft    `json:"-"`

	targets []string // among linearLayers, the same in every layer
}

func (l LoRA) scale() float64 {
	if l.Stabilized {
		return l.Alpha / math.Sqrt(float64(l.Rank))
	}
	return l.Alpha / float64(max(l.Rank, 1))
}

// shapes lists the adapter's weights, with their dimensions.
func (l LoRA) shapes(c *Config) map[string][]int {
	base, all := c.Shapes(), map[string][]int{}
	if l.Soft.Count > 0 {
		all[softName] = []int{l.Soft.Count * l.Soft.Length, c.Hidden}
	}
	for i := range c.Layers {
		for _, target := range l.targets {
			name := LayerPrefix(i) + target
			dims := base[name+".weight"]
			all[name+suffixA], all[name+suffixB] = []int{l.Rank, dims[1]}, []int{dims[0], l.Rank}
		}
	}
	return all
}

type adapter struct {
	LoRA
	tensors map[string]safetensors.Tensor // float32, named without keyPrefix
}

// unsupported are the settings of adapter_config.json that would change the arithmetic.
var unsupported = []string{
	"use_dora", "rank_pattern", "alpha_pattern", "modules_to_save", "layers_to_transform", "layer_replication", "lora_bias",
	"target_parameters", "trainable_token_indices", "fan_in_fan_out", "use_qalora", "alora_invocation_tokens", "arrow_config", "use_bdlora",
}

// ReadLoRA reads the form of the adapter in dir, and refuses by name what is not supported.
func ReadLoRA(dir string) (LoRA, error) {
	path := filepath.Join(dir, adapterConfigFile)
	l, settings := LoRA{Rank: 8, Alpha: 8}, map[string]any{}
	if err := readJSON(path, &settings); err != nil {
		return l, err
	}
	if settings["peft_type"] == softType {
		return readSoft(path)
	} else if settings["peft_type"] != "LORA" {
		return l, fmt.Errorf("%s: peft_type %v is not supported; only LORA and PROMPT_TUNING are", path, settings["peft_type"])
	}
	for _, name := range unsupported {
		if value, _ := json.Marshal(settings[name]); !slices.Contains([]string{"null", "false", "{}", "[]"}, string(value)) {
			return l, fmt.Errorf("%s: %s is not supported", path, name)
		}
	}
	if start, _ := settings["init_lora_weights"].(string); !slices.Contains([]string{"", "gaussian", "eva", "orthogonal"}, start) {
		return l, fmt.Errorf("%s: init_lora_weights %q is not supported, as it alters the base model", path, start)
	}
	if err := readJSON(path, &l); err != nil {
		return l, err
	}
	if l.Rank < 1 {
		return l, fmt.Errorf("%s: r is %d", path, l.Rank)
	}
	return l, nil
}

func readAdapter(dir string, config *Config) (adapter, error) {
	l, err := ReadLoRA(dir)
	if err != nil {
		return adapter{}, err
	}
	path := filepath.Join(dir, adapterWeightsFile)
	file, err := safetensors.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return adapter{}, fmt.Errorf("%s has no %s; adapters in other formats, such as .bin, are not supported", dir, adapterWeightsFile)
	} else if err != nil {
		return adapter{}, err
	}
	defer file.Close()
	if l.Soft.Count > 0 {
		if err := checkTensor(file.Tensors, softName, l.Soft.fileDims(config)); err != nil {
			return adapter{}, fmt.Errorf("%s: %w", path, err)
		}
		return softAdapter(l.Soft, config, file.Tensors[softName].Floats()), nil
	}
	for _, target := range linearLayers {
		if _, found := file.Tensors[keyPrefix+LayerPrefix(0)+target+suffixA]; found {
			l.targets = append(l.targets, target)
		}
	}
	shapes := l.shapes(config)
	for _, key := range slices.Sorted(maps.Keys(file.Tensors)) {
		if name, found := strings.CutPrefix(key, keyPrefix); !found || shapes[name] == nil {
			return adapter{}, fmt.Errorf("%s: the key %q matches no linear layer that is adapted in every layer of the model", path, key)
		}
	}
	if len(shapes) == 0 {
		return adapter{}, fmt.Errorf("%s has no weights", path)
	}
	a := adapter{l, map[string]safetensors.Tensor{}}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if err := checkTensor(file.Tensors, keyPrefix+name, shapes[name]); err != nil {
			return adapter{}, fmt.Errorf("%s: %w", path, err)
		}
		a.tensors[name] = safetensors.FromFloats(file.Tensors[keyPrefix+name].Floats(), shapes[name]...)
	}
	return a, nil
}

// readMergeable reads an adapter that is to become part of the weights. An empty dir stands for none.
func readMergeable(dir string, config *Config) (adapter, error) {
	if dir == "" {
		return adapter{}, nil
	}
	a, err := readAdapter(dir, config)
	if a.Soft.Count > 0 {
		err = fmt.Errorf("%s holds soft prefixes, which cannot be merged into weights or averaged", dir)
	}
	return a, err
}

// merge is weight + scale·B·A, or weight itself where the adapter has nothing for it.
func (a adapter) merge(name string, weight safetensors.Tensor) safetensors.Tensor {
	layer := strings.TrimSuffix(name, ".weight")
	if _, adapted := a.tensors[layer+suffixA]; !adapted {
		return weight
	}
	matrix := func(t safetensors.Tensor) blas32.General {
		return blas32.General{Rows: t.Dims[0], Cols: t.Dims[1], Stride: t.Dims[1], Data: t.Floats()}
	}
	sum := matrix(weight)
	blas32.Gemm(blas.NoTrans, blas.NoTrans, float32(a.scale()), matrix(a.tensors[layer+suffixB]), matrix(a.tensors[layer+suffixA]), 1, sum)
	return safetensors.FromFloats(sum.Data, weight.Dims...)
}

// LoadAdapter replaces the model's adapter with the one in dir, or with none if dir is empty.
// Unless it is to be trained, it is rounded now as every product would round it.
func (m *Model) LoadAdapter(dir string, trainable bool) error {
	var a adapter
	if dir != "" {
		var err error
		if a, err = readAdapter(dir, m.Config); err != nil {
			return err
		}
	}
	if trainable {
		return m.attach(a, g.F32)
	}
	return m.attach(a, m.DType)
}

// NewAdapter puts an adapter on every linear layer. It starts as PEFT's do: B at zero, so that the
// model is unchanged, and A uniform within one over the root of its input size.
func (m *Model) NewAdapter(rank int, alpha float64, seed int64) error {
	a := adapter{LoRA{Rank: rank, Alpha: alpha, targets: linearLayers}, map[string]safetensors.Tensor{}}
	for name, dims := range a.shapes(m.Config) {
		values := make([]float32, dims[0]*dims[1])
		if strings.HasSuffix(name, suffixA) {
			hash := fnv.New64a()
			hash.Write([]byte(name))
			random, bound := rand.NewPCG(uint64(seed), hash.Sum64()), 1/math.Sqrt(float64(dims[1]))
			for i := range values {
				values[i] = float32(float64(int64(random.Uint64())) / (1 << 63) * bound)
			}
		}
		a.tensors[name] = safetensors.FromFloats(values, dims...)
	}
	return m.attach(a, g.F32)
}

func (m *Model) attach(a adapter, as g.DType) error {
	for _, name := range m.AdapterWeights() {
		m.Weights[name].Free()
		delete(m.Weights, name)
	}
	m.LoRA = a.LoRA
	err := m.upload(m.AdapterWeights(), func(name string) (safetensors.Tensor, g.DType) { return a.tensors[name], as })
	m.describe()
	return err
}

// AdapterWeights lists the names of the adapter's weights, in order.
func (m *Model) AdapterWeights() []string { return slices.Sorted(maps.Keys(m.LoRA.shapes(m.Config))) }

// HasAdapter reports whether the model has an adapter of either kind.
func (m *Model) HasAdapter() bool { return m.LoRA.Rank > 0 || m.LoRA.Soft.Count > 0 }

// SaveAdapter writes the adapter to a folder for PEFT. Base and revision say which model it belongs to.
func (m *Model) SaveAdapter(add folder.Writer, base, revision string) error {
	return m.LoRA.write(add, m.Config, base, revision, func(name string) ([]byte, error) { return m.Weights[name].Data() })
}

func (a adapter) save(add folder.Writer, c *Config, base, revision string) error {
	return a.write(add, c, base, revision, func(name string) ([]byte, error) { return a.tensors[name].Data, nil })
}

func (l LoRA) write(add folder.Writer, c *Config, base, revision string, data func(name string) ([]byte, error)) error {
	config, dims := l.describe(c)
	maps.Copy(config, map[string]any{"task_type": "CAUSAL_LM", "base_model_name_or_path": base, "inference_mode": true})
	if revision != "" {
		config["revision"] = revision
	}
	if err := add.JSON(adapterConfigFile, config); err != nil {
		return err
	}
	return add(adapterWeightsFile, func(w io.Writer) error {
		return safetensors.Write(w, dims, func(key string) ([]byte, error) { return data(strings.TrimPrefix(key, keyPrefix)) })
	})
}

// describe gives the adapter's own settings, and the dimensions of its file's tensors.
func (l LoRA) describe(c *Config) (config map[string]any, dims map[string][]int) {
	if l.Soft.Count > 0 {
		return l.Soft.settings(c), map[string][]int{softName: l.Soft.fileDims(c)}
	}
	var modules []string
	for _, target := range l.targets {
		_, module, _ := strings.Cut(target, ".")
		modules = append(modules, module)
	}
	dims = map[string][]int{}
	for name, d := range l.shapes(c) {
		dims[keyPrefix+name] = d
	}
	return map[string]any{
		"peft_type": "LORA", "r": l.Rank, "lora_alpha": l.Alpha, "use_rslora": l.Stabilized, "target_modules": modules,
		"bias": "none", "lora_dropout": 0, "fan_in_fan_out": false,
	}, dims
}

// IsAdapter reports whether dir holds an adapter.
func IsAdapter(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, adapterConfigFile))
	return err == nil
}

// AdapterBase returns the model that the adapter in dir was trained on.
func AdapterBase(dir string) (name, revision string, err error) {
	var config struct {
		Name     string `json:"base_model_name_or_path"`
		Revision string `json:"revision"`
	}
	path := filepath.Join(dir, adapterConfigFile)
	if err = readJSON(path, &config); err == nil && config.Name == "" {
		err = fmt.Errorf("%s does not name its model in base_model_name_or_path", path)
	}
	if strings.HasPrefix(config.Name, "./") {
		config.Name = cmp.Or(linkedBase(dir), config.Name)
	}
	return config.Name, config.Revision, err
}

// IsAdapterWeight reports whether name is that of one of an adapter's weights.
func IsAdapterWeight(name string) bool {
	return strings.HasSuffix(name, suffixA) || strings.HasSuffix(name, suffixB) || name == softName
}

// WithoutAdapter is the model that the adapter is on. The two share their weights.
func (m *Model) WithoutAdapter() *Model {
	base := &Model{Engine: m.Engine, Config: m.Config, Dir: m.Dir, Weights: maps.Clone(m.Weights)}
	maps.DeleteFunc(base.Weights, func(name string, _ *xla.Buffer) bool { return IsAdapterWeight(name) })
	base.describe()
	return base
}
