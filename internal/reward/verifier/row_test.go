package verifier

import (
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

func TestFinalAnswerAndItsNumber(t *testing.T) {
	for _, test := range []struct {
		completion string
		gold       any
		answer     string
		number     float64 // 0 if the answer is not a number
	}{
		{"The answer is 1,000.004.", "1000", "1,000.004", 1000.004},
		{"The answer is $5.001.", "5", "$5.001", 5.001},
		{`\boxed{5.001 meters}`, "5", "5.001 meters", 5.001},
		{`<think>\boxed{3}</think> \boxed{\frac{22}{7}}`, "3.14", `\frac{22}{7}`, 22.0 / 7},
		{"So we get 1/2.", nil, "1/2", 0.5},
		{"So the winner is Alice.", "Bob", "Alice", 0},
		{`\boxed{5} or \boxed{6}`, "5", "5 or 6", 0},
		{`\boxed{1e999}`, "5", "1e999", 0},
		{`<think>\boxed{5}`, "5", "", 0},
	} {
		fields := format.Object{{Name: "completion", Value: test.completion}, {Name: "answer", Value: test.gold}}
		answer, found := RowAt(format.FromRows([]format.Object{fields}), 0).FinalAnswer()
		if answer != test.answer || found != (test.answer != "") {
			t.Errorf("%s: FinalAnswer is %q, %v, want %q", test.completion, answer, found, test.answer)
		}
		number, ok := mathanswer.Number(answer)
		if number != test.number || ok != (test.number != 0) {
			t.Errorf("Number(%q) is %v, %v, want %v", answer, number, ok, test.number)
		}
	}
}
