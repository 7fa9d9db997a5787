package stop

import "github.com/rlpipe/rlpipe/internal/base/method"

var confidentMethod = method.Entry[Condition]{
	Name:    "confident",
	Summary: "stops after an answer, once the model is sure of several tokens in a row",
	New:     func() Condition { return &confident{} },
}

// confident ends a completion that has given its answer and has then been predictable for a run of tokens.
// At a predictable token, the likeliest token's probability exceeds the second likeliest's by more than margin.
//
// Source: the code of DUET's authors.
type confident struct {
	answerDetector
	margin    float64
	runLength int
	skip      float64
	after     int
}

func (c *confident) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&c.margin, "margin", 0.9, "how far the likeliest token's probability must lead").Min(0).Max(1),
		method.Int(&c.runLength, "run", 5, "for how many tokens in a row that lead must hold").Min(1),
		method.Float(&c.skip, "skip", 0.05, "the probability of going on after such a run").Min(0).Max(1),
		afterSetting(&c.after),
		c.patternSetting(),
	}
}

func (*confident) ReadsMargin() bool { return true }

func (c *confident) NewWatcher() Watcher {
	const searchInterval = 8 // tokens between searches for the answer
	answered := false
	streak := 0
	return func(progress *Progress) bool {
		sinceStart := progress.Tokens - c.after
		if !answered && sinceStart >= 0 && sinceStart%searchInterval == 0 {
			answered = c.hasAnswer(progress)
		}
		if !answered || progress.Margin <= c.margin {
			streak = 0
			return false
		}
		streak++
		if streak < c.runLength {
			return false
		}
		streak = 0
		return progress.Random.Uniform() >= c.skip
	}
}
