package stop

import "github.com/rlpipe/rlpipe/internal/base/method"

var budgetMethod = method.Entry[Condition]{
	Name:    "budget",
	Summary: "stops a completion that has no answer after a number of tokens",
	New:     func() Condition { return &budget{} },
}

// budget looks at a completion once, when it reaches a number of tokens, and ends it if it has no answer yet.
// With the probability that the setting "spare" gives, the completion may go on instead. A loss stays unbiased if it
// weights the spared completions by 1 / spare.
//
// Source: the code of DUET's authors.
type budget struct {
	answerDetector
	tokens int
	spare  float64
}

func (b *budget) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&b.tokens, "tokens", 256, "the length at which a completion must have an answer").Min(1),
		method.Float(&b.spare, "spare", 0, "the probability that such a completion may go on").Min(0).Max(1),
		b.patternSetting(),
	}
}

func (*budget) ReadsMargin() bool { return false }

func (b *budget) NewWatcher() Watcher {
	// A completion that continues from prefix_tokens may start beyond the budget, so Tokens may never equal b.tokens.
	decided := false
	return func(progress *Progress) bool {
		if decided || progress.Tokens < b.tokens {
			return false
		}
		decided = true
		if b.hasAnswer(progress) {
			return false
		}
		spared := progress.Random.Uniform() < b.spare
		if spared {
			progress.Survival *= b.spare
		}
		return !spared
	}
}
