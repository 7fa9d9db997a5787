package env

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var adviserTasks = map[string]string{
	"verify":    "Check the student's work, and say briefly whether it is right.",
	"knowledge": "State briefly the facts that the student asks for.",
	"reason":    "Work out briefly the step that the student asks about.",
}

const adviceOffer = "You may ask for help inside <verify></verify>, <knowledge></knowledge> or <reason></reason> tags."

var adviceRequest = regexp.MustCompile(`(?s)<(verify|knowledge|reason)>.*</(verify|knowledge|reason)>`)

// advisers are AIPO's collaborators. They see the question and the work so far, and no other column.
func advisers(most, tokens int) Environment {
	names := slices.Sorted(maps.Keys(adviserTasks))
	return Environment{Turns: most + 1, Helpers: names, Start: func(problem Problem) (Episode, Reply, error) {
		questions, err := template.Questions(problem.Row)
		if err != nil {
			return Episode{}, Reply{}, BadRow{err}
		}
		work, advice, asked := "", "", 0
		goOn := func(reply Reply) Reply {
			for _, name := range names {
				if asked < most {
					reply.Stop = append(reply.Stop, "</"+name+">")
				}
			}
			reply.Columns = format.Object{field(format.MetricPrefix+"consultations", float64(asked))}
			return reply
		}
		step := func(a Action) (Reply, error) {
			if a.Role != "" {
				advice = "\n" + strings.TrimSpace(a.Text) + "\n"
				work += advice
				return goOn(Reply{Text: advice, Advice: true}), nil
			}
			request := adviceRequest.FindStringSubmatch(a.Text)
			if work += a.Text; request == nil || asked == most {
				return Reply{Done: true}, nil
			}
			asked++
			return Reply{Role: request[2], Fresh: true, Tokens: tokens, Messages: slices.Concat(
				said("system", adviserTasks[request[2]]), said("user", template.Tagged("problem", questions[0])+"\n"+template.Tagged("student", work)))}, nil
		}
		// For a warm start: ask any adviser the whole question, and then repeat what it said.
		options := func() (turns []string) {
			if asked > 0 || most == 0 {
				return []string{strings.TrimSpace(advice)}
			}
			for _, name := range names {
				turns = append(turns, "<"+name+">"+questions[0]+"</"+name+">")
			}
			return turns
		}
		return Episode{Step: step, Options: options}, goOn(Reply{Messages: said("user", adviceOffer)}), nil
	}}
}
