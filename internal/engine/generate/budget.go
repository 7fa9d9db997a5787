package generate

// This file divides the cache's memory between pages of keys and values, and the slots of recurrent states.

import (
	"cmp"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// cacheCosts ties the number of slots to the number of pages, so that one setting bounds the memory of both.
type cacheCosts struct {
	pageBytes     int
	stateBytes    int // 0 for a model without recurrent states
	pagesPerState int
	mostStates    int // more could not be used
}

func (s Settings) cacheCosts(config *model.Config, ops nn.Ops) cacheCosts {
	costs := cacheCosts{
		pageBytes:  max(1, bytesPerPage(config, ops)), // a model may have no attention at all
		stateBytes: config.StateBytes(),
		mostStates: statesForOneRow * cmp.Or(s.MaxRows, gpuMaxRows),
	}
	// Pages and slots should run out together. A running row has about half of its tokens, and a share of a prompt.
	// Every few rows need one more slot, for that prompt.
	usualPages := nn.Pages(s.MaxTokens/2+usualPromptTokens/4) * 4 / 5
	// Rows may be far shorter than their limit, so the slots always get a quarter of the memory if they can use it.
	costs.pagesPerState = max(1, min(usualPages, 3*costs.stateBytes/costs.pageBytes))
	return costs
}

func bytesPerPage(config *model.Config, ops nn.Ops) int {
	bytes := 0
	for _, layer := range config.Layers {
		for _, state := range layer.EmptyCache(ops, 1) {
			bytes += state.Bytes()
		}
	}
	return bytes
}

// states returns the number of slots that go with a number of pages. They are always enough for one row.
func (c cacheCosts) states(pages int) int {
	if c.stateBytes == 0 {
		return 0
	}
	return min(c.mostStates, statesForOneRow+pages/c.pagesPerState)
}

// bytes is the memory of some pages and their slots.
func (c cacheCosts) bytes(pages int) int { return pages*c.pageBytes + c.states(pages)*c.stateBytes }

// pagesIn returns how many pages fit in some memory, with their slots.
func (c cacheCosts) pagesIn(bytes int) int {
	withMostStates := (bytes - c.mostStates*c.stateBytes) / c.pageBytes
	groupBytes := c.pagesPerState*c.pageBytes + c.stateBytes
	inProportion := (bytes - statesForOneRow*c.stateBytes) * c.pagesPerState / groupBytes
	return max(withMostStates, inProportion)
}
