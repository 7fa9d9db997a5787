package generate

import (
	"cmp"
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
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
		s.CacheTokens = max(1, budget/bytesPerPage(m.Config, m.Ops)) * nn.PageSize
	}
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

// Free releases the KV cache's memory.
func (s *Sampler) Free() {
	s.cache.Free()
	s.cache = xla.Values{}
	s.carried.Free()
	s.cacheShapes = nil
	s.pages = 0
}

// reserve makes the KV cache hold at least the given number of pages. Growing the cache discards its contents.
func (s *Sampler) reserve(pages int) error {
	if pages <= s.pages {
		return nil
	}
	pages = s.cacheSize(pages)
	s.Free()
	type emptyStateKey struct{ shape string }
	m := s.Model
	for i, layer := range m.Layers {
		declared := layer.EmptyCache(m.Ops, pages)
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
	s.pages = pages
	return nil
}
