package model_test

import (
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/generate"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ patch, want string }{
		{`{"model_type": "no-such"}`, `model_type "no-such" is not supported; these are: `},
		{`{"model_type": "no-such"}`, "qwen2, qwen3"},
		{`{"architectures": ["LlamaForQuestionAnswering"]}`, `"LlamaForQuestionAnswering" is not supported`},
		{`{"hidden_act": "gelu"}`, `hidden_act "gelu"`},
		{`{"quantization_config": {"bits": 4}}`, "quantization_config"},
		{`{"rope_scaling": {"type": "dynamic", "factor": 4}}`, `RoPE scaling "dynamic" is not supported`},
		{`{"rope_scaling": {"rope_type": "llama3", "factor": 4}}`, "are incomplete"},
		{`{"partial_rotary_factor": 0.5}`, "partial_rotary_factor"},
		{`{"rope_theta": 0}`, "rope_theta is 0"},
		{`{"rms_norm_eps": -1}`, "rms_norm_eps is -1"},
		{`{"head_dim": 16.5}`, "head_dim is a JSON number 16.5, and must be a whole number"},
		{`{"num_key_value_heads": 4}`, "6 heads of size 16 over 4 key heads"},
		{`{"num_hidden_layers": 1000000000}`, "num_hidden_layers is missing or not between"},
		{`{"eos_token_id": "2"}`, "eos_token_id"},
		{`{"num_hidden_layers": 3}`, "the weight model.layers.2.input_layernorm.weight is missing"},
		{`{"num_hidden_layers": 1}`, `the weight "model.layers.1.input_layernorm.weight" has no place`},
		{`{"mlp_bias": false}`, `down_proj.bias" has no place`},
		{`{"tie_word_embeddings": false}`, "lm_head.weight is missing"},
		{`{"vocab_size": 276}`, "has shape [275 36], and the config calls for [276 36]"},
	} {
		_, err := mt.Runtime(t, "f32").Load(mt.Altered(t, "llama", model.ConfigFile, c.patch))
		mt.WantError(t, err, c.want)
	}
}

func TestAShardOutsideTheFolderIsRefused(t *testing.T) {
	dir := mt.Altered(t, "mistral", "model.safetensors.index.json", `{"weight_map": {"a": "../b.safetensors"}}`)
	_, err := mt.Runtime(t, "f32").Load(dir)
	mt.WantError(t, err, "outside the model's folder")
}

func TestEveryStopIDIsRead(t *testing.T) {
	dir := mt.Altered(t, "llama", "generation_config.json", `{"eos_token_id": [9, 11]}`)
	config := mt.Must(model.ReadConfig(dir))(t)
	if !slices.Equal(config.StopIDs, []int32{2, 9, 11}) {
		t.Errorf("got %v", config.StopIDs)
	}
}

func TestOnlyLayersThatAreAlikeShareAProgram(t *testing.T) {
	config := mt.Must(model.ParseConfig([]byte(`{
		"model_type": "qwen2", "vocab_size": 16, "hidden_size": 16, "intermediate_size": 16,
		"num_attention_heads": 1, "num_key_value_heads": 1, "num_hidden_layers": 4,
		"use_sliding_window": true, "sliding_window": 8,
		"layer_types": ["full_attention", "sliding_attention", "full_attention", "sliding_attention"]}`)))(t)
	m := mt.Must(mt.Runtime(t, "f32").Zeros(config, false))(t)
	defer m.Free()
	if !slices.Equal(m.LayerKinds, []int{0, 1, 0, 1}) {
		t.Errorf("got %v", m.LayerKinds)
	}
}

func TestAVectorCanTakeThePlaceOfAToken(t *testing.T) {
	m := mt.Trainable(t, mt.Runtime(t, "f32"), "llama")
	vector := slices.Repeat([]float32{0.25}, m.HiddenSize)
	var tokens model.Tokens
	tokens.Add(7, 0, nn.Context{})
	tokens.AddEmbedding(vector, 1, nn.Context{})
	in := m.Upload(&tokens, model.Layout{Size: nn.PageSize, Pages: 1, Consecutive: true})
	defer in.Free()

	graph := m.NewGraph(in)
	outputs := g.Named{"states": graph.Embed(in.Param(model.TokensInput))}
	values := maps.Clone(m.Weights)
	maps.Copy(values, in.Values)
	got := mt.Compute(t, outputs, values)["states"][:2*m.HiddenSize]
	table := mt.Must(m.Weights[m.Embedding.Name+model.WeightSuffix].Floats())(t)
	if want := slices.Concat(table[7*m.HiddenSize:][:m.HiddenSize], vector); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheSizeOfAQueryNormChoosesEachHeadOrTheWholeProjection(t *testing.T) {
	runtime := mt.Runtime(t, "f32")
	config := mt.Must(model.ReadConfig(mt.Dir(t, "qwen3")))(t)
	layer := config.Layers[0].(model.DecoderLayer)
	layer.Attention.QNorm.Size = layer.Attention.Q.Out
	m := mt.Must(runtime.Zeros(config, true))(t)
	defer m.Free()
	spy := &normSpy{Ops: m.Ops}
	m.Ops = spy

	var tokens model.Tokens
	tokens.Add(7, 0, nn.Context{})
	in := m.Upload(&tokens, model.Layout{Size: nn.PageSize, Pages: 1, Consecutive: true})
	defer in.Free()
	m.NewGraph(in).Layer(0, g.Zeros(g.F32.Of(in.Size, m.HiddenSize)), nil)
	want := []int{m.HiddenSize, layer.Attention.Q.Out, layer.Attention.HeadDim, m.HiddenSize}
	if !slices.Equal(spy.widths, want) {
		t.Errorf("the norms are over %v values, want %v", spy.widths, want)
	}
}

// A normSpy records the size of the axis that each norm normalises.
type normSpy struct {
	nn.Ops
	widths []int
}

func (n *normSpy) Norm(x *g.Node, norm nn.Norm) *g.Node {
	n.widths = append(n.widths, x.Dims[len(x.Dims)-1])
	return n.Ops.Norm(x, norm)
}

// A header's length decides where in a page the weights start, and so whether they can be mapped.
func TestWeightsAtAnyOffsetGiveTheSameTokens(t *testing.T) {
	for _, name := range []string{"llama", "qwen3"} {
		golden := mt.ReadGolden(t, name)
		for _, spaces := range []int{0, 1, 2, 4, 8} {
			dir := mt.Altered(t, name, model.ConfigFile, `{}`)
			mt.Rewrite(t, filepath.Join(dir, model.WeightsFile), func(data []byte) []byte {
				size := int(binary.LittleEndian.Uint64(data))
				binary.LittleEndian.PutUint64(data, uint64(size+spaces))
				return slices.Insert(data, 8+size, []byte(strings.Repeat(" ", spaces))...)
			})
			m := mt.Must(mt.Runtime(t, "f32").Load(dir))(t)
			greedy := generate.Sampler{Settings: generate.Settings{Sampling: nn.Sampling{TopP: 1}, MaxTokens: 24}, Model: m}
			got := mt.Must(greedy.Sample(t.Context(), []generate.Request{{Prompt: golden.Examples[0].Prompt}}, nil))(t)
			if !slices.Equal(got[0].Tokens, golden.Greedy[0]) {
				t.Errorf("%s after %d more bytes: got %v", name, spaces, got[0].Tokens)
			}
			m.Free()
		}
	}
}
