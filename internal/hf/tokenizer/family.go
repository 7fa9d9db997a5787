package tokenizer

// This file has what transformers knows of a family's tokenizer, where the model's files do not say it.

import (
	"path/filepath"
	"strings"
)

// readModelType returns model_type from config.json. It is "" if that cannot be read, since a tokenizer needs no model.
func readModelType(dir string) string {
	var config struct {
		ModelType string `json:"model_type"`
	}
	_ = readJSON(filepath.Join(dir, "config.json"), &config)
	return config.ModelType
}

// defaultTokens returns the named tokens that hold unless tokenizer_config.json has others. GPT-2's file names none.
func defaultTokens(modelType string) map[string]string {
	if modelType != "gpt2" {
		return map[string]string{}
	}
	const endOfText = "<|endoftext|>"
	return map[string]string{"bos_token": endOfText, "eos_token": endOfText, "unk_token": endOfText}
}

// The patterns by which Qwen splits text. Since Qwen3.5, a combining mark belongs to its word.
const (
	qwen2Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|` +
		`\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen35Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|` +
		`\s*[\r\n]+|\s+(?!\S)|\s+`
)

// repairPattern gives Qwen3.5 its own pattern, as transformers does. The model's files name the class Qwen2Tokenizer,
// and a copy that this class has saved has Qwen2's pattern, which cuts Hindi and Thai words apart.
func repairPattern(preTokenizer *stepSpec, modelType string) {
	if !strings.HasPrefix(modelType, "qwen3_5") {
		return
	}
	for _, step := range preTokenizer.flatten() {
		if step.Pattern.Regex == qwen2Pattern {
			step.Pattern.Regex = qwen35Pattern
		}
	}
}
