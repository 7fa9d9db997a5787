package task

import (
	"fmt"
	"strconv"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var progressionTask = newLevelledEntry("progression", "the next number of a sequence", levels, drawProgression)

// A sequenceRule says how a sequence goes on.
type sequenceRule struct {
	description string
	shownTerms  int // how many terms the question shows; enough to exclude simpler rules
	// next returns the term that follows last. Count is the position of last, from 1.
	next func(last, count int) int
}

func drawProgression(r *random.Stream, level int) problem {
	terms := []int{r.IntBetween(1, 300)}
	rule := drawSequenceRule(r, level)
	for len(terms) <= rule.shownTerms {
		terms = append(terms, rule.next(terms[len(terms)-1], len(terms)))
	}
	shown := joinNumbers(terms[:rule.shownTerms])
	answer := terms[rule.shownTerms]
	return problem{
		key:      "progression " + shown,
		question: "What is the next number in the sequence " + shown + "?",
		columns:  workedColumns("math", strconv.Itoa(answer), rule.description),
	}
}

func drawSequenceRule(r *random.Stream, level int) sequenceRule {
	step := r.IntBetween(1, 10)
	other := r.IntBetween(2, 9) // the second parameter of the rules that have one
	switch level {
	case 1:
		return constantStep(step)
	case 2:
		sign := oneOf(r, 1, -1)
		return constantStep(sign * r.IntBetween(11, 99))
	case 3:
		return alternatingSteps(step, -other)
	case 4:
		return growingStep(step, other)
	default:
		return multiplyAndAdd(2+other%2, step)
	}
}

func constantStep(step int) sequenceRule {
	return sequenceRule{
		description: fmt.Sprintf("Each step adds %d.", step),
		shownTerms:  4,
		next:        func(last, _ int) int { return last + step },
	}
}

func alternatingSteps(first, second int) sequenceRule {
	return sequenceRule{
		description: fmt.Sprintf("The steps add %d and %d in turn.", first, second),
		shownTerms:  6,
		next: func(last, count int) int {
			if count%2 == 1 {
				return last + first
			}
			return last + second
		},
	}
}

func growingStep(first, growth int) sequenceRule {
	return sequenceRule{
		description: fmt.Sprintf("The first step adds %d, and each adds %d more than the one before.", first, growth),
		shownTerms:  6,
		next:        func(last, count int) int { return last + first + growth*(count-1) },
	}
}

func multiplyAndAdd(factor, step int) sequenceRule {
	return sequenceRule{
		description: fmt.Sprintf("Each step multiplies by %d and adds %d.", factor, step),
		shownTerms:  6,
		next:        func(last, _ int) int { return last*factor + step },
	}
}
