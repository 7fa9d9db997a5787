package generate

// This file keeps the recurrent states of a hybrid model, which lie in slots beside the KV cache's pages.
//
// A prompt's state is computed once, and each of its rows reads that slot in its first step and writes to its own.
// A row holds its slots for as long as it holds pages, and gets its state back by prefill after it has lost them.
//
// Unlike keys, a state cannot be cut back to an earlier token. That matters to a session if the device samples past
// the end of its turn. Such a session has a second slot for a checkpoint, which prefill writes and decoding only reads.
// After running past its turn's end, it goes back to the checkpoint, and the turn is prefilled with the reply.

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// stateNeeds says how many slots each row holds. The zero value is for a model without recurrent states.
type stateNeeds struct {
	recurrent bool
	runsAhead bool // the device may sample past the end of a turn
}

func (s *Sampler) stateNeeds() stateNeeds {
	return stateNeeds{recurrent: s.Model.StateBytes() > 0, runsAhead: s.Overlap || s.TokensPerCall > 1}
}

// statesForOneRow is the most that a row and its prompt hold.
const statesForOneRow = 3

func (n stateNeeds) ofRow(r *row) int {
	switch {
	case !n.recurrent:
		return 0
	case n.runsAhead && r.turnEnded != nil:
		return 2
	default:
		return 1
	}
}

func (n stateNeeds) ofPrompt(prompt *sharedPrompt) int {
	if !n.recurrent || len(prompt.tokens) == 0 {
		return 0
	}
	return 1
}

// ofRows returns the number of slots with which any atOnce of the rows can start together.
func (n stateNeeds) ofRows(rows []*row, atOnce int) int {
	var own, shared []int
	counted := map[*sharedPrompt]bool{}
	for _, r := range rows {
		own = append(own, n.ofRow(r))
		if !counted[r.shared] {
			counted[r.shared] = true
			shared = append(shared, n.ofPrompt(r.shared))
		}
	}
	return sumOfLargest(own, atOnce) + sumOfLargest(shared, atOnce)
}

// hasStatesFor reports whether there are enough free slots for a row that holds none yet.
func (s *scheduler) hasStatesFor(r *row) bool {
	return s.needs.ofRow(r)+s.needs.ofPrompt(r.shared)-len(r.shared.states) <= s.states.free()
}

// giveStates gives a row that is being admitted its slots, and its prompt one if that has none.
func (s *scheduler) giveStates(r *row) {
	for range s.needs.ofRow(r) {
		r.states = append(r.states, s.states.take())
	}
	if len(r.shared.states) < s.needs.ofPrompt(r.shared) {
		r.shared.states = []int32{s.states.take()}
		r.shared.cached = false // it may still have its pages, which then get the same keys again
	}
}

// dropSpentState frees the slot of a prompt whose rows have all gone on to states of their own, if there is one.
func (s *scheduler) dropSpentState(except *sharedPrompt) bool {
	holders := slices.Concat(s.running, s.idle)
	needed := map[*sharedPrompt]bool{except: true}
	for _, r := range holders {
		needed[r.shared] = needed[r.shared] || r.needsPromptState()
	}
	for _, r := range holders {
		if !needed[r.shared] && len(r.shared.states) > 0 {
			s.states.release(&r.shared.states)
			return true
		}
	}
	return false
}

// needsPromptState reports whether the row has yet to start from its prompt's state, or may have to go back to it.
func (r *row) needsPromptState() bool {
	return r.cached == 0 || len(r.states) > 1 && r.checkpointed == 0
}

// slotAt returns one of some slots, or None if there are none.
func slotAt(slots []int32, index int) int32 {
	if len(slots) == 0 {
		return nn.None
	}
	return slots[index]
}

// A row with a single slot uses that for both.
func (r *row) liveSlot() int32       { return slotAt(r.states, 0) }
func (r *row) checkpointSlot() int32 { return slotAt(r.states, len(r.states)-1) }

// slotBefore returns the slot with the state that precedes the row's own token i, which must be the next to be read.
func (r *row) slotBefore(i int) int32 {
	switch i {
	case 0:
		return slotAt(r.shared.states, 0)
	case r.checkpointed:
		return r.checkpointSlot()
	default:
		return r.liveSlot()
	}
}

// decodingSlots returns the slots of the row's own token i in a step of decoding.
func (r *row) decodingSlots(i int) model.StateSlots {
	return model.StateSlots{Load: r.slotBefore(i), Store: r.liveSlot()}
}

// prefillSlots returns the slots of the row's own token i in prefill, which moves the checkpoint past that token.
func (r *row) prefillSlots(i int) model.StateSlots {
	slots := model.StateSlots{Load: r.slotBefore(i), Store: r.checkpointSlot()}
	r.checkpointed = i + 1
	return slots
}

// prefillSlots returns the slots of the prompt's token i.
func (p *sharedPrompt) prefillSlots(i int) model.StateSlots {
	slot := slotAt(p.states, 0)
	if i == 0 {
		return model.StateSlots{Load: nn.None, Store: slot}
	}
	return model.StateSlots{Load: slot, Store: slot}
}
