package tokenizer

import (
	"errors"
	"slices"
)

// A stepSpec is one step in tokenizer.json: a normalizer, pre-tokenizer, post-processor or decoder.
// It has the fields of all supported types.
type stepSpec struct {
	Type string `json:"type"`

	// Sequence
	Normalizers   []*stepSpec `json:"normalizers"`
	PreTokenizers []*stepSpec `json:"pretokenizers"`
	Processors    []*stepSpec `json:"processors"`
	Decoders      []*stepSpec `json:"decoders"`

	// Prepend, Replace, Split and Strip
	Prepend  string                         `json:"prepend"`
	Pattern  struct{ String, Regex string } `json:"pattern"`
	Content  string                         `json:"content"`
	Behavior string                         `json:"behavior"`
	Invert   bool                           `json:"invert"`
	Start    int                            `json:"start"`
	Stop     int                            `json:"stop"`

	// ByteLevel, Digits and Metaspace; a nil flag is true
	AddPrefixSpace   *bool  `json:"add_prefix_space"`
	UseRegex         *bool  `json:"use_regex"`
	IndividualDigits bool   `json:"individual_digits"`
	Replacement      string `json:"replacement"`
	PrependScheme    string `json:"prepend_scheme"`
	Split            *bool  `json:"split"`

	// TemplateProcessing
	Single        []struct{ SpecialToken, Sequence *struct{ ID string } } `json:"single"`
	SpecialTokens map[string]struct{ IDs []int32 }                        `json:"special_tokens"`
}

func isTrueOrAbsent(flag *bool) bool { return flag == nil || *flag }

// flatten lists the steps of a spec, with every Sequence replaced by its steps.
func (s *stepSpec) flatten() []*stepSpec {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []*stepSpec{s}
	}
	var steps []*stepSpec
	for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors, s.Decoders) {
		steps = append(steps, inner.flatten()...)
	}
	return steps
}

// buildSteps makes a step of the pipeline from each step of a spec.
func buildSteps[Step any](spec *stepSpec, newStep func(*stepSpec) (Step, error)) ([]Step, error) {
	var steps []Step
	for _, s := range spec.flatten() {
		step, err := newStep(s)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// prependScheme says which spans Metaspace puts its mark before: "always", "first" or "never".
func (s *stepSpec) prependScheme() string {
	switch {
	case !isTrueOrAbsent(s.AddPrefixSpace):
		return "never"
	case s.PrependScheme == "":
		return "always"
	}
	return s.PrependScheme
}

// specialTokensAround returns the ids that a post-processor puts before and after one text.
func specialTokensAround(spec *stepSpec) (prefix, suffix []int32, err error) {
	for _, s := range spec.flatten() {
		if s.Type == "ByteLevel" { // It changes only the offsets, which rlpipe does not use.
			continue
		}
		if s.Type != "TemplateProcessing" {
			return nil, nil, unsupported("post-processor", s.Type)
		}
		var before []int32
		texts := 0
		for _, item := range s.Single {
			switch {
			case item.SpecialToken == nil:
				texts++
			case texts == 0:
				before = append(before, s.SpecialTokens[item.SpecialToken.ID].IDs...)
			default:
				suffix = append(suffix, s.SpecialTokens[item.SpecialToken.ID].IDs...)
			}
		}
		if texts != 1 {
			return nil, nil, errors.New("the post-processor's template must hold the text exactly once")
		}
		prefix = slices.Concat(before, prefix)
	}
	return prefix, suffix, nil
}
