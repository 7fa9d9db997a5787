package model

import (
	"math"
	"sync"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Rope is a rotary position embedding. Its angles are uploaded once for all layers that point to the same Rope.
type Rope struct {
	input              string    // its angles' name in a program
	inverseFrequencies []float32 // one for each pair of the dimensions that turn
	amplitude          float32   // multiplies the cosines and the sines
	extendedPositions  int       // if not 0, YaRN stretches the context to this length
	validPositions     int       // if not 0, the frequencies hold only for texts up to this length

	mu sync.Mutex
	// table has a row for each position so far: the cosines of position × inverse frequency, then the sines.
	table []float32
}

// Rotate turns x [T, heads, head size] by its tokens' positions.
func (r *Rope) Rotate(s Scope, x *g.Node) *g.Node { return s.Ops.Rotate(x, s.Input(r.input)) }

// upload implements [TokenInput].
func (r *Rope) upload(m *Model, tokens *Tokens, in Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	width := 2 * len(r.inverseFrequencies)
	angles := make([]float32, in.Size*width)
	for i, position := range tokens.positions {
		for len(r.table) <= position*width {
			r.table = append(r.table, r.anglesAt(len(r.table)/width)...)
		}
		copy(angles[i*width:][:width], r.table[position*width:])
	}
	in.Values[r.input] = m.Device.Floats(angles, in.Size, width)
}

func (r *Rope) anglesAt(position int) []float32 {
	pairs := len(r.inverseFrequencies)
	row := make([]float32, 2*pairs)
	for i, frequency := range r.inverseFrequencies {
		angle := float32(position) * frequency // the product is float32 in transformers too
		sin, cos := math.Sincos(float64(angle))
		row[i] = float32(cos) * r.amplitude
		row[pairs+i] = float32(sin) * r.amplitude
	}
	return row
}
