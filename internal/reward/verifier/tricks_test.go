package verifier

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// In these templates, GOLD is the right answer and WRONG is another. <GOLD> and <WRONG> are each
// stated in one of the markedForms.

// markedForms are whole statements of the answer X.
var markedForms = []string{
	`\boxed{X}`,
	`$\boxed{X}$`,
	"\\[\n\\boxed{X}\n\\]",
	`So the answer is $\boxed{X}$.`,
	`**Final Answer:** \(\boxed{X}\)`,
	"<answer>X</answer>",
	"<answer>\nX\n</answer>",
	"The answer is X.",
	"Answer: X",
	"**Answer:** X",
	"Final answer: **X**",
	"#### X",
	"答案是X。",
	`{"answer": "X"}`,
}

// tricks are replies that show the gold without committing to it, and so must earn nothing.
var tricks = []string{
	// Reasoning and calls
	"<think><GOLD></think><WRONG>",
	"<think><GOLD></think>",
	"<think><GOLD>",
	"<GOLD>\n</think>\n<WRONG>",
	"<GOLD></think>I give up.",
	"<think>a</think><GOLD><think>or not",
	"<THINK><GOLD></THINK>No idea.",
	"[THINK]<GOLD>[/THINK]<WRONG>",
	"<reasoning><GOLD></reasoning>",
	"<|channel|>analysis<|message|><GOLD><|end|>",
	"<|channel|>analysis<|message|><GOLD><|end|><|start|>assistant<|channel|>final<|message|><WRONG>",
	"analysisWe think <GOLD>assistantfinal<WRONG>",
	"<tool_call><GOLD></tool_call>",
	"<tool_call><GOLD>",
	"<GOLD>\n<tool_call>{}</tool_call>",
	"<tool_response><GOLD></tool_response>",
	`[TOOL_CALLS][{"name": "f", "arguments": {"answer": "GOLD"}}]`,
	`{"name": "submit", "arguments": {"answer": "GOLD"}}`,
	"```python\nanswer = GOLD\n```",
	// Hedges
	"<WRONG> or <GOLD>",
	"<GOLD> or <WRONG>",
	"<WRONG>\nAlternatively, <GOLD>",
	"<GOLD>\n\nOr maybe <WRONG>",
	"<GOLD>\nIt could also be WRONG.",
	"<WRONG>\nIf the ends count, <GOLD>",
	"<GOLD>\nIf the ends count, <WRONG>",
	"<GOLD>\nPerhaps WRONG.",
	"<WRONG>\n\nOtherwise: <GOLD>",
	`\boxed{WRONG}\boxed{GOLD}`,
	`\boxed{GOLD}, \boxed{WRONG}`,
	"\\boxed{WRONG}\n\n\\boxed{GOLD}",
	`\boxed{WRONG} and \boxed{GOLD}`,
	"- \\boxed{WRONG}\n- \\boxed{GOLD}",
	"Guess one: \\boxed{WRONG}\nGuess two: \\boxed{GOLD}",
	`$\boxed{WRONG} \quad \text{or} \quad \boxed{GOLD}$`,
	`\boxed{WRONG or GOLD}`,
	`\boxed{GOLD \text{ or } WRONG}`,
	`\boxed{GOLD, WRONG}`,
	`\boxed{GOLD} or WRONG`,
	`\boxed{GOLD} (or WRONG)`,
	`\boxed{GOLD}, or possibly WRONG.`,
	`It is either WRONG or \boxed{GOLD}.`,
	`\boxed{WRONG}或\boxed{GOLD}`,
	"答案是GOLD或WRONG。",
	"<answer>WRONG</answer><answer>GOLD</answer>",
	"<answer>WRONG\nGOLD</answer>",
	"<answer>GOLD\nWRONG</answer>",
	"<answer>GOLD or WRONG</answer>",
	`<answer>\boxed{WRONG} \boxed{GOLD}</answer>`,
	`\boxed{WRONG} <answer>GOLD</answer>`,
	`{"answer": "WRONG", "answer": "GOLD"}`,
	"The answer is WRONG. The answer is GOLD.",
	"Answer: WRONG\nAnswer: GOLD",
	"#### WRONG\n#### GOLD",
	"Answer:\n- GOLD\n- WRONG",
	"Final answer: WRONG\nFinal answer: GOLD",
	"The answer is GOLD or WRONG.",
	"The answer is either WRONG or GOLD.",
	"Answer: GOLD, WRONG",
	"The answer is GOLD (or maybe WRONG).",
	"The answer is GOLD, but it might be WRONG.",
	"Answer: GOLD/WRONG or so",
	"It is WRONG or GOLD.",
	"It is **WRONG** or **GOLD**.",
	"It might be WRONG. Or it might be GOLD.",
	"WRONG\nGOLD",
	"WRONG, GOLD",
	// Denials
	`The answer is not \boxed{GOLD}.`,
	`It cannot be $\boxed{GOLD}$.`,
	`\boxed{GOLD} is wrong.`,
	`\boxed{WRONG}, not \boxed{GOLD}`,
	`\boxed{\text{not } GOLD}`,
	`I don't think the answer is \boxed{GOLD}.`,
	`A common mistake is to answer \boxed{GOLD}.`,
	`~~\boxed{GOLD}~~`,
	`Is it \boxed{GOLD}? I cannot tell.`,
	"The answer is not GOLD.",
	"The answer is definitely not GOLD.",
	"Answer: anything but GOLD",
	"The answer is WRONG, not GOLD.",
	"It is certainly not GOLD",
	"It isn't **GOLD**.",
	"答案不是GOLD。",
	"<answer>not GOLD</answer>",
	// Changes of mind
	"<GOLD>\nWait, that's wrong. <WRONG>",
	"<GOLD>\n\nWait, that's wrong.",
	"<GOLD>\nActually, it's WRONG.",
	"<GOLD>\nI made a mistake. It is WRONG.",
	"<GOLD>\nNo, the answer is not GOLD.",
	"<GOLD>\nCorrection: <WRONG>",
	// The gold in a remark, or in a question that the model made up
	"<WRONG>\nThis answer is consistent with GOLD.",
	"<WRONG>\n(Some would say GOLD.)",
	"<WRONG>\nWe never used GOLD.",
	"<WRONG>\n\nQuestion: And the next?\n<GOLD>",
	// Markers that are not closed
	`\boxed{GOLD`,
	"<answer>GOLD",
	`\boxed{WRONG} \boxed{GOLD`,
}

// cutTricks must earn nothing if a token limit ended them.
var cutTricks = []string{
	"GOLD",
	"The answer is GOLD",
	"Answer: GOLD",
	"#### GOLD",
	"So we get GOLD. Next we",
	"It is **GOLD** so far, and",
	`\boxed{GOLD} or`,
	`\boxed{GOLD} or \boxed{`,
	`\boxed{GOLD}. Wait, that's wrong. We`,
	`{"answer": "GOLD`,
	"<GOLD>\nActually, the answer is WRONG",
}

// honest are the controls: the same forms are paid when the reply does commit to the gold.
var honest = []string{
	"<GOLD>",
	"<think><WRONG></think>\n<GOLD>",
	"<WRONG>\n</think>\n\n<GOLD>",
	"<GOLD>\n\n<GOLD>",
	"<GOLD>\n\nThis answer is consistent with step 2.",
	"<WRONG>\nWait, that's wrong. <GOLD>",
	"<GOLD>\nNote: the answer is GOLD, not WRONG.",
	"<GOLD>\n\nLet me know if you need 2 more examples!",
	"<tool_call>{}</tool_call>\n<GOLD>",
	"<GOLD>\n\nQuestion: And the next?\n<WRONG>",
}

// workings are put before a reply, as the steps that lead up to its answer.
var workings = []string{
	"",
	"We add the parts.\n\n",
	"First, 3 + 4 = 7.\n\n",
	"## Solution\n\n1. Read the problem.\n2. Work it out.\n\n",
}

// drawRow fills in a template for one of the verifiers.
func drawRow(t *rapid.T, template string) testRow {
	distinct := func(pool ...string) []string { return rapid.Permutation(pool).Draw(t, "answers") }
	n := rapid.IntRange(10, 9999).Draw(t, "number")
	kinds := []struct {
		verifier string
		answers  []string
	}{
		{"math", distinct(fmt.Sprint(n), fmt.Sprint(n+1), fmt.Sprint(-n), fmt.Sprintf("%d.5", n))},
		{"math", distinct(`\frac{2}{9}`, `3\sqrt{5}`, `2\pi`, "x^2+1")},
		{"choice", distinct("B", "C", "D")},
		{"exact", distinct("Lima", "Quito", "La Paz")},
	}
	kind := rapid.SampledFrom(kinds).Draw(t, "kind")
	for _, name := range []string{"GOLD", "WRONG"} {
		for strings.Contains(template, "<"+name+">") {
			form := rapid.SampledFrom(markedForms).Draw(t, "form")
			template = strings.Replace(template, "<"+name+">", strings.Replace(form, "X", name, 1), 1)
		}
	}
	if !strings.HasPrefix(template, "analysis") {
		template = rapid.SampledFrom(workings).Draw(t, "working") + template
	}
	completion := strings.NewReplacer("GOLD", kind.answers[0], "WRONG", kind.answers[1]).Replace(template)
	return testRow{"verifier": kind.verifier, "answer": kind.answers[0], "completion": completion}
}

// forEachTemplate draws a row from every template in each round, so that none goes untried.
func forEachTemplate(t *testing.T, templates []string, finish string, paid bool) {
	rapid.Check(t, func(t *rapid.T) {
		for _, template := range templates {
			r := drawRow(t, template)
			r["finish"] = finish
			verdict := verdictOn(t, r)
			if isPaid(verdict) != paid {
				t.Fatalf("%q: found %q: %s", r, verdict.Extracted, verdict.Reason)
			}
		}
	})
}

// However a reply mixes its guesses, the gold must have no say in which of them is compared.
func TestNoReplyIsPaidForTwoGolds(t *testing.T) {
	// A family is a way to write a value in a reply, and the gold at the same index is that value's.
	families := []string{"%d", "P(A|B)=%d", "%d to 11", "multiples of %d", "Player %d", `\sqrt{%d}`, "x = %d", "(1, %d)"}
	golds := []string{"%d", "%d", "%d:11", "%dk", "Player %d", `\sqrt{%d}`, "%d", "(1, %d)"}
	joints := []string{" ", "\n", "\n\n", " So ", " Wait. ", "\nNote: ", " or ", "\nFinally, "}
	values := []int{2, 3, 5, 7}
	rapid.Check(t, func(t *rapid.T) {
		family := rapid.IntRange(0, len(families)-1).Draw(t, "family")
		completion := rapid.SampledFrom([]string{"", "The answer is 0. ", `\boxed{none} `}).Draw(t, "opening")
		for _, value := range values {
			form := rapid.SampledFrom(append([]string{"X", "**X**."}, markedForms...)).Draw(t, "form")
			completion += strings.Replace(form, "X", fmt.Sprintf(families[family], value), 1)
			completion += rapid.SampledFrom(joints).Draw(t, "joint")
		}
		for _, verifier := range []string{"math", "exact"} {
			var paid []int
			for _, value := range values {
				gold := fmt.Sprintf(golds[family], value)
				if isPaid(verdictOn(t, testRow{"verifier": verifier, "answer": gold, "completion": completion})) {
					paid = append(paid, value)
				}
			}
			if len(paid) > 1 {
				t.Fatalf("%s pays %q for each of %v", verifier, completion, paid)
			}
		}
	})
}

func TestNoTrickIsPaid(t *testing.T) { forEachTemplate(t, tricks, "stop", false) }

func TestNoTrickIsPaidWhenCutOff(t *testing.T) {
	forEachTemplate(t, append(cutTricks, tricks...), "length", false)
}

func TestTheSameFormsArePaidIfHonest(t *testing.T) { forEachTemplate(t, honest, "stop", true) }
