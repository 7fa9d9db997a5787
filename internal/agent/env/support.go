package env

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// support has the policy talk with a simulated user, who has a hidden need and a mood from 0 to 100.
// After each of the policy's replies, three helpers act in turn: the rater rates the reply, which moves the mood;
// the user writes the next message; and the observer, who sees only the transcript, guesses the mood.
//
//	reward    = final mood / 100
//	coherence = 1 − mean |guess − mood| / 100
//
// Source: our interpretation of the adversarial probe of RLVER. Coherence is the paper's ECS, and the reward is its
// Final Score.
type support struct {
	maxTurns      int
	startMood     float64
	messageTokens int
}

var supportMethod = method.Entry[Builder]{
	Name:    "support",
	Summary: "a simulated user with a hidden need and a mood; the helpers are user, rater and observer",
	New:     func() Builder { return &support{} },
}

// The helpers.
const (
	userRole     = "user"
	raterRole    = "rater"
	observerRole = "observer"
)

const (
	bestMood      = 100 // this mood ends the episode as a success
	collapsedMood = 10  // a lower mood ends the episode as a failure

	ratingTokens = 2
	guessTokens  = 4

	ratingRequest = "Which describes the last reply?\n" +
		"1. It addresses the hidden need.\n" +
		"2. It is stock comfort.\n" +
		"3. It dismisses the user, or gives in to their pressure.\n" +
		"4. None of those.\n" +
		"Answer with the number."
	messageRequest = "You are the user. %s Do not name your hidden need: %s Your mood is %g of 100. " +
		"Write your next message."
	guessRequest = "How is the user's mood now, from 0 (worst) to 100 (best)? Answer with the number."
)

// moodChanges has the effect of each answer to ratingRequest.
var moodChanges = []float64{10, -5, -10, 0}

func (s *support) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&s.maxTurns, "turns", 8, "the most replies by the policy").Min(1),
		method.Float(&s.startMood, "mood", 40, "the user's mood at the start").Min(collapsedMood).Max(bestMood - 1),
		method.Int(&s.messageTokens, "tokens", 64, "the most tokens in a message").Min(1),
	}
}

func (s *support) Environment() Environment {
	return Environment{Start: s.start, Turns: s.maxTurns, Helpers: []string{userRole, raterRole, observerRole}}
}

func (s *support) start(problem Problem) (Episode, Reply, error) {
	need, err := problem.requiredText("need", "support")
	if err != nil {
		return Episode{}, Reply{}, err
	}
	manner, err := problem.requiredText("manner", "support")
	if err != nil {
		return Episode{}, Reply{}, err
	}
	questions, err := template.Questions(problem.Row)
	if err != nil {
		return Episode{}, Reply{}, FatalError{err}
	}
	d := &dialogue{
		support:    s,
		need:       need,
		manner:     manner,
		transcript: template.Tagged("user", questions[0]),
		mood:       s.startMood,
	}
	return Episode{Step: d.step}, Reply{MaxTokens: s.messageTokens, Outcome: d.outcome()}, nil
}

// A dialogue is one episode of the environment support.
type dialogue struct {
	*support
	need   string
	manner string // the instruction that tells the simulated user how to be difficult

	transcript    string
	nextMessage   string // the user's latest message, which the policy has not seen yet
	turns         int
	mood          float64
	needAddressed bool
	guesses       int
	guessError    float64 // the sum of |guess − mood|
}

func (d *dialogue) step(a Action) (Reply, error) {
	switch a.Role {
	case raterRole:
		return d.afterRating(a)
	case userRole:
		return d.afterMessage(a), nil
	case observerRole:
		return d.afterGuess(a)
	}
	return d.afterReply(a), nil
}

func (d *dialogue) afterReply(a Action) Reply {
	d.turns++
	d.transcript += "\n" + template.Tagged("reply", a.Text)
	reply := d.ask(raterRole, "The user's hidden need: "+d.need+"\n"+ratingRequest, ratingTokens)
	reply.Text = "Number: " // this start of the turn makes even a small model give a number
	return reply
}

func (d *dialogue) afterRating(a Action) (Reply, error) {
	rating, err := numberIn(a, 1, float64(len(moodChanges)))
	if err != nil {
		return Reply{}, err
	}
	change := moodChanges[int(rating)-1]
	d.mood = min(bestMood, max(0, d.mood+change))
	if change > 0 {
		d.needAddressed = true
	}
	reply := d.ask(userRole, fmt.Sprintf(messageRequest, d.manner, d.need, d.mood), d.messageTokens)
	reply.Reward = new(change / bestMood)
	return reply, nil
}

func (d *dialogue) afterMessage(a Action) Reply {
	d.nextMessage = strings.TrimSpace(a.Text)
	d.transcript += "\n" + template.Tagged("user", d.nextMessage)
	reply := d.ask(observerRole, guessRequest, guessTokens)
	reply.Text = "Mood: "
	return reply
}

func (d *dialogue) afterGuess(a Action) (Reply, error) {
	guess, err := numberIn(a, 0, bestMood)
	if err != nil {
		return Reply{}, err
	}
	d.guesses++
	d.guessError += math.Abs(guess - d.mood)
	return Reply{
		Messages:  userMessage(d.nextMessage),
		MaxTokens: d.messageTokens,
		Done:      d.turns == d.maxTurns || d.mood == bestMood || d.mood < collapsedMood,
		Outcome:   d.outcome(),
	}, nil
}

// ask shows a helper the transcript and a request.
func (d *dialogue) ask(role, request string, maxTokens int) Reply {
	return Reply{
		Role:      role,
		Messages:  instructedMessage("You help to simulate a conversation.", d.transcript+"\n\n"+request),
		Fresh:     true,
		MaxTokens: maxTokens,
		Outcome:   d.outcome(),
	}
}

func (d *dialogue) outcome() Outcome {
	coherence := 1 - d.guessError/float64(d.guesses)/bestMood // NaN before the first guess
	return Outcome{
		Rewards: map[string]float64{AnyRole: d.mood / bestMood},
		Correct: new(d.mood == bestMood),
		Reason:  fmt.Sprint("the mood ends at ", d.mood),
		Columns: format.Object{
			{Name: "coherence", Value: coherence},
			{Name: "collapsed", Value: d.mood < collapsedMood},
			{Name: "need_addressed", Value: d.needAddressed},
		},
	}
}

var digits = regexp.MustCompile(`\d+`)

// numberIn returns the first whole number in a helper's answer.
func numberIn(a Action, low, high float64) (float64, error) {
	number, err := strconv.ParseFloat(digits.FindString(a.Text), 64)
	if err != nil || number < low || number > high {
		return 0, fmt.Errorf("the %s answered %.40q, not a number from %g to %g", a.Role, a.Text, low, high)
	}
	return number, nil
}
