package optbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// An answer is a list of lists. A plain list is its only member.
type answer [][]int

func (a answer) text(nested bool) string {
	if !nested {
		return listText(a[0])
	}
	lists := make([]string, len(a))
	for i, list := range a {
		lists[i] = listText(list)
	}
	return "[" + strings.Join(lists, ", ") + "]"
}

func listText(numbers []int) string {
	items := make([]string, len(numbers))
	for i, n := range numbers {
		items[i] = strconv.Itoa(n)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// A Judgement is what a completion achieved.
type Judgement struct {
	Answer   string // the list after the last "Answer:"; empty if there is none
	Feasible bool
	Quality  float64 // against the baseline; above 1 if it beats it, and 0 if infeasible
	Reason   string
}

// Reward is OPT-BENCH's: ±1 for the format, plus the quality up to 1, or -1.5 if infeasible.
func (j Judgement) Reward() float64 {
	const format, infeasible = 1, -1.5
	switch {
	case j.Answer == "":
		return -format + infeasible
	case !j.Feasible:
		return format + infeasible
	}
	return format + min(j.Quality, 1)
}

// Judge checks a completion, and compares it with the baseline's objective.
func (p Problem) Judge(completion string, baseline int) Judgement {
	list, err := findList(completion)
	if err != nil {
		return Judgement{Reason: err.Error()}
	}
	a, err := p.decode(list)
	if err != nil {
		return Judgement{Answer: list, Reason: "infeasible: " + err.Error()}
	}
	j := Judgement{Answer: a.text(p.nested), Quality: 1}
	value, err := p.instance.objective(a)
	if err != nil {
		return Judgement{Answer: j.Answer, Reason: "infeasible: " + err.Error()}
	}
	j.Feasible, j.Reason = true, fmt.Sprintf("the %s is %d, and the baseline's %d", p.measure, value, baseline)
	over, under := value, baseline
	if p.minimise {
		over, under = baseline, value
	}
	if under > 0 {
		j.Quality = float64(over) / float64(under)
	}
	return j
}

const maxAnswerBytes = 1 << 16

var (
	answerMarker = regexp.MustCompile(`(?i)answer\**:`)
	// Markdown and TeX may surround the list, but no words may share its last line.
	markedList = regexp.MustCompile(`^(?:[\s*$\x60]|json|python|\\boxed\{)*([\[(][\d\s,()\[\]-]*[\])])[ \t\r*$\x60}.]*(?:\n|$)`)
	brackets   = strings.NewReplacer("(", "[", ")", "]")
)

// findList returns the answer as JSON that holds nothing but brackets and whole numbers.
func findList(completion string) (string, error) {
	markers := answerMarker.FindAllStringIndex(completion, -1)
	if markers == nil {
		return "", errors.New(`there is no "Answer:"`)
	}
	rest := completion[markers[len(markers)-1][1]:]
	if len(rest) > maxAnswerBytes {
		return "", fmt.Errorf(`more than %d bytes follow "Answer:"`, maxAnswerBytes)
	}
	if match := markedList.FindStringSubmatch(rest); match != nil {
		if list := brackets.Replace(match[1]); json.Valid([]byte(list)) {
			return list, nil
		}
	}
	return "", errors.New(`what follows "Answer:" is not one list of whole numbers`)
}

func (p Problem) decode(list string) (answer, error) {
	a := answer{nil}
	var into any = &a[0]
	if p.nested {
		into = &a
	}
	if json.Unmarshal([]byte(list), into) != nil {
		return nil, fmt.Errorf("the form must be %s", p.form)
	}
	// Else choosing nothing would be a safe way to most of the reward.
	if len(a) == 0 || len(a[0]) == 0 {
		return nil, errors.New("the list is empty")
	}
	return a, nil
}

// distinct checks that a list names different things, each numbered from 0 to n-1.
func distinct(thing string, list []int, n int) error {
	seen := map[int]bool{}
	for _, i := range list {
		if i < 0 || i >= n {
			return fmt.Errorf("there is no %s %d", thing, i)
		}
		if seen[i] {
			return fmt.Errorf("%s %d occurs twice", thing, i)
		}
		seen[i] = true
	}
	return nil
}
