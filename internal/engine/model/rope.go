package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Rope is a rotary position embedding. Its angles are uploaded once for all layers that point to the same Rope.
type Rope struct {
	input              string    // its angles' name in a program
	inverseFrequencies []float32 // one for each pair of a head's dimensions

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
		row[i] = float32(cos)
		row[pairs+i] = float32(sin)
	}
	return row
}

// ropeConfig holds the keys of config.json that describe RoPE.
type ropeConfig struct {
	Theta         *float64     `json:"rope_theta"`
	PartialRotary float64      `json:"partial_rotary_factor"`
	Scaling       *ropeScaling `json:"rope_scaling"`    // transformers 4
	Parameters    *ropeScaling `json:"rope_parameters"` // transformers 5
}

type ropeScaling struct {
	Type              string   `json:"rope_type"`
	OldType           string   `json:"type"`
	Theta             *float64 `json:"rope_theta"`
	PartialRotary     float64  `json:"partial_rotary_factor"`
	Factor            float64  `json:"factor"`
	LowFreqFactor     float64  `json:"low_freq_factor"`
	HighFreqFactor    float64  `json:"high_freq_factor"`
	OriginalPositions float64  `json:"original_max_position_embeddings"`

	FullAttention    any `json:"full_attention"`
	SlidingAttention any `json:"sliding_attention"`
}

func (c ropeConfig) newRope(headDim int) (*Rope, error) {
	scaling := cmp.Or(c.Scaling, c.Parameters, &ropeScaling{})
	parameters := cmp.Or(c.Parameters, scaling)
	theta := *cmp.Or(scaling.Theta, parameters.Theta, c.Theta, new(10000.0))
	switch {
	case cmp.Or(scaling.PartialRotary, c.PartialRotary, 1) != 1:
		return nil, errors.New("partial_rotary_factor is not supported")
	case scaling.FullAttention != nil || scaling.SlidingAttention != nil:
		return nil, errors.New("rope_parameters for each layer type are not supported")
	case theta <= 0:
		return nil, fmt.Errorf("rope_theta is %g", theta)
	}
	rescale, err := scaling.rescaler()
	if err != nil {
		return nil, err
	}
	inverseFrequencies := make([]float32, headDim/2)
	for i := range inverseFrequencies {
		// Rounded to float32 where transformers rounds, as late positions magnify the difference.
		exponent := float32(2*i) / float32(headDim)
		period := float32(math.Pow(theta, float64(exponent)))
		inverseFrequencies[i] = float32(rescale(float64(1 / period)))
	}
	return &Rope{input: "angles", inverseFrequencies: inverseFrequencies}, nil
}

// rescaler returns the function that stretches an inverse frequency for a longer context.
func (s *ropeScaling) rescaler() (func(frequency float64) float64, error) {
	kind := cmp.Or(s.Type, s.OldType, "default")
	switch {
	case kind == "default":
		return func(frequency float64) float64 { return frequency }, nil
	case kind == "linear" && s.Factor > 0:
		return func(frequency float64) float64 { return frequency / s.Factor }, nil
	case kind == "llama3" && s.Factor > 0 && s.HighFreqFactor > s.LowFreqFactor && s.OriginalPositions > 0:
		return s.llama3, nil
	case kind == "linear" || kind == "llama3":
		return nil, fmt.Errorf("the settings of RoPE scaling %q are incomplete", kind)
	default:
		return nil, fmt.Errorf("RoPE scaling %q is not supported; these are: default, linear, llama3", kind)
	}
}

// llama3 divides low frequencies by Factor, leaves high frequencies unchanged, and interpolates in between.
func (s *ropeScaling) llama3(frequency float64) float64 {
	rotations := s.OriginalPositions * frequency / (2 * math.Pi)
	kept := (rotations - s.LowFreqFactor) / (s.HighFreqFactor - s.LowFreqFactor)
	kept = min(1, max(0, kept))
	return kept*frequency + (1-kept)*frequency/s.Factor
}
