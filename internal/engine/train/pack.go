package train

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Example is one rollout to train on.
type Example struct {
	Prompt, Completion []int32 // neither is empty
	Trained            []int   // the places in Completion of Row's tokens, rising; not empty
	Temperature        float32
	loss.Row
}

// length is how many tokens the example adds to its prompt's. The prompt's last token counts as
// the example's own, so that each of them predicts one token of the completion.
func (e *Example) length() int { return e.Trained[len(e.Trained)-1] + 1 }

// BatchTokens is a size of micro-batch that keeps the device busy, and that fits in its memory.
func BatchTokens(engine model.Engine, c *model.Config) int {
	if engine.Device.IsCPU() {
		return min(1280, tokensThatFit(engine, c, false))
	}
	return min(16384, tokensThatFit(engine, c, false))
}

// tokensThatFit is how many tokens' activations take a quarter of the spare memory.
func tokensThatFit(engine model.Engine, c *model.Config, full bool) int {
	kept := 4*(2*c.Hidden+(c.Heads+2*c.KeyHeads)*c.HeadSize) + engine.DType.Size()*(c.Heads*c.HeadSize+2*c.Inner) // bytes for each token and layer
	return max(128, engine.Spare(c, full)/4/(kept*c.Layers)/128*128)
}

// limits are the tokens in a micro-batch: as a rule, and at most.
type limits struct{ usual, most int }

// limitsFor lets micro-batches grow as far as the memory allows, unless tokens was set low to save it.
func limitsFor(m *model.Model, tokens int) limits {
	if tokens < BatchTokens(m.Engine, m.Config) {
		return limits{tokens, tokens}
	}
	return limits{tokens, max(tokens, tokensThatFit(m.Engine, m.Config, !m.HasAdapter()))}
}

// pack cuts examples into micro-batches within the limits, save that a longer example has one to
// itself. Examples with the same prompt end up side by side, and in one micro-batch if they fit.
// One is larger than usual only to keep a repeated prompt to an eighth of the work.
func pack(examples []*Example, l limits) [][]*Example {
	var batches [][]*Example
	var sizes []int
	for _, group := range byPrompt(examples) {
		shared := len(group[0].Prompt) - 1
		limit := max(l.usual, min(l.most, 8*shared))
		for len(group) > 0 {
			n, size := 1, shared+group[0].length()
			for ; n < len(group) && size+group[n].length() <= limit; n++ {
				size += group[n].length()
			}
			at := 0
			for at < len(batches) && sizes[at]+size > l.usual {
				at++
			}
			if at == len(batches) {
				batches, sizes = append(batches, nil), append(sizes, 0)
			}
			batches[at], sizes[at], group = append(batches[at], group[:n]...), sizes[at]+size, group[n:]
		}
	}
	return batches
}

func byPrompt(examples []*Example) [][]*Example {
	return gather.By(examples, func(e *Example) string { return model.Key(e.Prompt) })
}

// microBatch is examples laid end to end, each prompt once.
type microBatch struct {
	model.Input
	examples []placed
	scored   []*loss.Token // in the order of the head's outputs
}

// placed is an example, with where its prompt and its own tokens start in a micro-batch.
type placed struct {
	*Example
	promptStart, start int
}

// states picks the example's among those of the whole micro-batch.
func (e placed) states(all [][]float32) States {
	s := States{Prompt: slices.Concat(all[e.promptStart:][:len(e.Prompt)-1], all[e.start:][:1])}
	for _, at := range e.Trained {
		s.Tokens = append(s.Tokens, all[e.start+at])
	}
	return s
}

func place(m *model.Model, examples []*Example) *microBatch {
	var (
		batch           microBatch
		tokens          model.Tokens
		all             nn.Sequence
		places, targets []int32
		coldness        []float32
	)
	from := func(start int) nn.Span { return nn.Span{Sequence: &all, From: start, To: len(tokens.IDs) + 1} }
	for _, group := range byPrompt(examples) {
		prompt, start := group[0].Prompt, len(tokens.IDs)
		last := len(prompt) - 1
		for at, id := range prompt[:last] {
			tokens.Add(id, at, nn.Context{Own: from(start)})
		}
		shared := nn.Span{Sequence: &all, From: start, To: start + last}
		for _, e := range group {
			start, id := len(tokens.IDs), prompt[last]
			for at := range e.length() {
				tokens.Add(id, last+at, nn.Context{Shared: shared, Own: from(start)})
				id = e.Completion[at]
			}
			for i, at := range e.Trained {
				places, targets, coldness = append(places, int32(start+at)), append(targets, e.Completion[at]), append(coldness, 1/e.Temperature)
				batch.scored = append(batch.scored, &e.Tokens[i])
			}
			batch.examples = append(batch.examples, placed{e, shared.From, start})
		}
	}
	size := m.Ops.Pad(max(len(tokens.IDs), nn.PageSize))
	for page := range size / nn.PageSize {
		all.Pages = append(all.Pages, int32(page))
	}
	batch.Input = m.Place(&tokens, size, len(all.Pages), true)
	batch.Values["places"] = m.Device.Ints(model.Padded(places, size, 0))
	batch.Values["targets"] = m.Device.Ints(model.Padded(targets, size, 0))
	batch.Values["coldness"] = m.Device.Floats(model.Padded(coldness, size, 1))
	batch.Values["scored"] = m.Device.Ints([]int32{int32(len(places))})
	return &batch
}
