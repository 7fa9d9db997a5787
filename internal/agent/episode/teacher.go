package episode

import (
	"errors"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// Following takes the assistant's turns of a conversation.
func Following(conversation []format.Message) Teacher {
	own := slices.DeleteFunc(slices.Clone(conversation), func(m format.Message) bool { return m.Role != "assistant" })
	return func(_ env.Episode, turn int) (format.Message, bool, error) {
		if turn >= len(own) {
			return format.Message{}, false, nil
		}
		return own[turn], true, nil
	}
}

// Choosing takes any of an environment's valid actions, or with best any that scores highest.
func Choosing(best bool, luck uint64) Teacher {
	stream := random.New("teacher", int64(luck))
	return func(e env.Episode, _ int) (format.Message, bool, error) {
		if e.Options == nil || best && e.Score == nil {
			return format.Message{}, false, errors.New("the environment cannot list and score its actions; have --follow name a column of turns")
		}
		var chosen []string
		highest := math.Inf(-1)
		for _, option := range e.Options() {
			score := 0.0
			if best {
				score, _ = e.Score(env.Action{Text: option}) // only a program's can fail, and that lists no options
			}
			if score > highest {
				chosen, highest = nil, score
			}
			if score == highest {
				chosen = append(chosen, option)
			}
		}
		return format.Message{Role: "assistant", Content: chosen[stream.Below(int64(len(chosen)))]}, true, nil
	}
}
