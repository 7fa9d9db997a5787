package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// ConfigFile describes the architecture in a model's folder.
const ConfigFile = "config.json"

// Config is a model's architecture: its modules, without their weights.
type Config struct {
	VocabSize    int
	HiddenSize   int
	MaxPositions int     // the longest text that the model can read
	StopIDs      []int32 // merged from config.json and generation_config.json

	Embedding Embedding
	Layers    []Layer
	LayerList string // the weights of layer i have names that start with LayerList.i
	FinalNorm Norm
	Heads     map[string]Head // by name, such as LanguageHead
	Logits    nn.Logits       // of the LanguageHead
	FileNames FileNames
	classification

	contextNote  string            // if not empty, it tells the user why MaxPositions is less than config.json says
	sideChannels int               // see StreamSize
	source       [sha256.Size]byte // a hash of config.json, which identifies the architecture
	whole        *Config           // set if this is one device's part of an architecture; see Split
}

// A Layer is one block of a model. The layers of one model may differ in structure.
type Layer interface {
	// Weights declares the tensors that Forward reads.
	Weights() []Weight
	// Inputs declares the per-token inputs that Forward reads besides the hidden states, such as RoPE angles.
	Inputs() []TokenInput
	// Heads declares the shape of the layer's attention, for which a GPU's kernels are checked.
	// It is the zero value in a layer without attention.
	Heads() nn.Heads
	// EmptyCache declares the state that the layer keeps while sampling, such as a KV cache, for a number of pages.
	EmptyCache(ops nn.Ops, pages int) g.Named
	// ActivationBytes estimates the memory that the layer saves for the backward pass, for one token.
	// It must be above 0.
	// The trainer uses it only to size micro-batches, so a wrong value changes results only by rounding.
	// Too low a value risks running out of memory. Too high a value costs time, as micro-batches get smaller.
	ActivationBytes(matmulType g.DType) int
	// Forward takes the residual stream [T, Hidden] through the layer.
	Forward(s Scope, x *g.Node) *g.Node
}

// StreamSize is the width of what one layer passes to the next. Its first HiddenSize values are the hidden state.
// The rest, if any, carry other values to later layers, such as keys that several layers share.
func (c *Config) StreamSize() int { return c.HiddenSize + c.sideChannels }

// CountWeights returns the number of elements in all the weights.
func (c *Config) CountWeights() int {
	count := 0
	for _, weight := range c.Weights() {
		count += g.F32.Of(weight.Dims...).Len()
	}
	return count
}

// LayerPrefix returns the prefix of the names of layer i's weights, such as "model.layers.3.".
func (c *Config) LayerPrefix(i int) string { return fmt.Sprintf("%s.%d.", c.LayerList, i) }

// Weights lists every module's weights, with their full names and in the order of the forward pass.
func (c *Config) Weights() []Weight {
	weights := c.Embedding.Weights()
	for i, layer := range c.Layers {
		for _, weight := range layer.Weights() {
			weight.Name = c.LayerPrefix(i) + weight.Name
			weights = append(weights, weight)
		}
	}
	weights = append(weights, c.FinalNorm.Weights()...)
	for _, head := range c.Heads {
		if !head.Tied {
			weights = append(weights, Weight{Name: head.Name + WeightSuffix, Dims: []int{head.Outputs, c.HiddenSize}})
		}
	}
	return append(weights, c.classifierWeights()...)
}

// Shapes gives the dimensions of each of the Weights by name.
func (c *Config) Shapes() map[string][]int {
	shapes := map[string][]int{}
	for _, weight := range c.Weights() {
		shapes[weight.Name] = weight.Dims
	}
	return shapes
}

// ReadConfig reads the architecture of the model in dir. If a setting is not supported, the error names it.
func ReadConfig(dir string) (*Config, error) {
	path := filepath.Join(dir, ConfigFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a model: it has no %s", dir, ConfigFile)
	}
	if err != nil {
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
	if err := jsonfile.Read(path, &generation); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := config.addStopIDs(generation.EOS); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// textKeys are those that mean the same in every family. A model with a vision tower may have them in two places.
type textKeys struct {
	EOS      json.RawMessage `json:"eos_token_id"`
	IsCausal *bool           `json:"is_causal"`
}

func (k textKeys) isBidirectional() bool { return k.IsCausal != nil && !*k.IsCausal }

// ParseConfig reads the text of config.json.
func ParseConfig(data []byte) (*Config, error) {
	var common struct {
		ModelType     string         `json:"model_type"`
		Architectures []string       `json:"architectures"`
		Quantization  map[string]any `json:"quantization_config"`
		Text          textKeys       `json:"text_config"`
		textKeys
	}
	if err := jsonfile.Unmarshal(data, &common); err != nil {
		return nil, err
	}
	family, err := findFamily(common.ModelType)
	if err != nil {
		return nil, err
	}
	if err := family.checkClass(common.Architectures); err != nil {
		return nil, err
	}
	if common.isBidirectional() || common.Text.isBidirectional() {
		return nil, errors.New("is_causal is false, and only causal models are supported")
	}
	method := common.Quantization["quant_method"]
	if common.Quantization != nil && (family.quantization == "" || method != family.quantization) {
		return nil, errors.New("quantization_config is not supported; use the model's unquantized weights")
	}
	settings := family.defaults()
	if err := jsonfile.Unmarshal(data, settings); err != nil {
		return nil, err
	}
	config, err := settings.build()
	if err != nil {
		return nil, err
	}
	if err := config.readClassifier(data, family.class); err != nil {
		return nil, err
	}
	config.fitContext()
	config.source = sha256.Sum256(data)
	return config, cmp.Or(config.addStopIDs(common.EOS), config.addStopIDs(common.Text.EOS))
}

// addStopIDs adds the value of eos_token_id to StopIDs. The value is an id, a list of ids, or absent.
func (c *Config) addStopIDs(value json.RawMessage) error {
	var list []int32
	if value == nil || json.Unmarshal(value, &list) == nil {
		c.StopIDs = append(c.StopIDs, list...)
		return nil
	}
	var id int32
	if json.Unmarshal(value, &id) != nil {
		return errors.New("eos_token_id is neither a token id nor a list of them")
	}
	c.StopIDs = append(c.StopIDs, id)
	return nil
}
