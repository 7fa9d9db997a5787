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

// bf16Bytes is the size of a weight, and of an entry of a key or a value.
const bf16Bytes = 2

// MatrixWeights counts the weights that every token is multiplied with: the layers' matrices and the head.
// Of the embedding, a token reads only its own row.
func (m Model) MatrixWeights() int {
	attention := 2 * (m.Heads + m.KVHeads) * m.HeadDim * m.Hidden
	mlp := 3 * m.Intermediate * m.Hidden
	return m.Layers*(attention+mlp) + m.Vocab*m.Hidden
}

// CacheBytesPerToken is the size of one token's keys and values in all layers.
func (m Model) CacheBytesPerToken() int { return m.Layers * 2 * m.KVHeads * m.HeadDim * bf16Bytes }

// DecodeBytes is the roofline of decoding: the bytes that must be read to give each row one more token, when
// each completion has the given length. They are the weights and the live keys and values, with each prompt's once.
func (w Workload) DecodeBytes(completed int) int {
	liveTokens := w.Groups()*w.PromptTokens() + w.Rows*completed
	return w.Model.MatrixWeights()*bf16Bytes + liveTokens*w.Model.CacheBytesPerToken()
}

// TrainFLOPs is the roofline of training with LoRA: the operations of a forward and a backward pass over all rows,
// if each prompt is computed once and nothing is computed again. It leaves out the adapter's own small products.
func (w Workload) TrainFLOPs() float64 {
	m := w.Model
	prompt := float64(w.PromptTokens())
	completion := float64(w.CompletionTokens())
	promptTokens := float64(w.Groups()) * prompt
	completionTokens := float64(w.Rows) * completion

	// A frozen weight is multiplied and added once going forward, and once going back. Prompts skip the head.
	head := float64(m.Vocab * m.Hidden)
	layers := float64(m.MatrixWeights()) - head
	matrices := 4 * (layers*(promptTokens+completionTokens) + head*completionTokens)

	// Attention has two products going forward and four going back, for each pair of a query and an earlier key.
	pairs := promptTokens*prompt/2 + completionTokens*(prompt+completion/2)
	return matrices + pairs*float64(6*2*m.Layers*m.Heads*m.HeadDim)
}
