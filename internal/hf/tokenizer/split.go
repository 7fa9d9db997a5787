package tokenizer

import (
	"fmt"

	"github.com/dlclark/regexp2/v2"
)

// A splitBehavior says what the pre-tokenizer Split does with its delimiters.
type splitBehavior struct {
	dropsDelimiters bool
	// joins reports whether a part belongs to the same word as the part before it.
	joins func(previousIsDelimiter, isDelimiter bool) bool
}

func neverJoins(_, _ bool) bool { return false }

var splitBehaviors = map[string]splitBehavior{
	"Isolated":           {joins: neverJoins},
	"Removed":            {joins: neverJoins, dropsDelimiters: true},
	"MergedWithPrevious": {joins: func(previous, this bool) bool { return this && !previous }},
	"MergedWithNext":     {joins: func(previous, this bool) bool { return previous && !this }},
	"Contiguous":         {joins: func(previous, this bool) bool { return previous == this }},
}

// newSplit returns a step that cuts text at delimiters. Those are the matches of a pattern, or with invert the gaps
// between the matches. Models' patterns use lookahead, which package regexp lacks.
func newSplit(pattern, behaviorName string, invert bool) (preTokenizer, error) {
	behavior, known := splitBehaviors[behaviorName]
	if !known {
		return nil, unsupported("Split behavior", behaviorName)
	}
	re, err := regexp2.Compile(pattern, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, fmt.Errorf("the Split pattern %q is not supported", pattern)
	}
	return func(s span, emit func(span)) {
		wordStart := 0
		previousIsDelimiter := false
		eachPart(re, s.text, func(start, end int, isMatch bool) {
			isDelimiter := isMatch != invert
			if !behavior.joins(previousIsDelimiter, isDelimiter) {
				s.emitPart(wordStart, start, emit)
				wordStart = start
			}
			if isDelimiter && behavior.dropsDelimiters {
				wordStart = end
			}
			previousIsDelimiter = isDelimiter
		})
		s.emitPart(wordStart, len(s.text), emit)
	}, nil
}

// eachPart visits the matches of re in text, and the gaps between them, in order.
func eachPart(re *regexp2.Regexp, text string, visit func(start, end int, isMatch bool)) {
	const gap, match = false, true
	matches, _ := re.FindAllStringIndex(text, -1) // It fails only on a limit, and none is set.
	done := 0
	for _, m := range matches {
		if done < m[0] {
			visit(done, m[0], gap)
		}
		visit(m[0], m[1], match)
		done = m[1]
	}
	if done < len(text) {
		visit(done, len(text), gap)
	}
}
