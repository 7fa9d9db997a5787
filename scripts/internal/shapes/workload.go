package shapes

import "fmt"

// GroupSize is how many rows share each prompt.
const GroupSize = 8

// A Workload is a batch of rows for a model. The first eighth of each row is the prompt of its group.
type Workload struct {
	Model  Model
	Rows   int
	Tokens int // in each row, its prompt included
}

// The workloads of decoding, and of training with LoRA.
var (
	Decoding = []Workload{
		{Model: Qwen05B, Rows: 64, Tokens: 1024},
		{Model: Qwen15B, Rows: 64, Tokens: 4096},
		{Model: Qwen7B, Rows: 64, Tokens: 1024},
		{Model: Qwen7B, Rows: 256, Tokens: 4096},
	}
	Training = []Workload{
		{Model: Qwen3Small, Rows: 8, Tokens: 16384},
		{Model: Qwen15B, Rows: 8, Tokens: 4096},
	}
)

// OtherFamilies are the models whose layers are not Llama's. Each decodes and trains as [OtherWorkloads] says.
var OtherFamilies = []Model{Gemma3, Qwen35, Qwen3Experts}

// OtherWorkloads returns the workloads of one of the [OtherFamilies].
func OtherWorkloads(m Model) (decoding, training Workload) {
	return Workload{Model: m, Rows: 64, Tokens: 2048}, Workload{Model: m, Rows: 8, Tokens: 4096}
}

func (w Workload) String() string {
	if w.Tokens%1024 == 0 {
		return fmt.Sprintf("%s, %d rows of %dk", w.Model.Name, w.Rows, w.Tokens/1024)
	}
	return fmt.Sprintf("%s, %d rows of %d", w.Model.Name, w.Rows, w.Tokens)
}

// PromptTokens is the length of each prompt.
func (w Workload) PromptTokens() int { return w.Tokens / 8 }

// CompletionTokens is the length of each completion.
func (w Workload) CompletionTokens() int { return w.Tokens - w.PromptTokens() }

// Groups is the number of prompts.
func (w Workload) Groups() int { return (w.Rows + GroupSize - 1) / GroupSize }
