package advantage

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
)

// TokenValues holds a number for each unmasked token of each rollout: values[r.Row][t].
// Masked tokens, such as a tool's output, are not trained on, so estimators never see them.
type TokenValues [][]float64

// Mean returns the mean over a rollout's tokens, or 0 if it has none.
func (v TokenValues) Mean(r *Rollout) float64 { return meanOrZero(v[r.Row]) }

// Concat returns the values of a group's rollouts one after another, in a new slice.
func (v TokenValues) Concat(group Group) []float64 {
	var all []float64
	for _, r := range group {
		all = append(all, v[r.Row]...)
	}
	return all
}

// A tokenLayout says which tokens of a row's completion are trained on.
type tokenLayout struct {
	length   int   // the number of tokens in the completion, masked or not
	unmasked []int // the positions of the unmasked tokens
}

// tokenLayouts returns the layout of each row. It reads the columns tokens and mask at the first call.
func (s *Step) tokenLayouts() ([]tokenLayout, error) {
	if s.layouts != nil {
		return s.layouts, nil
	}
	scan := format.NewScanner(s.Rows)
	tokens := format.Tokens.RequireNullable(scan)
	masks := format.Mask.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	layouts := make([]tokenLayout, s.Rows.Len())
	for row := range layouts {
		length := len(tokens.Values[row])
		mask := masks.Values[row]
		if masks.Has(row) && len(mask) != length {
			return nil, s.lengthMismatch(format.Mask.Name(), row, len(mask), length)
		}
		layouts[row].length = length
		for position := range length {
			if !masks.Has(row) || mask[position] {
				layouts[row].unmasked = append(layouts[row].unmasked, position)
			}
		}
	}
	s.layouts = layouts
	return layouts, nil
}

func (s *Step) lengthMismatch(column string, row, values, tokens int) error {
	return fmt.Errorf("%s: %s has %d values for %d tokens", s.Rows.Where(row), column, values, tokens)
}

// Lengths returns the number of unmasked tokens in each row.
func (s *Step) Lengths() ([]int, error) {
	layouts, err := s.tokenLayouts()
	if err != nil {
		return nil, err
	}
	lengths := make([]int, len(layouts))
	for row, layout := range layouts {
		lengths[row] = len(layout.unmasked)
	}
	return lengths, nil
}

// PerToken reads a column that has a number for each token, such as [format.Entropy].
// If a rollout has no value there, the error names the stage that adds the column.
func (s *Step) PerToken(column format.Column[[]float32]) (TokenValues, error) {
	return s.readPerToken(column, s.scored)
}

// PerTokenOrNil is like PerToken, but gives nil for a rollout that has a null. The column itself must exist.
func (s *Step) PerTokenOrNil(column format.Column[[]float32]) (TokenValues, error) {
	if !s.Rows.Has(column.Name()) {
		return s.PerToken(column)
	}
	hasValue := func(r *Rollout) bool { return s.Rows.Value(column.Name(), r.Row) != nil }
	return s.readPerToken(column, s.scored.Filter(hasValue))
}

// LogProbs returns each token's log-probability under the policy that sampled it.
// It prefers the column from the score stage to the sampler's column. Reference and teacher log-probabilities come from
// score too, so their difference from the policy's is then free of the sampler's different rounding.
func (s *Step) LogProbs() (TokenValues, error) {
	if s.Rows.Has(format.PolicyLogprobs.Name()) {
		return s.PerToken(format.PolicyLogprobs)
	}
	return s.PerToken(format.Logprobs)
}

func (s *Step) readPerToken(column format.Column[[]float32], rollouts Group) (TokenValues, error) {
	layouts, err := s.tokenLayouts()
	if err != nil {
		return nil, err
	}
	values := make(TokenValues, s.Rows.Len())
	for _, r := range rollouts {
		layout := layouts[r.Row]
		if layout.length == 0 {
			continue
		}
		all, err := format.FloatsAt(column, s.Rows, r.Row)
		if err != nil {
			return nil, err
		}
		if len(all) != layout.length {
			return nil, s.lengthMismatch(column.Name(), r.Row, len(all), layout.length)
		}
		for _, position := range layout.unmasked {
			values[r.Row] = append(values[r.Row], all[position])
		}
	}
	return values, nil
}

// VectorsPerToken reads a column that has a vector for each token, such as [format.Hidden].
// The result is indexed by row, unmasked token and component. The caller may change it.
func (s *Step) VectorsPerToken(column format.Column[[]float32]) ([][][]float64, error) {
	layouts, err := s.tokenLayouts()
	if err != nil {
		return nil, err
	}
	vectors := make([][][]float64, s.Rows.Len())
	width := 0 // Every vector must be as wide as those of the first rollout that has tokens.
	for _, r := range s.scored {
		layout := layouts[r.Row]
		if layout.length == 0 {
			continue
		}
		flat, err := format.FloatsAt(column, s.Rows, r.Row)
		if err != nil {
			return nil, err
		}
		if width == 0 {
			width = max(1, len(flat)/layout.length)
		}
		if len(flat) != width*layout.length {
			return nil, s.lengthMismatch(column.Name(), r.Row, len(flat), layout.length)
		}
		for _, position := range layout.unmasked {
			vectors[r.Row] = append(vectors[r.Row], flat[position*width:(position+1)*width])
		}
	}
	return vectors, nil
}

// LogRatiosTo returns ln π − ln π_other for each token, where other is a column such as [format.RefLogprobs].
func (s *Step) LogRatiosTo(other format.Column[[]float32]) (TokenValues, error) {
	logRatios, err := s.LogProbs()
	if err != nil {
		return nil, err
	}
	otherLogProbs, err := s.PerToken(other)
	if err != nil {
		return nil, err
	}
	for row := range logRatios {
		floats.Sub(logRatios[row], otherLogProbs[row])
	}
	return logRatios, nil
}
