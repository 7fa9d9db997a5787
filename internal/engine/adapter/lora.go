package adapter

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// PEFT's names for LoRA.
const (
	loraType  = "LORA"
	keyPrefix = "base_model.model."
	suffixA   = ".lora_A.weight"
	suffixB   = ".lora_B.weight"
)

// LoRA adds scale·B·A to the matrix of each linear module that it targets. A is [Rank, in], and B is [out, Rank].
type LoRA struct {
	Rank       int     `json:"r"`
	Alpha      float64 `json:"lora_alpha"`
	Stabilized bool    `json:"use_rslora"`
	// Targets are the last parts of the modules' names, such as q_proj. They are adapted in every layer.
	Targets []string `json:"-"`
}

// NewLoRA returns an adapter for every linear module, initialized as in PEFT: B is zero,
// so that the model is unchanged, and A is uniform within ±1/√in.
func NewLoRA(config *model.Config, rank int, alpha float64, seed int64) Stored {
	everyModule := func(string) bool { return true }
	lora := LoRA{Rank: rank, Alpha: alpha, Targets: targetsWhere(config, everyModule)}
	tensors := map[string]safetensors.Tensor{}
	for name, dims := range lora.Shapes(config) {
		values := make([]float32, dims[0]*dims[1])
		if strings.HasSuffix(name, suffixA) {
			fillUniform(values, 1/math.Sqrt(float64(dims[1])), seed, name)
		}
		tensors[name] = safetensors.FromFloats(values, dims...)
	}
	return Stored{Adapter: lora, Tensors: tensors}
}

// fillUniform draws values within ±bound. Each weight's name seeds its own generator, so the weights' order is free.
func fillUniform(values []float32, bound float64, seed int64, name string) {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	random := rand.NewPCG(uint64(seed), hash.Sum64())
	for i := range values {
		unit := float64(int64(random.Uint64())) / (1 << 63)
		values[i] = float32(unit * bound)
	}
}

func (l LoRA) scale() float64 {
	if l.Stabilized {
		return l.Alpha / math.Sqrt(float64(l.Rank))
	}
	return l.Alpha / float64(l.Rank)
}

func (l LoRA) String() string { return fmt.Sprintf("an adapter of rank %d", l.Rank) }

// Shapes implements [model.Adapter].
func (l LoRA) Shapes(config *model.Config) map[string][]int {
	shapes := map[string][]int{}
	for _, weight := range config.Weights() {
		module := moduleOf(weight.Name)
		if weight.IsLinear && slices.Contains(l.Targets, targetOf(module)) {
			shapes[module+suffixA] = []int{l.Rank, weight.Dims[1]}
			shapes[module+suffixB] = []int{weight.Dims[0], l.Rank}
		}
	}
	return shapes
}

// AdaptLinear implements [model.Adapter]. A and B stay nil in a module that is not among the Targets.
func (l LoRA) AdaptLinear(s model.Scope, module string, linear nn.Linear) nn.Linear {
	linear.A = s.Weight(module + suffixA)
	linear.B = s.Weight(module + suffixB)
	linear.Scale = l.scale()
	return linear
}

// Embed implements [model.Adapter].
func (LoRA) Embed(_ model.Scope, tokens *g.Node, lookup func(*g.Node) *g.Node) *g.Node {
	return lookup(tokens)
}

func (l LoRA) peftConfig(*model.Config) map[string]any {
	return map[string]any{
		"peft_type":      loraType,
		"r":              l.Rank,
		"lora_alpha":     l.Alpha,
		"use_rslora":     l.Stabilized,
		"target_modules": l.Targets,
		"bias":           "none",
		"lora_dropout":   0,
		"fan_in_fan_out": false,
	}
}

func (LoRA) inFile(name string, dims []int) (string, []int) { return keyPrefix + name, dims }

func moduleOf(weight string) string { return strings.TrimSuffix(weight, model.WeightSuffix) }

func targetOf(module string) string { return module[strings.LastIndex(module, ".")+1:] }

// targetsWhere lists the targets of the linear modules that pass a test, in the order of the forward pass.
func targetsWhere(config *model.Config, passes func(module string) bool) []string {
	var targets []string
	for _, weight := range config.Weights() {
		module := moduleOf(weight.Name)
		if weight.IsLinear && !slices.Contains(targets, targetOf(module)) && passes(module) {
			targets = append(targets, targetOf(module))
		}
	}
	return targets
}

// readLoRA takes the targets from the keys of the weights, as target_modules may be a pattern.
func readLoRA(configPath string, keys []string, config *model.Config) (Adapter, error) {
	if err := refuseUnsupported(configPath); err != nil {
		return nil, err
	}
	lora := LoRA{Rank: 8, Alpha: 8} // PEFT's defaults
	if err := jsonfile.Read(configPath, &lora); err != nil {
		return nil, err
	}
	if lora.Rank < 1 {
		return nil, fmt.Errorf("%s: r is %d", configPath, lora.Rank)
	}
	lora.Targets = targetsWhere(config, func(module string) bool {
		return slices.Contains(keys, keyPrefix+module+suffixA)
	})
	shapes := lora.Shapes(config)
	for _, key := range keys {
		name, hasPrefix := strings.CutPrefix(key, keyPrefix)
		if !hasPrefix || shapes[name] == nil {
			return nil, fmt.Errorf("the adapter of %s does not fit the model: the key %q matches no linear layer",
				configPath, key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		// A module that has only one of A and B is a damaged file, which readTensors reports.
		module, isA := strings.CutSuffix(name, suffixA)
		if isA && !slices.Contains(keys, keyPrefix+name) && !slices.Contains(keys, keyPrefix+module+suffixB) {
			return nil, fmt.Errorf("the adapter of %s does not cover %s; "+
				"it must cover the same linear layers in every layer of the model", configPath, module)
		}
	}
	return lora, nil
}

// unsupportedKeys are the settings of adapter_config.json that would change the arithmetic.
var unsupportedKeys = []string{
	"use_dora", "rank_pattern", "alpha_pattern", "modules_to_save", "layers_to_transform", "layer_replication",
	"lora_bias", "target_parameters", "trainable_token_indices", "fan_in_fan_out", "use_qalora",
	"alora_invocation_tokens", "arrow_config", "use_bdlora",
}

func refuseUnsupported(configPath string) error {
	var settings map[string]any
	if err := jsonfile.Read(configPath, &settings); err != nil {
		return err
	}
	for _, key := range unsupportedKeys {
		value, _ := json.Marshal(settings[key]) // a value decoded from JSON always encodes
		if !slices.Contains([]string{"null", "false", "{}", "[]"}, string(value)) {
			return fmt.Errorf("%s: %s is not supported", configPath, key)
		}
	}
	initialization, _ := settings["init_lora_weights"].(string)
	if !slices.Contains([]string{"", "gaussian", "eva", "orthogonal"}, initialization) {
		return fmt.Errorf("%s: init_lora_weights %q is not supported, as it alters the base model",
			configPath, initialization)
	}
	return nil
}
