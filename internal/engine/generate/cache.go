package generate

import (
	"cmp"
	"maps"
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// noSlot is past the end of any cache, so a padding token's state is written nowhere.
const noSlot = math.MaxInt32

// gpuMaxRows is the default of MaxRows on a GPU.
const gpuMaxRows = 256

// fitDevice gives MaxRows, TokensPerCall and CacheTokens defaults that suit the device, where they are 0.
func (s *Sampler) fitDevice() {
	m := s.Model
	if m.Device.IsCPU() {
		s.MaxRows = cmp.Or(s.MaxRows, 64)
		s.TokensPerCall = cmp.Or(s.TokensPerCall, 1)
	} else {
		s.MaxRows = cmp.Or(s.MaxRows, gpuMaxRows)
		s.TokensPerCall = cmp.Or(s.TokensPerCall, 8) // a GPU would otherwise wait for the host after every token
		s.Overlap = true
		s.FewShapes = true
	}
	if s.CacheTokens == 0 {
		const trainsEveryWeight = false // the sampler does not know, and assumes an adapter
		budget := m.SpareMemory(m.Config, trainsEveryWeight) / 4
		s.CacheTokens = max(1, s.cacheCosts(m.Config, m.Ops).pagesIn(budget)) * nn.PageSize
	}
}

// A cacheSize counts the pages of keys and values, and the slots of a hybrid model's recurrent states.
type cacheSize struct{ pages, states int }

func (c cacheSize) holds(other cacheSize) bool {
	return other.pages <= c.pages && other.states <= c.states
}

// allowedSize is as much of wanted as CacheTokens allows, and at least the pages that are needed.
func (s *Sampler) allowedSize(wanted cacheSize, neededPages int) cacheSize {
	return cacheSize{
		pages:  max(neededPages, min(wanted.pages, nn.Pages(s.CacheTokens))),
		states: min(wanted.states, s.allowedStates()),
	}
}

func (s *Sampler) allowedStates() int {
	return s.cacheCosts(s.Model.Config, s.Model.Ops).states(nn.Pages(s.CacheTokens))
}

// sizeFor returns the size with which any atOnce of the rows can reach their limits together,
// and the pages that the largest row needs alone.
func (s *Sampler) sizeFor(rows []*row, atOnce int) (wanted cacheSize, neededPages int) {
	wanted.pages, neededPages = pagesFor(rows, atOnce)
	wanted.states = s.stateNeeds().ofRows(rows, atOnce)
	return wanted, neededPages
}

// Free releases the KV cache's memory.
func (s *Sampler) Free() {
	s.cache.Free()
	s.cache = xla.Values{}
	s.carried.Free()
	s.cacheShapes = nil
	s.size = cacheSize{}
}

// reserve makes the cache at least as large as wanted. Growing the cache discards its contents.
func (s *Sampler) reserve(wanted cacheSize) error {
	if s.size.holds(wanted) {
		return nil
	}
	size := cacheSize{
		pages:  max(s.size.pages, s.paddedPages(wanted.pages)),
		states: max(s.size.states, s.paddedStates(wanted.states)),
	}
	s.Free()
	type emptyStateKey struct{ shape string }
	m := s.Model
	for i, layer := range m.Layers {
		declared := m.EmptyStates(i, m.Ops, size.states)
		maps.Copy(declared, layer.EmptyCache(m.Ops, size.pages))
		for name, state := range declared {
			build := func() g.Program { return g.Build(g.Named{"state": state}, nil) }
			out, err := m.Run(emptyStateKey{state.String()}, build)
			if err != nil {
				return err
			}
			s.cache[m.LayerPrefix(i)+name] = out["state"]
		}
		s.cacheShapes = append(s.cacheShapes, declared)
	}
	if s.Overlap {
		s.carried = xla.Values{latestState: m.Device.Ints(make([]int32, s.batchSize(s.MaxRows)))}
	}
	s.size = size
	return nil
}
