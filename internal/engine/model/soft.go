package model

import (
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// PEFT's names for prompt tuning.
const (
	softType = "PROMPT_TUNING"
	softName = "prompt_embeddings"
)

// MaxSoftTokens bounds the vectors in all of an adapter's soft prefixes.
const MaxSoftTokens = 1 << 16

// Soft is a pool of prefixes, each of Length trained vectors. To the forward pass those are
// tokens, with the ids that follow the vocabulary.
type Soft struct {
	Count  int `json:"num_prefixes"`
	Length int `json:"num_virtual_tokens"`
}

func readSoft(path string) (LoRA, error) {
	s := Soft{Count: 1}
	if err := readJSON(path, &s); err != nil {
		return LoRA{}, err
	} else if min(s.Count, s.Length) < 1 || s.Count > MaxSoftTokens/s.Length {
		return LoRA{}, fmt.Errorf("%s: %d prefixes of %d tokens; there must be from 1 to %d tokens in all", path, s.Count, s.Length, MaxSoftTokens)
	}
	return LoRA{Soft: s}, nil
}

// fileDims are PEFT's for a single prefix, which is all that it can read.
func (s Soft) fileDims(c *Config) []int {
	if s.Count == 1 {
		return []int{s.Length, c.Hidden}
	}
	return []int{s.Count, s.Length, c.Hidden}
}

func (s Soft) settings(c *Config) map[string]any {
	config := map[string]any{"peft_type": softType, "num_virtual_tokens": s.Length, "token_dim": c.Hidden, "num_transformer_submodules": 1}
	if s.Count > 1 {
		config["num_prefixes"] = s.Count
	}
	return config
}

func softAdapter(s Soft, c *Config, values []float32) adapter {
	return adapter{LoRA{Soft: s}, map[string]safetensors.Tensor{softName: safetensors.FromFloats(values, s.Count*s.Length, c.Hidden)}}
}

// Before puts one of the prefixes before a prompt. With none in the pool, that is the prompt itself.
func (s Soft) Before(c *Config, prefix int32, prompt []int32) []int32 {
	if s.Count == 0 {
		return prompt
	}
	ids := make([]int32, s.Length, s.Length+len(prompt))
	for i := range ids {
		ids[i] = int32(c.Vocabulary + int(prefix)*s.Length + i)
	}
	return append(ids, prompt...)
}

// Check refuses a prefix that the pool lacks.
func (s Soft) Check(prefix int32) error {
	if s.Count == 0 {
		return errors.New("the row has a soft_prefix, and the model has none; rlpipe prefixes makes a model that has")
	} else if prefix < 0 || int(prefix) >= s.Count {
		return fmt.Errorf("soft_prefix is %d, and the model has those from 0 to %d", prefix, s.Count-1)
	}
	return nil
}

// WriteSoft writes a new adapter for the model in dir, whose vectors are the embeddings of random tokens.
func WriteSoft(add folder.Writer, dir, base, revision string, s Soft, seed int64) error {
	config, err := ReadConfig(dir)
	if err != nil {
		return err
	}
	files, err := openWeights(dir, config)
	if err != nil {
		return err
	}
	defer files.close()
	table, stream := files.tensors[embeddingName], random.New("soft prefixes", seed)
	size := len(table.Data) / config.Vocabulary
	var values []float32
	for range s.Count * s.Length {
		row := safetensors.Tensor{DType: table.DType, Dims: []int{config.Hidden}, Data: table.Data[int(stream.Below(int64(config.Vocabulary)))*size:][:size]}
		values = append(values, row.Floats()...)
	}
	return softAdapter(s, config, values).save(add, config, base, revision)
}
