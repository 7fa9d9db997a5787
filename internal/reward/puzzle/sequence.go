package puzzle

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// item matches one element of a list. It includes whatever touches the digits, so that 1/2 is never read as 2, nor
// 2.5 as 5.
const item = `[-−.\w/^]*\d(?:[-.\w/^]*\w)?`

var (
	items        = regexp.MustCompile(item)
	itemList     = regexp.MustCompile(item + `(?:(?: *[,;<>]\s*(?:and +)?| +and +| +)` + item + `)+`)
	wholeNumbers = regexp.MustCompile(`^[\s\[(]*-?\d+(?:[\s,]+-?\d+)+[\s\])]*$`)
)

// Sequence checks that a reply's answer lists the numbers of gold, in their order. It returns
// an error only if gold is unusable.
func Sequence(reply final.Reply, gold string) (Result, error) {
	if !wholeNumbers.MatchString(gold) {
		return Result{}, errors.New("the gold answer is not a list of two or more whole numbers")
	}
	return checkSequence(reply, items.FindAllString(gold, -1)), nil
}

func checkSequence(reply final.Reply, want []string) Result {
	list, err := findAnswer(reply, "list", func(text string) []string { return itemList.FindAllString(text, -1) })
	if err != nil {
		return Result{Reason: err.Error()}
	}
	got := items.FindAllString(strings.ReplaceAll(list, "−", "-"), -1)
	extracted := strings.Join(got, ", ")
	if !slices.Equal(got, want) {
		return Result{Extracted: extracted, Reason: "the list differs from the gold answer"}
	}
	return Result{Correct: true, Extracted: extracted, Reason: "the list equals the gold answer"}
}
