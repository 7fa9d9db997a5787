package episode

import (
	"errors"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Demonstrator takes turns in the model's place, which makes data for supervised training.
// Turn counts the turns of the trained roles from 0. Found is false if the demonstration has no more turns.
type Demonstrator func(episode env.Episode, turn int) (message format.Message, found bool, err error)

// FollowConversation returns a demonstrator that repeats the assistant's turns of a conversation.
func FollowConversation(conversation []format.Message) Demonstrator {
	own := slices.DeleteFunc(slices.Clone(conversation), func(m format.Message) bool { return m.Role != "assistant" })
	return func(_ env.Episode, turn int) (format.Message, bool, error) {
		if turn >= len(own) {
			return format.Message{}, false, nil
		}
		return own[turn], true, nil
	}
}

// FollowRandom returns a demonstrator that picks at random among the environment's valid actions.
func FollowRandom(seed uint64) Demonstrator {
	return chooseAmong(seed, func(episode env.Episode) ([]string, error) {
		if episode.Options == nil {
			return nil, errNoOptions
		}
		return episode.Options(), nil
	})
}

// FollowOracle returns a demonstrator that picks at random among the actions that the environment scores highest.
func FollowOracle(seed uint64) Demonstrator { return chooseAmong(seed, bestOptions) }

var errNoOptions = errors.New("the environment cannot list and score its actions; have --follow name a column of turns")

func chooseAmong(seed uint64, options func(env.Episode) ([]string, error)) Demonstrator {
	r := random.New("teacher", int64(seed))
	return func(episode env.Episode, _ int) (format.Message, bool, error) {
		texts, err := options(episode)
		if err != nil {
			return format.Message{}, false, err
		}
		return format.Message{Role: "assistant", Content: texts[r.Below(int64(len(texts)))]}, true, nil
	}
}

func bestOptions(episode env.Episode) ([]string, error) {
	if episode.Options == nil || episode.Score == nil {
		return nil, errNoOptions
	}
	var best []string
	highest := math.Inf(-1)
	for _, option := range episode.Options() {
		score, err := episode.Score(env.Action{Text: option})
		if err != nil {
			return nil, err
		}
		if score > highest {
			best = nil
			highest = score
		}
		if score == highest {
			best = append(best, option)
		}
	}
	return best, nil
}
