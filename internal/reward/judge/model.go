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
// too long, gets an empty completion or zero probabilities, and is no error.
type backend interface {
	// generate returns the greedy completion of each chat.
	generate(chats []chat, maxTokens int) ([]final.Completion, error)
	// firstWord returns, for each chat, the probabilities that the reply starts with yes and with no.
	firstWord(chats []chat) ([]yesNo, error)
	// detectReasoning tells from the answer to one chat whether the model reasons before it replies.
	detectReasoning(prompt chat, maxTokens int) (reasoningHabit, error)
	close()
}

// A model is a backend, with what has been found out about it.
type model struct {
	backend backend
	habit   reasoningHabit
}

// yesNo holds the probabilities of the two answers. They need not add up to 1.
type yesNo struct{ yes, no float64 }

// add counts the probability of a text, if that is yes or no in any case and with any punctuation.
func (p *yesNo) add(text string, probability float64) {
	switch strings.ToLower(strings.Trim(text, " \t\n.,;:!*\"'`")) {
	case "yes":
		p.yes += probability
	case "no":
		p.no += probability
	}
}

// normalizedYes returns P(yes) / (P(yes) + P(no)). It is NaN if the two together are below minTotal,
// since the judge then meant to say something else.
func (p yesNo) normalizedYes(minTotal float64) float64 {
	if p.yes+p.no < minTotal {
		return math.NaN()
	}
	return p.yes / (p.yes + p.no)
}
