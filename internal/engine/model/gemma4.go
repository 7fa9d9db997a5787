package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

var gemma4TextFamily = family{
	modelType: "gemma4_text",
	class:     "Gemma4ForCausalLM",
	defaults:  func() familyConfig { return new(gemma4Defaults()) },
}

var gemma4Family = family{
	modelType: "gemma4",
	class:     "Gemma4ForConditionalGeneration",
	defaults: func() familyConfig {
		return &gemma4VisionConfig{Text: gemma4Defaults(), TiedEmbeddings: true}
	},
}

// gemma4Config is Gemma 3 with plain norms, a norm on the values, and scores that are not scaled.
// Its layers with full attention have larger heads. gemma4_layer.go and gemma4_experts.go have the rest.
type gemma4Config struct {
	gemmaConfig
	Bidirectional string `json:"use_bidirectional_attention"` // "vision" changes nothing for text

	HasExperts    bool `json:"enable_moe_block"`
	Experts       int  `json:"num_experts"`
	ActiveExperts int  `json:"top_k_experts"`
	ExpertWidth   int  `json:"moe_intermediate_size"`

	// These three are for the layers with full attention. If PerLayer is present, it replaces the two sizes.
	GlobalHeadDim  int  `json:"global_head_dim"`
	GlobalKVHeads  int  `json:"num_global_key_value_heads"` // it counts only with ValuesFromKeys
	ValuesFromKeys bool `json:"attention_k_eq_v"`

	SharingLayers int  `json:"num_kv_shared_layers"` // so many last layers read the keys and values of earlier ones
	DoubleWideMLP bool `json:"use_double_wide_mlp"`  // in those layers

	LayerInputSize  int `json:"hidden_size_per_layer_input"`
	LayerInputVocab int `json:"vocab_size_per_layer_input"`
}

func gemma4Defaults() gemma4Config {
	config := gemma4Config{gemmaConfig: gemmaDefaults(), GlobalHeadDim: 512, LayerInputSize: 256, LayerInputVocab: 262144}
	config.VocabSize = 262144
	config.Layers = 30
	config.SlidingWindow = new(512)
	config.ropePerLayerType = true
	config.readsPerLayer = true
	return config
}

func (c *gemma4Config) check() error {
	switch {
	case c.Bidirectional == "all":
		return errBidirectional
	case c.HasExperts && (c.ActiveExperts < 1 || c.ActiveExperts > c.Experts):
		return fmt.Errorf("top_k_experts is %d, and there are %d experts", c.ActiveExperts, c.Experts)
	case c.Scaling != nil:
		return errors.New("rope_scaling is not supported for Gemma 4, whose code reads only rope_parameters")
	case c.SharingLayers < 0:
		return fmt.Errorf("num_kv_shared_layers is %d", c.SharingLayers)
	case c.LayerInputSize < 0 || c.LayerInputSize > maxSize:
		return fmt.Errorf("hidden_size_per_layer_input is %d", c.LayerInputSize)
	case c.LayerInputSize > 0 && (c.LayerInputVocab < c.VocabSize || c.LayerInputVocab > maxSize):
		return errors.New("vocab_size_per_layer_input must cover the vocabulary")
	}
	return nil
}

func (c *gemma4Config) build() (*Config, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	c.Parameters = cmp.Or(c.Parameters, &ropeScaling{
		FullAttention: &ropeScaling{Type: "proportional", PartialRotary: 0.25},
	})
	stream := &gemma4Stream{hiddenSize: c.HiddenSize, inputSize: c.LayerInputSize, layers: c.Layers}
	var layers []gemma4Layer
	config, err := c.buildGemma(func(i int, _ DecoderLayer) (Layer, error) {
		layer, err := c.newLayer(i, stream)
		layers = append(layers, layer)
		return layer, err
	})
	if err != nil {
		return nil, err
	}
	if err := stream.shareKeys(layers); err != nil {
		return nil, err
	}
	for i, layer := range layers {
		config.Layers[i] = layer
		if layer.attention().KeysFromEarlierLayer { // the files may still have the weights that this leaves unused
			for _, unused := range []string{"k_proj.", "v_proj.", "k_norm."} {
				config.FileNames.Carried = append(config.FileNames.Carried, config.LayerPrefix(i)+"self_attn."+unused)
			}
		}
	}
	config.sideChannels = stream.sideChannels()
	if config.sideChannels > 0 {
		config.Embedding.Then = c.newStreamStart(stream, config.Embedding)
	}
	return config, nil
}

func (c *gemma4Config) newLayer(i int, stream *gemma4Stream) (gemma4Layer, error) {
	const period = 6
	typ, window, err := c.attentionOf(i, c.Layers, period)
	if err != nil {
		return gemma4Layer{}, err
	}
	if i == c.Layers-1 { // whatever layer_types says
		typ = fullAttention
		window = 0
	}
	sharesKeys := i >= c.Layers-c.SharingLayers
	sizes, err := c.sizesOf(i, typ)
	if err != nil {
		return gemma4Layer{}, err
	}
	if sharesKeys && c.DoubleWideMLP {
		sizes.IntermediateSize *= 2
	}
	thetas := map[layerType]float64{fullAttention: 1e6, slidingAttention: 1e4}
	rope, err := c.newRopeOfLayerType(typ, thetas[typ], sizes.HeadDim)
	if err != nil {
		return gemma4Layer{}, err
	}

	layer := sizes.plainLayer(rope)
	layer.Attention.setBiases(c.AttentionBias)
	layer.Attention.Window = window
	layer.Attention.Scale = 1
	layer.Attention.QNorm = sizes.headNorm("self_attn.q_norm")
	layer.Attention.KNorm = sizes.headNorm("self_attn.k_norm")
	layer.Attention.NormalizesValues = true
	layer.Attention.ValuesFromKeys = c.ValuesFromKeys && typ == fullAttention
	layer.Attention.KeysFromEarlierLayer = sharesKeys
	block := c.withFourNorms(layer)
	if c.HasExperts {
		block.MLPNorm = nil
		block.MLP, err = c.newMixture(layer.MLP)
	}
	return gemma4Layer{
		Block:           block,
		InputGate:       Linear{Name: "per_layer_input_gate", In: c.HiddenSize, Out: c.LayerInputSize},
		InputProjection: Linear{Name: "per_layer_projection", In: c.LayerInputSize, Out: c.HiddenSize},
		InputNorm:       c.norm("post_per_layer_input_norm"),
		typ:             typ,
		stream:          stream,
	}, err
}

// sizesOf returns the settings with the sizes of layer i's heads.
func (c *gemma4Config) sizesOf(i int, typ layerType) (decoderConfig, error) {
	sizes := c.decoderConfig
	if c.PerLayer == nil && typ == fullAttention {
		sizes.HeadDim = c.GlobalHeadDim
		if c.ValuesFromKeys {
			sizes.KVHeads = cmp.Or(c.GlobalKVHeads, c.KVHeads)
		}
	}
	fields := map[string]*int{"head_dim": &sizes.HeadDim, "num_key_value_heads": &sizes.KVHeads}
	for _, layer := range slices.Sorted(maps.Keys(c.PerLayer)) {
		number, err := strconv.Atoi(layer)
		if err != nil {
			return sizes, fmt.Errorf("per_layer_config has the key %q, which is not the number of a layer", layer)
		}
		if number != i {
			continue
		}
		for key, value := range c.PerLayer[layer] {
			if fields[key] == nil || json.Unmarshal(value, fields[key]) != nil {
				return sizes, fmt.Errorf("%s = %s in per_layer_config is not supported", key, value)
			}
		}
	}
	err := sizes.complete()
	return sizes, err
}

func (c *gemma4Config) newStreamStart(stream *gemma4Stream, tokens Embedding) gemma4StreamStart {
	allInputs := c.Layers * c.LayerInputSize
	return gemma4StreamStart{
		Table: Embedding{
			Name:      c.prefix + "embed_tokens_per_layer",
			VocabSize: c.LayerInputVocab,
			Size:      allInputs,
			PadID:     tokens.PadID,
		},
		Projection: Linear{Name: c.prefix + "per_layer_model_projection", In: c.HiddenSize, Out: allInputs},
		Norm:       RMSNorm{Name: c.prefix + "per_layer_projection_norm", Size: c.LayerInputSize, Eps: c.NormEps},
		stream:     stream,
	}
}

// gemma4VisionConfig is Gemma 4 with towers for pictures and sound.
type gemma4VisionConfig struct {
	Text           gemma4Config `json:"text_config"`
	TiedEmbeddings bool         `json:"tie_word_embeddings"`
}

func (c *gemma4VisionConfig) build() (*Config, error) {
	c.Text.prefix = textUnderTowers
	c.Text.TiedEmbeddings = c.TiedEmbeddings
	config, err := c.Text.build()
	if err != nil {
		return nil, err
	}
	config.FileNames.Carried = append(config.FileNames.Carried,
		"model.vision_tower.", "model.vision_embedder.", "model.embed_vision.", "model.audio_tower.", "model.embed_audio.")
	return config, nil
}
