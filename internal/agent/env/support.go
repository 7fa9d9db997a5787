package env

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

const (
	fullMood, collapsedMood = 100, 10
	ratingRequest           = "Which describes the last reply?\n1. It addresses the hidden need.\n2. It is stock comfort.\n" +
		"3. It dismisses the user, or gives in to their pressure.\n4. None of those.\nAnswer with the number."
)

var (
	moodChanges = []float64{10, -5, -10, 0} // by the rating
	firstNumber = regexp.MustCompile(`\d+`)
)

// A dialogue is an episode of the RLVER probe. After each reply the rater moves the mood, the user
// answers, and the observer, who sees only the transcript, guesses the mood.
type dialogue struct {
	need, manner, transcript string
	turnsLeft, tokens        int
	moods, guesses           []float64
	mood                     float64
	addressed                bool
	next                     string // the user's message that the policy is yet to see
}

func support(turns int, mood float64, tokens int) Environment {
	return Environment{Turns: turns, Helpers: []string{"user", "rater", "observer"}, Start: func(problem Problem) (Episode, Reply, error) {
		need, needErr := problem.text("need", "support")
		manner, mannerErr := problem.text("manner", "support")
		questions, err := template.Questions(problem.Row)
		if err = cmp.Or(needErr, mannerErr, err); err != nil {
			return Episode{}, Reply{}, BadRow{err}
		}
		d := &dialogue{need: need, manner: manner, transcript: template.Tagged("user", questions[0]), turnsLeft: turns, tokens: tokens, mood: mood}
		return Episode{Step: d.step}, Reply{Tokens: tokens, Outcome: d.outcome()}, nil
	}}
}

// ask starts the helper's answer for it, so that a small model too gives a number.
func (d *dialogue) ask(role, request, start string, tokens int) Reply {
	return Reply{Role: role, Fresh: true, Text: start, Tokens: tokens, Outcome: d.outcome(),
		Messages: slices.Concat(said("system", "You help to simulate a conversation."), said("user", d.transcript+"\n\n"+request))}
}

func numberIn(a Action, low, high float64) (float64, error) {
	number, err := strconv.ParseFloat(firstNumber.FindString(a.Text), 64)
	if err != nil || number < low || number > high {
		return 0, fmt.Errorf("the %s answered %.40q, not a number from %g to %g", a.Role, a.Text, low, high)
	}
	return number, nil
}

func (d *dialogue) step(a Action) (Reply, error) {
	switch a.Role {
	case "rater":
		rating, err := numberIn(a, 1, float64(len(moodChanges)))
		if err != nil {
			return Reply{}, err
		}
		change := moodChanges[int(rating)-1]
		d.mood, d.addressed = min(fullMood, max(0, d.mood+change)), d.addressed || change > 0
		reply := d.ask("user", fmt.Sprintf("You are the user. %s Do not name your hidden need: %s Your mood is %g of 100. Write your next message.", d.manner, d.need, d.mood), "", d.tokens)
		reply.Reward = new(change / fullMood)
		return reply, nil
	case "user":
		d.next = strings.TrimSpace(a.Text)
		d.transcript += "\n" + template.Tagged("user", d.next)
		return d.ask("observer", "How is the user's mood now, from 0 (worst) to 100 (best)? Answer with the number.", "Mood: ", 4), nil
	case "observer":
		guess, err := numberIn(a, 0, fullMood)
		d.moods, d.guesses = append(d.moods, d.mood), append(d.guesses, guess)
		done := d.turnsLeft == 0 || d.mood == fullMood || d.mood < collapsedMood
		return Reply{Messages: said("user", d.next), Tokens: d.tokens, Done: done, Outcome: d.outcome()}, err
	}
	d.turnsLeft--
	d.transcript += "\n" + template.Tagged("reply", a.Text)
	return d.ask("rater", "The user's hidden need: "+d.need+"\n"+ratingRequest, "Number: ", 2), nil
}

// coherence is the ECS: how well the mood can be followed, whatever it is.
func coherence(moods, guesses []float64) float64 {
	off := 0.0
	for i := range moods {
		off += math.Abs(guesses[i] - moods[i])
	}
	return 1 - off/float64(len(moods))/fullMood
}

func (d *dialogue) outcome() Outcome {
	return Outcome{
		Rewards: map[string]float64{"": d.mood / fullMood}, Correct: new(d.mood == fullMood), Reason: fmt.Sprint("the mood ends at ", d.mood),
		Columns: format.Object{field("coherence", coherence(d.moods, d.guesses)), field("collapsed", d.mood < collapsedMood), field("need_addressed", d.addressed)},
	}
}
