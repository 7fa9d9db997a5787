package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// maxSize bounds each size in a config, so that a damaged one is refused before anything is allocated.
const maxSize = 1 << 24

// Config is a model's architecture, from config.json.
type Config struct {
	Vocabulary int     `json:"vocab_size"`
	Hidden     int     `json:"hidden_size"`
	Inner      int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	KeyHeads   int     `json:"num_key_value_heads"`
	HeadSize   int     `json:"head_dim"`
	Context    int     `json:"max_position_embeddings"`
	NormEps    float64 `json:"rms_norm_eps"`
	Tied       bool    `json:"tie_word_embeddings"`
	PadID      int     `json:"pad_token_id"` // -1 if there is none

	Windows []int   `json:"-"` // for each layer, how many tokens it looks back over; 0 is all
	StopIDs []int32 `json:"-"` // from generation_config.json too

	frequencies []float32 // of RoPE
	biased      []string  // the linear layers that have a bias
	headNorm    bool      // RMSNorm on each head of the queries and keys
}

// configFile is all that we read of config.json, in the layouts of transformers 4 and 5.
type configFile struct {
	Config
	rope
	Type          string          `json:"model_type"`
	Architectures []string        `json:"architectures"`
	Activation    string          `json:"hidden_act"`
	Quantization  map[string]any  `json:"quantization_config"`
	AttentionBias bool            `json:"attention_bias"`
	MLPBias       bool            `json:"mlp_bias"`
	Window        *int            `json:"sliding_window"`
	UseWindow     bool            `json:"use_sliding_window"`
	FullLayers    int             `json:"max_window_layers"`
	LayerTypes    []string        `json:"layer_types"`
	EOS           json.RawMessage `json:"eos_token_id"`
}

// A family says what its models have beyond the sizes. Defaults are those of transformers.
type family struct {
	class    string
	defaults string
	finish   func(*configFile) error
}

var families = map[string]family{
	"llama": {"LlamaForCausalLM", `{"max_position_embeddings": 2048}`, func(f *configFile) error {
		if f.AttentionBias {
			f.biased = attentionLayers
		}
		if f.MLPBias {
			f.biased = slices.Concat(f.biased, mlpLayers)
		}
		return nil
	}},
	"mistral": {"MistralForCausalLM", `{"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096}`, func(f *configFile) error {
		if f.LayerTypes != nil {
			return errors.New("layer_types is not supported for mistral")
		}
		if f.Window != nil {
			f.Windows = slices.Repeat([]int{*f.Window}, f.Layers)
		}
		return nil
	}},
	"qwen2": {"Qwen2ForCausalLM", `{` + qwenDefaults + `}`, func(f *configFile) error {
		f.biased = attentionLayers[:3]
		return f.qwenWindows()
	}},
	"qwen3": {"Qwen3ForCausalLM", `{"head_dim": 128, ` + qwenDefaults + `}`, func(f *configFile) error {
		f.headNorm = true
		if f.AttentionBias {
			f.biased = attentionLayers
		}
		return f.qwenWindows()
	}},
}

const qwenDefaults = `"max_position_embeddings": 32768, "num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28`

func (f *configFile) qwenWindows() error {
	windowed := f.UseWindow && f.Window != nil
	if f.LayerTypes != nil && len(f.LayerTypes) != f.Layers {
		return fmt.Errorf("layer_types has %d entries for %d layers", len(f.LayerTypes), f.Layers)
	}
	for i := range f.Windows {
		switch {
		case f.LayerTypes == nil && windowed && i >= f.FullLayers, f.LayerTypes != nil && windowed && f.LayerTypes[i] == "sliding_attention":
			f.Windows[i] = *f.Window
		case f.LayerTypes != nil && f.LayerTypes[i] != "full_attention":
			return fmt.Errorf("layer type %q is not supported with these sliding window settings", f.LayerTypes[i])
		}
	}
	return nil
}

// ReadConfig reads the model in dir, and refuses by name what is not supported.
func ReadConfig(dir string) (*Config, error) {
	path := filepath.Join(dir, "config.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a model: it has no config.json", dir)
	} else if err != nil {
		return nil, err
	}
	config, err := ParseConfig(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var generation struct {
		EOS json.RawMessage `json:"eos_token_id"`
	}
	path = filepath.Join(dir, "generation_config.json")
	if err := readJSON(path, &generation); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := config.addStopIDs(generation.EOS); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// unmarshal names a value of the wrong type in the file's terms, not in Go's.
func unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	wrong, isType := errors.AsType[*json.UnmarshalTypeError](err)
	if !isType {
		return err
	} else if wrong.Field == "" {
		return fmt.Errorf("it holds a JSON %s, not an object", wrong.Value)
	}
	want := cmp.Or(map[reflect.Kind]string{
		reflect.Int: "a whole number with no point", reflect.Float64: "a number", reflect.Bool: "true or false", reflect.String: "text", reflect.Slice: "a list",
	}[wrong.Type.Kind()], "an object")
	return fmt.Errorf("%s is a JSON %s, and must be %s", wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], wrong.Value, want)
}

// ParseConfig reads the text of config.json.
func ParseConfig(data []byte) (*Config, error) {
	var head struct {
		Type string `json:"model_type"`
	}
	if err := unmarshal(data, &head); err != nil {
		return nil, err
	}
	kind, known := families[head.Type]
	if !known {
		return nil, fmt.Errorf("model_type %q is not supported; these are: %s", head.Type, strings.Join(slices.Sorted(maps.Keys(families)), ", "))
	}
	f := configFile{Config: Config{NormEps: 1e-6, PadID: -1}, Activation: "silu"}
	if err := errors.Join(json.Unmarshal([]byte(kind.defaults), &f), unmarshal(data, &f)); err != nil {
		return nil, err
	}
	switch {
	case len(f.Architectures) > 0 && !slices.Contains(f.Architectures, kind.class):
		return nil, fmt.Errorf("the architecture %q is not supported; for model_type %s, only %s is", f.Architectures[0], f.Type, kind.class)
	case f.Activation != "silu" && f.Activation != "swish":
		return nil, fmt.Errorf("hidden_act %q is not supported; only silu is", f.Activation)
	case f.Quantization != nil:
		return nil, errors.New("quantization_config is not supported; use the model's unquantized weights")
	case f.NormEps < 0:
		return nil, fmt.Errorf("rms_norm_eps is %g", f.NormEps)
	case f.Window != nil && *f.Window < 0:
		return nil, fmt.Errorf("sliding_window is %d", *f.Window)
	}
	if err := f.checkSizes(); err != nil {
		return nil, err
	}
	var err error
	if f.frequencies, err = f.waves(f.HeadSize); err != nil {
		return nil, err
	}
	f.Windows = make([]int, f.Layers)
	if err := kind.finish(&f); err != nil {
		return nil, err
	}
	return &f.Config, f.addStopIDs(f.EOS)
}

func (c *Config) checkSizes() error {
	if c.KeyHeads == 0 {
		c.KeyHeads = c.Heads
	}
	if c.HeadSize == 0 && c.Heads > 0 {
		c.HeadSize = c.Hidden / c.Heads
	}
	for _, size := range []struct {
		name         string
		value, limit int
	}{
		{"vocab_size", c.Vocabulary, maxSize}, {"hidden_size", c.Hidden, maxSize}, {"intermediate_size", c.Inner, maxSize},
		{"num_hidden_layers", c.Layers, 1 << 12}, {"num_attention_heads", c.Heads, maxSize}, {"num_key_value_heads", c.KeyHeads, maxSize},
		{"head_dim", c.HeadSize, 1 << 10}, {"max_position_embeddings", c.Context, maxSize},
	} {
		if size.value < 1 || size.value > size.limit {
			return fmt.Errorf("%s is missing or not between 1 and %d", size.name, size.limit)
		}
	}
	if c.Heads%c.KeyHeads != 0 || c.HeadSize%2 != 0 {
		return fmt.Errorf("%d heads of size %d over %d key heads are not supported", c.Heads, c.HeadSize, c.KeyHeads)
	}
	return nil
}

// addStopIDs takes an id, a list of them, or nothing.
func (c *Config) addStopIDs(raw json.RawMessage) error {
	if raw == nil || string(raw) == "null" {
		return nil
	}
	ids := []int32{0}
	if json.Unmarshal(raw, &ids[0]) != nil && json.Unmarshal(raw, &ids) != nil {
		return errors.New("eos_token_id is neither a token id nor a list of them")
	}
	c.StopIDs = append(c.StopIDs, ids...)
	return nil
}
