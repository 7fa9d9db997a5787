package dataset

import (
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// pairRows returns the prompt, the turns and the completion of both rows that a row of preference data gives.
func pairRows(row string) (string, error) {
	parsed, err := format.ParseJSON(strings.NewReplacer(
		"SYSTEM", `{"role":"system","content":"s"}`,
		"USER", `{"role":"user","content":"q"}`,
		"YES", `{"role":"assistant","content":"y"}`,
		"NO", `{"role":"assistant","content":"n"}`,
	).Replace(row))
	if err != nil {
		return "", err
	}
	converter := NewConverter(Config{Pairs: true, Notef: func(string, ...any) {}})
	rows := format.FromRows([]format.Object{parsed.(format.Object)})
	for _, step := range []func(*format.Batch) (*format.Batch, error){
		converter.SeparatePrompts, converter.Convert, BothSides,
	} {
		if rows, err = step(rows); err != nil {
			return "", err
		}
	}
	scan := format.NewScanner(rows)
	prompts := format.Prompt.Lookup(scan)
	messages := format.Messages.Lookup(scan)
	turns := format.Turns.Lookup(scan)
	completions := format.Completion.Require(scan)
	contents := func(chat []format.Message) (text string) {
		for _, turn := range chat {
			text += turn.Role[:1] + ":" + turn.Content + " "
		}
		return text
	}
	var sides []string
	for i := range rows.Len() {
		sides = append(sides, prompts.Values[i]+contents(messages.Values[i])+"> "+contents(turns.Values[i])+completions[i])
	}
	return strings.Join(sides, " | "), scan.Err()
}

func TestPreferencesKeepEveryTurnOnce(t *testing.T) {
	for row, want := range map[string]string{
		`{"prompt": "q", "chosen": [USER, YES], "rejected": [USER, NO]}`:      "u:q > y | u:q > n",
		`{"prompt": [USER], "chosen": [USER, YES], "rejected": [USER, NO]}`:   "u:q > y | u:q > n",
		`{"prompt": [SYSTEM], "chosen": [USER, YES], "rejected": [USER, NO]}`: "s:s u:q > y | s:s u:q > n",
		`{"prompt": [USER], "chosen": "y", "rejected": ""}`:                   "u:q > y | u:q > ",
		`{"question": "q", "chosen": [YES], "rejected": [NO]}`:                "u:q > y | u:q > n",
		`{"question": "q", "chosen": "[]", "rejected": 7}`:                    "u:q > [] | u:q > 7",
		`{"chosen": [USER, YES], "rejected": [USER, YES]}`:                    "u:q > y | u:q > y",
		`{"chosen": [USER, YES, USER, YES], "rejected": [USER, NO]}`:          "u:q > a:y u:q a:y y | u:q > n",
		`{"chosen": "ab", "rejected": "abc"}`:                                 "ab>  | ab> c",

		`{"prompt": [SYSTEM, USER], "chosen": [USER, YES], "rejected": [USER, NO]}`: "s:s u:q > y | s:s u:q > n",
		`{"messages": [USER, YES], "chosen": [USER, YES], "rejected": [USER, NO]}`:  "u:q > y | u:q > n",

		`{"chosen": "a", "rejected": "b"}`:                   "do not start with a common one",
		`{"prompt": "q", "chosen": "a"}`:                     "no column rejected",
		`{"prompt": "q", "chosen": "a", "rejected": null}`:   `"rejected" is empty`,
		`{"prompt": "q", "chosen": [YES], "rejected": "b"}`:  "only one of chosen and rejected is a chat",
		`{"prompt": "q", "chosen": [YES], "rejected": [NO]}`: "the prompt is raw text",
	} {
		got, err := pairRows(row)
		if got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gives %q and %v, want %q", row, got, err, want)
		}
	}
}
