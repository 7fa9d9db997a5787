package optbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// An answer is a list of lists. A flat answer such as [1, 2] is stored as the only inner list: [[1, 2]].
type answer [][]int

// flat returns the only list of an answer that is not nested.
func (a answer) flat() []int { return a[0] }

func (a answer) text(nested bool) string {
	if !nested {
		return listText(a.flat())
	}
	lists := make([]string, len(a))
	for i, list := range a {
		lists[i] = listText(list)
	}
	return "[" + strings.Join(lists, ", ") + "]"
}

// A Judgement says what a completion achieved.
type Judgement struct {
	Answer   string // the list after the last "Answer:", or empty if there is none
	Feasible bool
	Quality  float64 // 1 if the answer equals the baseline, more if it beats it, and 0 if it is infeasible
	Reason   string
}

// Reward returns OPT-BENCH's reward, which is the sum of two parts:
//
//	format:   1 if the completion has a list, and otherwise -1
//	solution: min(quality, 1) if the list is feasible, and otherwise -1.5
func (j Judgement) Reward() float64 {
	const (
		formatReward     = 1
		infeasibleReward = -1.5
	)
	switch {
	case j.Answer == "":
		return -formatReward + infeasibleReward
	case !j.Feasible:
		return formatReward + infeasibleReward
	}
	return formatReward + min(j.Quality, 1)
}

// Judge checks the answer in a completion, and compares its objective with the baseline's.
func (p Problem) Judge(completion string, baseline int) Judgement {
	list, err := findList(completion)
	if err != nil {
		return Judgement{Reason: err.Error()}
	}
	decoded, err := p.decode(list)
	if err != nil {
		return Judgement{Answer: list, Reason: "infeasible: " + err.Error()}
	}
	text := decoded.text(p.nested)
	objective, err := p.instance.objective(decoded)
	if err != nil {
		return Judgement{Answer: text, Reason: "infeasible: " + err.Error()}
	}
	return Judgement{
		Answer:   text,
		Feasible: true,
		Quality:  p.quality(objective, baseline),
		Reason:   fmt.Sprintf("the %s is %d, and the baseline's %d", p.measure, objective, baseline),
	}
}

// quality is the ratio of the two objectives, taken so that higher is better.
func (p Problem) quality(objective, baseline int) float64 {
	numerator := objective
	denominator := baseline
	if p.minimise {
		numerator, denominator = denominator, numerator
	}
	if denominator <= 0 {
		return 1
	}
	return float64(numerator) / float64(denominator)
}

const maxAnswerBytes = 1 << 16

// Markdown and TeX may surround the list, but no words may follow it on its last line. \x60 is a back quote.
const (
	beforeList = `^(?:[\s*$\x60]|json|python|\\boxed\{)*`
	numberList = `([\[(][\d\s,()\[\]-]*[\])])`
	afterList  = `[ \t\r*$\x60}.]*(?:\n|$)`
)

var (
	answerMarker   = regexp.MustCompile(`(?i)answer\**:`)
	markedList     = regexp.MustCompile(beforeList + numberList + afterList)
	squareBrackets = strings.NewReplacer("(", "[", ")", "]")
)

// findList returns the list after the last "Answer:", as JSON that holds nothing but brackets and whole numbers.
func findList(completion string) (string, error) {
	markers := answerMarker.FindAllStringIndex(completion, -1)
	if markers == nil {
		return "", errors.New(`there is no "Answer:"`)
	}
	lastMarkerEnd := markers[len(markers)-1][1]
	rest := completion[lastMarkerEnd:]
	if len(rest) > maxAnswerBytes {
		return "", fmt.Errorf(`more than %d bytes follow "Answer:"`, maxAnswerBytes)
	}
	match := markedList.FindStringSubmatch(rest)
	if match != nil {
		list := squareBrackets.Replace(match[1])
		if json.Valid([]byte(list)) {
			return list, nil
		}
	}
	return "", errors.New(`what follows "Answer:" is not one list of whole numbers`)
}

// decode parses a JSON list. A flat answer is decoded into the only inner list of the result, and a nested answer
// into the result itself.
func (p Problem) decode(list string) (answer, error) {
	decoded := answer{nil}
	var target any = &decoded[0]
	if p.nested {
		target = &decoded
	}
	if err := json.Unmarshal([]byte(list), target); err != nil {
		return nil, fmt.Errorf("the form must be %s", p.answerForm)
	}
	// If an empty list were feasible, choosing nothing would be a safe way to get most of the reward.
	if len(decoded) == 0 || len(decoded[0]) == 0 {
		return nil, errors.New("the list is empty")
	}
	return decoded, nil
}
