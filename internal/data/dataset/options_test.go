package dataset

import (
	"fmt"
	"strings"
	"testing"
)

// Two lists of options. Among the second, a key such as "0" can be read as a position or as a text.
const (
	gases   = `["neon","tin","argon"]`
	numbers = `["2","0","1"]`
)

// quiz returns a multiple-choice row for each of the keys. All are JSON.
func quiz(options string, keys ...string) string {
	var lines strings.Builder
	for _, key := range keys {
		fmt.Fprintf(&lines, `{"question":"Q","options":%s,"answer":%s}`+"\n", options, key)
	}
	return lines.String()
}

func TestAnswerKeysBecomeLetters(t *testing.T) {
	tests := map[string]struct{ data, want string }{
		"numbers":             {quiz(gases, `0`, `2.0`, `"1"`), "A|C|B"},
		"letters and texts":   {quiz(gases, `"b"`, `"(C)"`, `"A. neon"`, `"Tin"`), "B|C|A|B"},
		"several options":     {quiz(gases, `"CA"`, `"A, C"`, `["A","B"]`, `[1]`), "A, C|A, C|A, B|B"},
		"stored as a number":  {quiz(numbers, `0`), "A"},
		"column of positions": {quiz(numbers, `"0"`) + quiz(gases, `"2"`), "A|C"},
		"column of texts":     {quiz(numbers, `"0"`) + quiz(gases, `"tin"`), "B|B"},
		"numbers as texts":    {quiz(`[2,0,1]`, `0`) + quiz(`[10,20]`, `20`), "B|B"},
		"texts, then numbers": {quiz(gases, `"tin"`) + quiz(numbers, `0`), "B|A"},
		"the data's labels":   {quiz(`{"B":"A","A":"B"}`, `"A"`), "A"},
		"a list as the text":  {quiz(`["[1, 2]","[0, 1]"]`, `"[0, 1]"`), "B"},
		"columns a, b, c":     {"question,a,b,c,answer\nQ,x,y,z,b", "B"},
		"columns A, B, C":     {"question,A,B,C,answer\nQ,x,y,z,1.0\nR,x,y,z,n/a", "B|"},
		"MedMCQA":             {`{"question":"Q","opa":"w","opb":"x","opc":"y","opd":"z","cop":3}`, "D"},
		"answer before label": {`{"question":"Q","options":["x","y"],"answer":"y","label":0}`, "B"},

		"no gold rather than a guess": {quiz(gases, `"D"`, `"A. tin"`, `-1`) + quiz(`["x","y","x"]`, `"x"`), "|||"},

		"options that are none": {quiz(`[]`, `1`) + quiz(`{"unit":"cm","digits":2}`, `1`), "1|1"},
		"operands, not options": {`{"question":"Add them.","A":1,"B":1,"C":0,"answer":2}`, "2"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			rows, _ := mustConvert(t, test.data, Config{})
			wantColumn(t, rows, "answer", test.want)
		})
	}
}

func TestAmbiguousAnswerKeysAreRefused(t *testing.T) {
	tests := []struct{ data, want string }{
		{quiz(gases, `3`), "choice:gold=from-1"},
		{quiz(numbers, `"0"`), "option A as a number and option B as a text"},
		{quiz(`["O","A"]`, `"A"`), "option A as a letter and option B as a text"},
		{quiz(gases, `1`) + quiz(`[10,20]`, `20`), "is an option's text, but in data, line 1"},
		{quiz(`["x",null,"y"]`, `0`), "option B is empty"},
	}
	for _, test := range tests {
		wantRefused(t, test.data, Config{}, test.want)
	}
}

func TestThePromptShowsTheOptionsOnce(t *testing.T) {
	const (
		listed = "A. neon\nB. tin\nC. argon"
		inline = "(A) neon (B) tin (C) argon"
	)
	data := quiz(gases, "1")
	tests := map[string]struct {
		data   string
		config Config
		prompt string
		answer string
	}{
		"by default": {data: data, prompt: "Q\n\n" + listed + answerCue, answer: "B"},
		"after {question}": {
			data:   data,
			config: Config{Template: parseTemplate(t, "{question}!")},
			prompt: "Q\n\n" + listed + "!",
			answer: "B",
		},
		"where the template puts them": {
			data:   data,
			config: Config{Template: parseTemplate(t, "{options}\n{question}")},
			prompt: listed + "\nQ",
			answer: "B",
		},
		"when the verifier reads numbers": {
			data:   data,
			config: Config{Verifier: "choice:gold=from-1"},
			prompt: "Q\n\n" + listed + answerCue,
			answer: "1",
		},
		"not for another verifier": {data: data, config: Config{Verifier: "math"}, prompt: "Q", answer: "1"},
		"not if the question has them": {
			data:   strings.Replace(data, "Q", inline, 1),
			prompt: inline + answerCue,
			answer: "B",
		},
		"without their flags": {
			data:   quiz(`[{"text":"x","is_correct":false},{"text":"y","is_correct":true}]`, "1"),
			prompt: "Q\n\nA. x\nB. y" + answerCue,
			answer: "B",
		},
		"not without a key": {data: `{"question":"Q","options":["-v","-q"]}`, prompt: "Q", answer: ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.config.Raw = true
			rows, _ := mustConvert(t, test.data, test.config)
			wantColumn(t, rows, "prompt", test.prompt)
			wantColumn(t, rows, "answer", test.answer)
		})
	}
}

func TestASeparateCorrectOptionIsShuffledToEveryPosition(t *testing.T) {
	const line = `{"question":"Q%d","correct_answer":"w","distractor1":"x","distractor2":"y","distractor3":"z"}` + "\n"
	var data strings.Builder
	for i := range 200 {
		fmt.Fprintf(&data, line, i)
	}
	rows, _ := mustConvert(t, data.String(), Config{Raw: true})
	counts := map[string]int{}
	for i := range rows.Len() {
		answer := rows.Value("answer", i).(string)
		prompt := rows.Value("prompt", i).(string)
		if !strings.Contains(prompt, answer+". w") {
			t.Fatalf("%s is not the correct option of %q", answer, prompt)
		}
		counts[answer]++
	}
	if min(counts["A"], counts["B"], counts["C"], counts["D"]) < 30 {
		t.Errorf("the correct options are at %v", counts)
	}
}
