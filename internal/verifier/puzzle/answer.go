// Package puzzle checks the answers of generated tasks that are no single value: Countdown
// expressions and lists of numbers.
package puzzle

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxAnswerBytes also bounds an expression's nesting and the size of its numbers.
const maxAnswerBytes = 4096

// Result is the verdict on one completion.
type Result struct {
	Correct   bool
	Extracted string // empty when no answer was found
	Reason    string
}

var marker = regexp.MustCompile(`(?i)<answer>|\\boxed\{|answer(?: is)?\**:|answer is`)

// marked returns what the last marker holds, which is nothing if it is not closed.
func marked(completion string) (text string, found bool) {
	markers := marker.FindAllStringIndex(completion, -1)
	if markers == nil {
		return "", false
	}
	last := markers[len(markers)-1]
	rest := completion[last[1]:]
	switch completion[last[0]] {
	case '<':
		if inside, _, closed := strings.Cut(rest, "</answer>"); closed {
			return inside, true
		}
	case '\\':
		depth := 1
		for i, c := range rest {
			switch c {
			case '{':
				depth++
			case '}':
				if depth--; depth == 0 {
					return rest[:i], true
				}
			}
		}
	default:
		rest, _, _ = strings.Cut(rest, "</answer>")
		line, _, _ := strings.Cut(strings.TrimLeft(rest, "* \t\r\n"), "\n")
		return line, true
	}
	return "", true
}

// find returns the candidate in the last marker, or with no marker the completion's last candidate.
func find(completion, thing string, candidates func(string) []string) (string, error) {
	text, isMarked := marked(completion)
	if !isMarked {
		text = completion
	}
	found := candidates(text)
	if len(found) == 0 {
		return "", fmt.Errorf("no %s found", thing)
	}
	answer := found[len(found)-1]
	if isMarked && digits(text) != digits(answer) {
		return "", errors.New("the answer holds more than one " + thing)
	}
	if len(answer) > maxAnswerBytes {
		return "", fmt.Errorf("the %s is longer than %d bytes", thing, maxAnswerBytes)
	}
	return answer, nil
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func digits(text string) int {
	count := 0
	for _, c := range text {
		if isDigit(c) {
			count++
		}
	}
	return count
}
