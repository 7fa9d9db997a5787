package puzzle

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// An item takes in whatever touches its digits, so that 1/2 or 2.5 never passes for 2 or 5.
const item = `[-−.\w/^]*\d(?:[-.\w/^]*\w)?`

var (
	items        = regexp.MustCompile(item)
	itemList     = regexp.MustCompile(item + `(?:(?: *[,;<>]\s*(?:and +)?| +and +| +)` + item + `)+`)
	wholeNumbers = regexp.MustCompile(`^[\s\[(]*-?\d+(?:[\s,]+-?\d+)+[\s\])]*$`)
)

// Sequence checks that a reply's answer lists the numbers of gold, in their order. It returns
// an error only when gold is unusable.
func Sequence(reply final.Reply, gold string) (Result, error) {
	if !wholeNumbers.MatchString(gold) {
		return Result{}, errors.New("the gold answer is not a list of two or more whole numbers")
	}
	list, err := find(reply, "list", func(text string) []string { return itemList.FindAllString(text, -1) })
	return compareLists(list, gold, err), nil
}

func compareLists(list, gold string, notFound error) Result {
	if notFound != nil {
		return Result{Reason: notFound.Error()}
	}
	got := items.FindAllString(strings.ReplaceAll(list, "−", "-"), -1)
	result := Result{Extracted: strings.Join(got, ", "), Reason: "the list differs from the gold answer"}
	if slices.Equal(got, items.FindAllString(gold, -1)) {
		result.Correct, result.Reason = true, "the list equals the gold answer"
	}
	return result
}
