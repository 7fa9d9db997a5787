package generate

import (
	"cmp"
	"math"
	"math/bits"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// A layer's cache has these names after the layer's prefix.
const keysName, valuesName = "keys", "values"

// noSlot is past the end of any cache, so nothing is written there.
const noSlot = math.MaxInt32

// fitDevice chooses the sizes that the user did not.
func (s *Sampler) fitDevice() {
	m := s.Model
	rows, stride := 256, 8 // a GPU would otherwise wait for the host after every token
	if m.Device.IsCPU() {
		rows, stride = 64, 1
	}
	perPage := 2 * m.Layers * m.Ops.NewCache(1, m.KeyHeads, m.HeadSize).Bytes()
	s.MaxRows, s.Stride = cmp.Or(s.MaxRows, rows), cmp.Or(s.Stride, stride)
	s.CacheTokens = cmp.Or(s.CacheTokens, max(1, m.Spare(m.Config, false)/4/perPage)*nn.PageSize)
}

// Free gives back the cache's memory.
func (s *Sampler) Free() {
	s.cache.Free()
	s.cache, s.pages = xla.Values{}, 0
}

// reserve makes the cache hold at least so many pages. Its size is compiled into the programs, so
// it grows in large steps.
func (s *Sampler) reserve(pages int) error {
	if pages <= s.pages {
		return nil
	}
	pages = max(pages, min(1<<bits.Len(uint(pages-1)), nn.Pages(s.CacheTokens)))
	s.Free()
	type key struct{ pages int }
	m := s.Model
	for layer := range m.Layers {
		for _, name := range []string{keysName, valuesName} {
			out, err := m.Run(key{pages}, func() g.Program { return g.Build(g.Named{"cache": m.Ops.NewCache(pages, m.KeyHeads, m.HeadSize)}, nil) })
			if err != nil {
				return err
			}
			s.cache[model.LayerPrefix(layer)+name] = out["cache"]
		}
	}
	s.pages = pages
	return nil
}

// cachedLayer is a layer that adds its keys to cache, and attends to it.
func cachedLayer(b *model.Graph, layer int, x, angles, slots *g.Node, view nn.View, cache *nn.Cache) *g.Node {
	return b.Layer(layer, x, angles, func(q, k, v *g.Node) (mixed *g.Node) {
		mixed, *cache = b.Ops.AttendCached(q, k, v, slots, *cache, view)
		return mixed
	})
}
