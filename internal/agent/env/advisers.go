package env

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// advisers lets the policy consult other models in the middle of its turn. When it writes a request inside
// <verify>, <knowledge> or <reason> tags, the helper of that name answers, and the policy goes on after the
// answer. An adviser sees the question and the work so far, and never the gold answer.
//
// Source: our interpretation of the collaborators in AIPO. The loss aipo also trains on the advisers' tokens.
type advisers struct {
	maxConsultations int
	adviceTokens     int
}

var advisersMethod = method.Entry[Builder]{
	Name:    "advisers",
	Summary: "a request in <verify>, <knowledge> or <reason> tags is answered by the helper of that name",
	New:     func() Builder { return &advisers{} },
}

// adviserInstructions has each adviser's system message.
var adviserInstructions = map[string]string{
	"verify":    "Check the student's work, and say briefly whether it is right.",
	"knowledge": "State briefly the facts that the student asks for.",
	"reason":    "Work out briefly the step that the student asks about.",
}

var (
	adviserNames  = slices.Sorted(maps.Keys(adviserInstructions))
	adviceRequest = regexp.MustCompile(`(?s)<(?:verify|knowledge|reason)>.*</(verify|knowledge|reason)>`)
)

const adviceOffer = "You may ask for help inside <verify></verify>, <knowledge></knowledge> or <reason></reason> tags."

func (a *advisers) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&a.maxConsultations, "consultations", 3, "the most requests in an episode").Min(0),
		method.Int(&a.adviceTokens, "tokens", 128, "the most tokens in an adviser's answer").Min(1),
	}
}

func (a *advisers) Environment() Environment {
	return Environment{Start: a.start, Turns: a.maxConsultations + 1, Helpers: adviserNames}
}

func (a *advisers) start(problem Problem) (Episode, Reply, error) {
	questions, err := template.Questions(problem.Row)
	if err != nil {
		return Episode{}, Reply{}, FatalError{err}
	}
	s := &advisedSolution{advisers: a, question: questions[0]}
	return Episode{Step: s.step, Options: s.options}, s.toPolicy(Reply{Messages: userMessage(adviceOffer)}), nil
}

// An advisedSolution is one episode of the environment advisers.
type advisedSolution struct {
	*advisers
	question      string
	work          string // all that the policy and the advisers have written
	lastAdvice    string
	consultations int
}

func (s *advisedSolution) step(a Action) (Reply, error) {
	if slices.Contains(adviserNames, a.Role) {
		s.lastAdvice = strings.TrimSpace(a.Text)
		advice := "\n" + s.lastAdvice + "\n"
		s.work += advice
		return s.toPolicy(Reply{Text: advice, ByHelper: true}), nil
	}

	s.work += a.Text
	request := adviceRequest.FindStringSubmatch(a.Text)
	if request == nil || s.consultations == s.maxConsultations {
		return Reply{Done: true}, nil
	}
	s.consultations++
	adviser := request[1]
	shown := template.Tagged("problem", s.question) + "\n" + template.Tagged("student", s.work)
	return Reply{
		Role:      adviser,
		Messages:  instructedMessage(adviserInstructions[adviser], shown),
		Fresh:     true,
		MaxTokens: s.adviceTokens,
	}, nil
}

// toPolicy adds the stop strings and the metric to a reply for the policy. While the policy has consultations left,
// the closing tag of a request pauses its turn.
func (s *advisedSolution) toPolicy(reply Reply) Reply {
	if s.consultations < s.maxConsultations {
		for _, name := range adviserNames {
			reply.Stop = append(reply.Stop, "</"+name+">")
		}
	}
	reply.Columns = format.Object{{Name: format.MetricPrefix + "consultations", Value: float64(s.consultations)}}
	return reply
}

// options lists the actions for --follow random, which makes data for a supervised warm start. The first action asks
// an adviser the whole question, and the second repeats the adviser's answer.
func (s *advisedSolution) options() []string {
	if s.consultations > 0 || s.maxConsultations == 0 {
		return []string{s.lastAdvice}
	}
	var requests []string
	for _, name := range adviserNames {
		requests = append(requests, "<"+name+">"+s.question+"</"+name+">")
	}
	return requests
}
