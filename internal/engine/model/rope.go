package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// rope is config.json's settings for rotary position embeddings.
type rope struct {
	Theta      *float64     `json:"rope_theta"`
	Share      float64      `json:"partial_rotary_factor"`
	Scaling    *ropeScaling `json:"rope_scaling"`    // transformers 4
	Parameters *ropeScaling `json:"rope_parameters"` // transformers 5
}

type ropeScaling struct {
	Type    string   `json:"rope_type"`
	OldType string   `json:"type"`
	Theta   *float64 `json:"rope_theta"`
	Share   float64  `json:"partial_rotary_factor"`
	Factor  float64  `json:"factor"`
	Low     float64  `json:"low_freq_factor"`
	High    float64  `json:"high_freq_factor"`
	Context float64  `json:"original_max_position_embeddings"`

	Full    any `json:"full_attention"`
	Sliding any `json:"sliding_attention"`
}

// waves gives the frequency of each pair of a head's dimensions.
func (r rope) waves(headSize int) ([]float32, error) {
	s := cmp.Or(r.Scaling, r.Parameters, &ropeScaling{})
	theta := *cmp.Or(s.Theta, cmp.Or(r.Parameters, s).Theta, r.Theta, new(10000.0))
	switch {
	case cmp.Or(s.Share, r.Share, 1) != 1:
		return nil, errors.New("partial_rotary_factor is not supported")
	case s.Full != nil || s.Sliding != nil:
		return nil, errors.New("rope_parameters for each layer type are not supported")
	case theta <= 0:
		return nil, fmt.Errorf("rope_theta is %g", theta)
	}
	scale, err := s.scaler()
	if err != nil {
		return nil, err
	}
	frequencies := make([]float32, headSize/2)
	for i := range frequencies {
		// Rounded to float32 where transformers rounds, as late positions magnify the difference.
		period := float32(math.Pow(theta, float64(float32(2*i)/float32(headSize))))
		frequencies[i] = float32(scale(float64(1 / period)))
	}
	return frequencies, nil
}

func (s *ropeScaling) scaler() (func(frequency float64) float64, error) {
	switch kind := cmp.Or(s.Type, s.OldType, "default"); {
	case kind == "default":
		return func(f float64) float64 { return f }, nil
	case kind == "linear" && s.Factor > 0:
		return func(f float64) float64 { return f / s.Factor }, nil
	case kind == "llama3" && s.Factor > 0 && s.High > s.Low && s.Context > 0:
		// Slow waves are stretched by Factor, fast ones stay, and those between are blended.
		return func(f float64) float64 {
			turns := s.Context * f / (2 * math.Pi)
			kept := min(1, max(0, (turns-s.Low)/(s.High-s.Low)))
			return kept*f + (1-kept)*f/s.Factor
		}, nil
	case kind == "linear" || kind == "llama3":
		return nil, fmt.Errorf("the settings of RoPE scaling %q are incomplete", kind)
	default:
		return nil, fmt.Errorf("RoPE scaling %q is not supported; these are: default, linear, llama3", kind)
	}
}
