package model

// This file reads RoPE's settings, and computes its frequencies as transformers does.

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// ropeConfig holds the keys of config.json that describe RoPE.
type ropeConfig struct {
	Theta             *float64     `json:"rope_theta"`
	PartialRotary     float64      `json:"partial_rotary_factor"`
	OriginalPositions float64      `json:"original_max_position_embeddings"` // it overrides that of the scaling
	Scaling           *ropeScaling `json:"rope_scaling"`                     // transformers 4
	Parameters        *ropeScaling `json:"rope_parameters"`                  // transformers 5

	// hasPartialRope says that the family's code in transformers reads partial_rotary_factor. For the other families,
	// transformers ignores that key and vLLM does not, so it is refused.
	hasPartialRope bool
}

// ropeScaling is the value of rope_scaling or rope_parameters.
type ropeScaling struct {
	Type              string   `json:"rope_type"`
	OldType           string   `json:"type"`
	Theta             *float64 `json:"rope_theta"`
	PartialRotary     float64  `json:"partial_rotary_factor"`
	Factor            float64  `json:"factor"`
	OriginalPositions float64  `json:"original_max_position_embeddings"`
	AttentionFactor   *float64 `json:"attention_factor"` // of yarn and longrope; it multiplies the cosines and sines

	// These are for llama3.
	LowFreqFactor  float64 `json:"low_freq_factor"`
	HighFreqFactor float64 `json:"high_freq_factor"`

	// These are for yarn.
	BetaFast     float64 `json:"beta_fast"`
	BetaSlow     float64 `json:"beta_slow"`
	MScale       float64 `json:"mscale"`
	MScaleAllDim float64 `json:"mscale_all_dim"`
	Truncate     *bool   `json:"truncate"`

	// These are for longrope.
	ShortFactors []float64 `json:"short_factor"`
	LongFactors  []float64 `json:"long_factor"`

	// Some families have these in place of all the above.
	FullAttention    *ropeScaling `json:"full_attention"`
	SlidingAttention *ropeScaling `json:"sliding_attention"`
}

func (s ropeScaling) kind() string { return cmp.Or(s.Type, s.OldType, "default") }

func (s *ropeScaling) isPerLayerType() bool {
	return s != nil && (s.FullAttention != nil || s.SlidingAttention != nil)
}

// newRope returns the RoPE of a family whose layers all have the same.
func (c *decoderConfig) newRope(headDim int) (*Rope, error) {
	if c.Scaling.isPerLayerType() || c.Parameters.isPerLayerType() {
		return nil, errors.New("rope_parameters for each layer type are not supported for this model_type")
	}
	scaling := *cmp.Or(c.Scaling, c.Parameters, &ropeScaling{})
	parameters := cmp.Or(c.Parameters, &scaling)
	scaling.Theta = cmp.Or(scaling.Theta, parameters.Theta, c.Theta, new(10000.0))
	scaling.OriginalPositions = cmp.Or(c.OriginalPositions, scaling.OriginalPositions)
	return c.ropeFrom("angles", scaling, headDim)
}

// newRopeOfLayerType returns the RoPE of the layers of one type, in a family where that differs between types.
// Theta is the type's base, unless rope_parameters gives one. transformers 4's rope_scaling is for full attention.
func (c *decoderConfig) newRopeOfLayerType(layerType layerType, theta float64, headDim int) (*Rope, error) {
	byType := cmp.Or(c.Parameters, &ropeScaling{FullAttention: c.Scaling})
	switch {
	case c.Parameters != nil && !c.Parameters.isPerLayerType():
		return nil, errors.New("rope_parameters must have an entry for each layer type")
	case c.Scaling != nil && (c.Parameters != nil || c.Scaling.isPerLayerType()):
		return nil, errors.New("rope_scaling is not supported together with settings for each layer type")
	}
	scaling := *cmp.Or(byType.FullAttention, &ropeScaling{})
	if layerType == slidingAttention {
		scaling = *cmp.Or(byType.SlidingAttention, &ropeScaling{})
	}
	scaling.Theta = cmp.Or(scaling.Theta, &theta)
	scaling.Truncate = nil // transformers does not read it for a layer type
	input := fmt.Sprint("angles of ", layerType, " ", headDim)
	if c.ropesByType[input] == nil {
		rope, err := c.ropeFrom(input, scaling, headDim)
		if err != nil {
			return nil, err
		}
		c.ropesByType[input] = rope
	}
	return c.ropesByType[input], nil
}

// ropeFrom returns a RoPE whose angles have the given name in a program. The scaling must have a Theta.
func (c *decoderConfig) ropeFrom(input string, s ropeScaling, headDim int) (*Rope, error) {
	s.PartialRotary = cmp.Or(s.PartialRotary, c.PartialRotary, 1)
	s.OriginalPositions = cmp.Or(s.OriginalPositions, float64(c.MaxPositions))
	rotary := int(float64(headDim) * s.PartialRotary)
	switch {
	case *s.Theta <= 0:
		return nil, fmt.Errorf("rope_theta is %g", *s.Theta)
	case s.PartialRotary < 0 || s.PartialRotary > 1 || s.Factor < 0 || s.OriginalPositions < 0:
		return nil, errors.New("partial_rotary_factor is not between 0 and 1, or a setting of RoPE scaling is negative")
	case s.kind() == "proportional": // it has angles of 0 for the dimensions that do not turn
		rotary = headDim
	case s.PartialRotary != 1 && !c.hasPartialRope:
		return nil, errors.New("partial_rotary_factor is not supported for this model_type, whose code does not read it")
	case rotary == 0 || rotary%2 != 0:
		return nil, fmt.Errorf("partial_rotary_factor leaves %d of a head's dimensions, which do not make pairs", rotary)
	}

	rope := &Rope{input: input, amplitude: 1}
	rescale, err := s.rescaler(rope, rotary, c.MaxPositions)
	if err != nil {
		return nil, err
	}
	for pair := range rotary / 2 {
		// Rounded to float32 where transformers rounds, as late positions magnify the difference.
		exponent := float32(2*pair) / float32(rotary)
		period := float32(math.Pow(*s.Theta, float64(exponent)))
		rope.inverseFrequencies = append(rope.inverseFrequencies, float32(rescale(pair, float64(1/period))))
	}
	if slices.ContainsFunc(rope.anglesAt(1), notFinite) {
		return nil, fmt.Errorf("the settings of RoPE scaling %q give angles that are not finite", s.kind())
	}
	return rope, nil
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }

// A rescaler stretches the inverse frequency of one pair of dimensions for a longer context.
type rescaler func(pair int, frequency float64) float64

// rescaler also sets what else the scaling changes in rope. Rotary is the number of dimensions that turn.
func (s ropeScaling) rescaler(rope *Rope, rotary, maxPositions int) (rescaler, error) {
	extension := cmp.Or(s.Factor, float64(maxPositions)/s.OriginalPositions)
	switch kind := s.kind(); {
	case kind == "default":
		return func(_ int, frequency float64) float64 { return frequency }, nil
	case kind == "linear" && s.Factor > 0:
		return func(_ int, frequency float64) float64 { return frequency / s.Factor }, nil
	case kind == "llama3" && s.Factor > 0 && s.HighFreqFactor > s.LowFreqFactor:
		return s.llama3, nil
	case kind == "proportional":
		return s.proportional(rotary), nil
	case kind == "yarn":
		return s.yarn(rope, rotary, extension), nil
	case kind == "longrope" && len(s.ShortFactors) == rotary/2 && len(s.LongFactors) == rotary/2 &&
		slices.Min(s.ShortFactors) > 0:
		return s.longRope(rope, extension), nil
	case kind == "linear" || kind == "llama3" || kind == "longrope":
		return nil, fmt.Errorf("the settings of RoPE scaling %q are incomplete", kind)
	default:
		return nil, fmt.Errorf("RoPE scaling %q is not supported; these are: "+
			"default, linear, llama3, longrope, proportional, yarn", kind)
	}
}

// llama3 divides low frequencies by Factor, leaves high frequencies unchanged, and interpolates in between.
func (s ropeScaling) llama3(_ int, frequency float64) float64 {
	rotations := s.OriginalPositions * frequency / (2 * math.Pi)
	kept := (rotations - s.LowFreqFactor) / (s.HighFreqFactor - s.LowFreqFactor)
	kept = min(1, max(0, kept))
	return kept*frequency + (1-kept)*frequency/s.Factor
}

// proportional keeps the highest frequencies of a whole head, and stops the rest.
func (s ropeScaling) proportional(headDim int) rescaler {
	turning := int(s.PartialRotary * float64(headDim) / 2)
	return func(pair int, frequency float64) float64 {
		if pair >= turning {
			return 0
		}
		return frequency / cmp.Or(s.Factor, 1)
	}
}

// yarn is like llama3, but its ramp is linear in the index of the pair. It also sharpens attention.
func (s ropeScaling) yarn(rope *Rope, rotary int, extension float64) rescaler {
	sharpening := func(weight float64) float64 { return 1 + 0.1*weight*math.Log(max(1, extension)) }
	amplitude := sharpening(1)
	if s.MScale != 0 && s.MScaleAllDim != 0 {
		amplitude = sharpening(s.MScale) / sharpening(s.MScaleAllDim)
	}
	rope.amplitude = float32(*cmp.Or(s.AttentionFactor, &amplitude))
	rope.extendedPositions = int(min(maxSize, extension*s.OriginalPositions))

	// pairWith returns the pair that makes a number of rotations over the original context.
	pairWith := func(rotations float64) float64 {
		return float64(rotary) * math.Log(s.OriginalPositions/(2*math.Pi*rotations)) / (2 * math.Log(*s.Theta))
	}
	low := pairWith(cmp.Or(s.BetaFast, 32))
	high := pairWith(cmp.Or(s.BetaSlow, 1))
	if s.Truncate == nil || *s.Truncate {
		low = math.Floor(low)
		high = math.Ceil(high)
	}
	low = max(low, 0)
	width := cmp.Or(min(high, float64(rotary-1))-low, 0.001)
	return func(pair int, frequency float64) float64 {
		divided := min(1, max(0, (float64(pair)-low)/width))
		return (1-divided)*frequency + divided*frequency/extension
	}
}

// longRope divides each frequency by a factor of its own.
//
// In transformers, a text that outgrows the original context gets LongFactors at all its positions. A token's
// probability then depends on how long the text later becomes, so a sampler and a trainer could not agree.
// Texts therefore end at the original context, unless the two lists of factors are equal.
func (s ropeScaling) longRope(rope *Rope, extension float64) rescaler {
	amplitude := math.Sqrt(1 + math.Log(max(1, extension))/math.Log(s.OriginalPositions))
	rope.amplitude = float32(*cmp.Or(s.AttentionFactor, &amplitude))
	if !slices.Equal(s.ShortFactors, s.LongFactors) {
		rope.validPositions = int(s.OriginalPositions)
	}
	return func(pair int, frequency float64) float64 { return frequency / s.ShortFactors[pair] }
}

// fitContext makes MaxPositions what the layers' RoPEs allow.
func (c *Config) fitContext() {
	for _, layer := range c.Layers {
		for _, input := range layer.Inputs() {
			rope, isRope := input.(*Rope)
			switch {
			case !isRope:
			case rope.validPositions > 0 && rope.validPositions < c.MaxPositions:
				c.MaxPositions = rope.validPositions
				c.contextNote = fmt.Sprintf("texts end at %d tokens, where LongRoPE would change its frequencies; "+
					"for longer texts, set short_factor in %s to the value of long_factor", c.MaxPositions, ConfigFile)
			case c.contextNote == "":
				c.MaxPositions = max(c.MaxPositions, rope.extendedPositions)
			}
		}
	}
}
