package judge

import (
	"math"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// A chat is one prompt for a judge.
type chat = []format.Message

// A backend runs a judge model on many chats at once. A chat that it cannot answer, such as one that is
// too long, gets an empty completion or zero probabilities, and causes no error.
type backend interface {
	// generate returns the greedy completion of each chat.
	generate(chats []chat, maxTokens int) ([]final.Completion, error)
	// firstWord returns, for each chat, the probabilities that the reply starts with yes and with no.
	firstWord(chats []chat) ([]yesNo, error)
	// detectReasoning sends one chat to find out whether the model reasons before it replies.
	detectReasoning(prompt chat, maxTokens int) (reasoningMode, error)
	close()
}

// A model is a backend, and whether its model is known to reason.
type model struct {
	backend   backend
	reasoning reasoningMode
}

// yesNo holds the probabilities of the two answers. They need not add up to 1.
type yesNo struct{ yes, no float64 }

// add adds probability to the answer that text spells, ignoring case and punctuation. It ignores other texts.
func (yn *yesNo) add(text string, probability float64) {
	switch strings.ToLower(strings.Trim(text, " \t\n.,;:!*\"'`")) {
	case "yes":
		yn.yes += probability
	case "no":
		yn.no += probability
	}
}

// normalizedYes returns P(yes) / (P(yes) + P(no)). It is NaN if the two together are below minTotal,
// since the judge then meant to say something else.
func (yn yesNo) normalizedYes(minTotal float64) float64 {
	if yn.yes+yn.no < minTotal {
		return math.NaN()
	}
	return yn.yes / (yn.yes + yn.no)
}
