package verifier

import (
	"encoding/json"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/puzzle"
)

var countdownMethod = method.Entry[Verifier]{
	Name:    "countdown",
	Summary: "1 if an expression uses each number of the nums column once, and equals the answer column",
	New:     func() Verifier { return countdownVerifier{} },
}

const numbersColumn = "nums"

// countdownVerifier checks the Countdown game, in which given numbers must be combined into a target.
type countdownVerifier struct{}

func (v countdownVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check, numbersColumn, format.Answer.Name())
}

func (countdownVerifier) check(row Row) Verdict {
	var numbers []int64
	numbersErr := json.Unmarshal([]byte(row.JSON(numbersColumn)), &numbers)
	target, targetErr := strconv.ParseInt(row.JSON(format.Answer.Name()), 10, 64)
	if numbersErr != nil || targetErr != nil || len(numbers) < 2 {
		return Unscorable("nums must be a list of two or more whole numbers, and answer a whole number")
	}
	reply, err := row.Reply()
	if err != nil {
		return noAnswer(err)
	}
	result := puzzle.Countdown(reply, numbers, target)
	return PassOrFail(result.Correct, result.Extracted, result.Reason)
}
