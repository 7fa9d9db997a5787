package train

// This file lays a micro-batch's examples end to end, each prompt once, and copies them to the device.

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// The inputs of the head. Each has an entry for each scored token, and then padding.
const (
	placesInput         = "places" // the row of the hidden states that predicts the token
	targetsInput        = "targets"
	invTemperatureInput = "inverse temperature"
	topIDsInput         = "top ids"
	scoredCountInput    = "scored" // unlike the others, this input is a single number
)

// A placement says where an example lies in its micro-batch.
type placement struct {
	promptStart int // the row of its prompt's first token
	ownStart    int // the row of its first own token
	firstScored int // the index of its first scored token among the head's results
}

// layOut uploads the examples, padded to size tokens, and returns the placement of each.
func layOut(m *model.Model, examples []*Example, size int) (model.Input, map[*Example]placement) {
	var (
		tokens          model.Tokens
		keys            nn.Sequence // the page table of all the tokens, in order
		places, targets []int32
		invTemperatures []float32
	)
	// since returns the span of keys from row start up to and including the token that is about to be added.
	since := func(start int) nn.Span { return nn.Span{Sequence: &keys, From: start, To: tokens.Len() + 1} }
	placements := map[*Example]placement{}
	for _, group := range byPrompt(examples) {
		prompt := group[0].Prompt
		sharedLength := group[0].sharedLength()
		promptStart := tokens.Len()
		for position, id := range prompt[:sharedLength] {
			tokens.Add(id, position, nn.Context{Own: since(promptStart)})
		}
		shared := nn.Span{Sequence: &keys, From: promptStart, To: tokens.Len()}
		for _, e := range group {
			ownStart := tokens.Len()
			placements[e] = placement{promptStart: promptStart, ownStart: ownStart, firstScored: len(places)}
			own := slices.Concat(prompt[sharedLength:], e.Completion[:e.ownLength()-1])
			for i, id := range own {
				tokens.Add(id, sharedLength+i, nn.Context{Shared: shared, Own: since(ownStart)})
			}
			for _, i := range e.Scored {
				places = append(places, int32(ownStart+i))
				targets = append(targets, e.Completion[i])
				invTemperatures = append(invTemperatures, 1/e.Temperature)
			}
		}
	}
	for page := range size / nn.PageSize {
		keys.Pages = append(keys.Pages, int32(page))
	}
	in := m.Upload(&tokens, model.Layout{Size: size, Pages: len(keys.Pages), Consecutive: true})
	in.Values[placesInput] = m.Device.Ints(model.Padded(places, size, 0))
	in.Values[targetsInput] = m.Device.Ints(model.Padded(targets, size, 0))
	in.Values[invTemperatureInput] = m.Device.Floats(model.Padded(invTemperatures, size, 1))
	in.Values[scoredCountInput] = m.Device.Ints([]int32{int32(len(places))})
	return in, placements
}

// widestTop returns the largest number of TopIDs for one token, over all the examples.
func widestTop(examples []*Example) int {
	k := 0
	for _, e := range examples {
		k = max(k, e.topK())
	}
	return k
}

// topIDRows returns the examples' TopIDs as a matrix [size, k], padded with zeros.
func topIDRows(placements map[*Example]placement, size, k int) []int32 {
	ids := make([]int32, size*k)
	for e, p := range placements {
		for i := range e.Scored {
			copy(ids[(p.firstScored+i)*k:], e.TopIDs[i*e.topK():][:e.topK()])
		}
	}
	return ids
}

// statesOf picks an example's hidden states out of the states of its whole micro-batch.
func (p placement) statesOf(e *Example, all [][]float32) HiddenStates {
	shared := all[p.promptStart:][:e.sharedLength()]
	states := HiddenStates{Prompt: append(slices.Clone(shared), all[p.ownStart])}
	for _, i := range e.Scored {
		states.Tokens = append(states.Tokens, all[p.ownStart+i])
	}
	return states
}
