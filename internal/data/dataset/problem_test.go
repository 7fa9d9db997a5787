package dataset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// column returns a value of every row, with | between them.
func column(b *format.Batch, name string) string {
	var values []string
	for i := range b.Len() {
		values = append(values, template.AsText(b.Value(name, i)))
	}
	return strings.Join(values, "|")
}

func withKey(options, answer string) string {
	return fmt.Sprintf(`{"question":"Q","options":%s,"answer":%s}`+"\n", options, answer)
}

const (
	gases   = `["neon","tin","argon"]`
	numbers = `["2","0","1"]`
)

func TestTheRightOption(t *testing.T) {
	for _, c := range []struct{ data, want string }{
		{withKey(gases, `0`) + withKey(gases, `2.0`) + withKey(gases, `"1"`), "A|C|B"},
		{withKey(gases, `"b"`) + withKey(gases, `"(C)"`) + withKey(gases, `"A. neon"`) + withKey(gases, `"Tin"`), "B|C|A|B"},
		{withKey(gases, `"CA"`) + withKey(gases, `"A, C"`) + withKey(gases, `["A","B"]`) + withKey(gases, `[1]`), "A, C|A, C|A, B|B"},
		{withKey(numbers, `0`), "A"},
		{withKey(numbers, `"0"`) + withKey(gases, `"2"`), "A|C"},
		{withKey(numbers, `"0"`) + withKey(gases, `"tin"`), "B|B"},
		{withKey(`[2,0,1]`, `0`) + withKey(`[10,20]`, `20`), "B|B"},
		{withKey(gases, `"tin"`) + withKey(numbers, `0`), "B|A"},
		{withKey(`{"B":"A","A":"B"}`, `"A"`), "A"},
		{withKey(`["[1, 2]","[0, 1]"]`, `"[0, 1]"`), "B"},
		{"question,a,b,c,answer\nQ,x,y,z,b", "B"},
		{"question,A,B,C,answer\nQ,x,y,z,1.0\nR,x,y,z,n/a", "B|"},
		// No gold is better than a guess.
		{withKey(gases, `"D"`) + withKey(gases, `"A. tin"`) + withKey(gases, `-1`) + withKey(`["x","y","x"]`, `"x"`), "|||"},
		// These have no options.
		{withKey(`[]`, `1`) + withKey(`{"unit":"cm","digits":2}`, `1`), "1|1"},
		{`{"question":"Add them.","A":1,"B":1,"C":0,"answer":2}`, "2"},
		{`{"question":"Q","opa":"w","opb":"x","opc":"y","opd":"z","cop":3}`, "D"},
		{`{"question":"Q","options":["x","y"],"answer":"y","label":0}`, "B"},
	} {
		b, _, err := adapt(t, c.data, Options{})
		if err != nil {
			t.Errorf("%s: %v", c.data, err)
		} else if got := column(b, "answer"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.data, got, c.want)
		}
	}
}

func TestWhatIsAmbiguousIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		withKey(gases, `3`):                              "choice:gold=from-1",
		withKey(numbers, `"0"`):                          "option A as a number and option B as a text",
		withKey(`["O","A"]`, `"A"`):                      "option A as a letter and option B as a text",
		withKey(gases, `1`) + withKey(`[10,20]`, `20`):   "is an option's text, but in data, line 1",
		withKey(`["x",null,"y"]`, `0`):                   "option B is empty",
		`{"conversations":[{"from":"Ann","value":"Q"}]}`: `a turn from "Ann"`,
		`{"conversations":"[{'from': 'human', 'value': 'Q'} ... {'from': 'gpt', 'value': '7'}]"}`: "cannot be read as turns",
		`{"conversations":[{"from":"human","value":null}]}`:                                       "no turn to reply to",
		`{"text":"Q\n### Answer: 7<|im_end|>","answer":7}`:                                        "ends with the answer",
	} {
		_, _, err := adapt(t, data, Options{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "data, line") {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
}

func TestOptionsInThePrompt(t *testing.T) {
	const lines = "A. neon\nB. tin\nC. argon"
	data := withKey(gases, "1")
	for _, c := range []struct {
		data           string
		options        Options
		prompt, answer string
	}{
		{data, Options{}, "Q\n\n" + lines + cueAnswer, "B"},
		{data, Options{Template: withTemplate(t, "{question}!")}, "Q\n\n" + lines + "!", "B"},
		{data, Options{Template: withTemplate(t, "{options}\n{question}")}, lines + "\nQ", "B"},
		{data, Options{Verifier: "choice:gold=from-1"}, "Q\n\n" + lines + cueAnswer, "1"},
		{data, Options{Verifier: "math"}, "Q", "1"},
		{strings.Replace(data, `"Q"`, `"(A) neon (B) tin (C) argon"`, 1), Options{}, "(A) neon (B) tin (C) argon" + cueAnswer, "B"},
		{withKey(`[{"text":"x","is_correct":false},{"text":"y","is_correct":true}]`, "1"), Options{}, "Q\n\nA. x\nB. y" + cueAnswer, "B"},
		{`{"question":"Q","options":["-v","-q"]}`, Options{}, "Q", ""},
	} {
		c.options.Raw = true
		b, _, err := adapt(t, c.data, c.options)
		if err != nil {
			t.Fatal(err)
		}
		if prompt, answer := column(b, "prompt"), column(b, "answer"); prompt != c.prompt || answer != c.answer {
			t.Errorf("%s: got %q and %q, want %q and %q", c.data, prompt, answer, c.prompt, c.answer)
		}
	}
}

func TestTheRightOptionHasNoPlaceOfItsOwn(t *testing.T) {
	var data string
	for i := range 200 {
		data += fmt.Sprintf(`{"question":"Q%d","correct_answer":"w","distractor1":"x","distractor2":"y","distractor3":"z"}`+"\n", i)
	}
	b, _, err := adapt(t, data, Options{Raw: true})
	if err != nil {
		t.Fatal(err)
	}
	counts := map[any]int{}
	for i := range b.Len() {
		answer := b.Value("answer", i)
		counts[answer]++
		if prompt := b.Value("prompt", i).(string); !strings.Contains(prompt, fmt.Sprint(answer, ". w")) {
			t.Fatalf("%v is not the right option of %q", answer, prompt)
		}
	}
	if min(counts["A"], counts["B"], counts["C"], counts["D"]) < 30 {
		t.Errorf("the right options are at %v", counts)
	}
}

func TestGoldsThatAreListsOrObjects(t *testing.T) {
	for _, c := range []struct {
		gold             string
		options          Options
		answer, verifier string
	}{
		{`["UK","Britain","UK"]`, Options{}, `["UK","Britain"]`, aliasVerifier},
		{`"['Lima', \"Peru's capital\"]"`, Options{}, `["Lima","Peru's capital"]`, aliasVerifier},
		{`["14 December 1972","December 1972"]`, Options{}, `["14 December 1972","December 1972"]`, aliasVerifier},
		{`[{"text":"hat","answer_start":3}]`, Options{}, "hat", aliasVerifier},
		{`{"target":"Lima","numbers":null}`, Options{}, "Lima", aliasVerifier},
		{`{"value":"<unk>","aliases":[]}`, Options{}, "", aliasVerifier},
		{`["sqrt(2)","pi"]`, Options{}, "sqrt(2), pi", ""},
		{`["x = 1","no more"]`, Options{}, "x = 1, no more", ""},
		{`["A","C"]`, Options{}, "A, C", ""},
		{`[4,4]`, Options{}, "[4,4]", sequenceVerifier},
		{`[1.5,2]`, Options{}, "(1.5, 2)", ""},
		{`[7]`, Options{}, "7", ""},
		{`[[1,0],[0,1]]`, Options{}, "[[1,0],[0,1]]", ""},
		{`{"inputs":["1"],"outputs":["2"]}`, Options{}, `{"inputs":["1"],"outputs":["2"]}`, codeVerifier},
		{`{"target":5,"size":3}`, Options{}, `{"target":5,"size":3}`, ""},
		// What the user names gets the gold as it is.
		{`{"target":["Lima"]}`, Options{Verifier: "json"}, `{"target":["Lima"]}`, "json"},
		{`{"target":["Lima"]}`, Options{Verifier: "exact + 0.1*format"}, "Lima", "exact + 0.1*format"},
		{`"['ab', 'cd']"`, Options{Named: []string{"answer"}}, "['ab', 'cd']", ""},
		{`"['ab']"`, Options{Verifier: "exact"}, "['ab']", "exact"},
	} {
		b, _, err := adapt(t, `{"question":"Q","answer":`+c.gold+`}`, c.options)
		if err != nil {
			t.Fatal(err)
		}
		if answer, verifier := column(b, "answer"), column(b, "verifier"); answer != c.answer || verifier != c.verifier {
			t.Errorf("%s: got %q for %q, want %q for %q", c.gold, answer, verifier, c.answer, c.verifier)
		}
	}
}

func TestNoReplyReachesThePrompt(t *testing.T) {
	const question, reply = `{"role":"user","content":"Q"}`, `{"role":"assistant","content":"So 7."}`
	quoted := func(text string) string { return string(format.AppendJSON(nil, text)) }
	for _, data := range []string{
		`"messages":[` + question + `,` + reply + `,` + reply + `]`,
		`"messages":[{"role":"Human","content":"Q"},{"role":"model","content":"7"}]`,
		`"messages":[` + quoted(question) + `,` + quoted(reply) + `]`,
		`"messages":` + quoted(quoted(`[`+question+`,`+reply+`]`)),
		`"question":` + quoted("\n [\n"+question+`,`+reply+`]`),
		`"prompt":[` + question + `,` + reply + `]`,
		`"prompt":"[{'from': 'human', 'value': 'Q'}, {'from': 'gpt', 'value': '\\\\boxed{14/2}'}]"`,
		`"text":"Q So 7.","conversation":[` + question + `,` + reply + `]`,
	} {
		b, _, err := adapt(t, `{"answer":7,`+data+`}`, Options{})
		if err != nil {
			t.Errorf("%s: %v", data, err)
		} else if got := column(b, "messages"); got != `[`+question+`]` {
			t.Errorf("%s: the prompt is %s", data, got)
		}
	}
	_, notes, _ := adapt(t, `{"question":"Q","answer":7}`, Options{Template: withTemplate(t, "{question} {Answer}")})
	if !strings.Contains(notes, "may give the answer away") {
		t.Errorf("the notes are:\n%s", notes)
	}
}

func TestDemonstrationsOfShareGPTAndOptions(t *testing.T) {
	b, _, err := adapt(t, `{"conversations":"[{'from': 'human', 'value': 'Q'}, {'from': 'gpt', 'value': 'A'}]"}`,
		Options{Demonstrations: true, Raw: true})
	if err != nil || column(b, "prompt") != "Q" || column(b, "completion") != "A" {
		t.Errorf("got %v, %v", b, err)
	}
	b, _, err = adapt(t, withKey(gases, "1"), Options{Demonstrations: true})
	if err != nil || column(b, "completion") != "B" {
		t.Errorf("got %v, %v", b, err)
	}
}

func TestPythonLiterals(t *testing.T) {
	for text, want := range map[string]string{
		`['it\'s', "a\tb", '\xe9\u4e2d\U0001f600', '\\pi', '\sqrt']`: `["it's","a\tb","é中😀","\\pi","\\sqrt"]`,
		"[ 1. -2.5e-03\n nan]": `[1,-0.0025,null]`,
		`{'a': array([np.int64(3)]), 'b': None, 'c': {'d': True}}`: `{"a":[3],"b":null,"c":{"d":true}}`,
		`{'a': array(['x'], dtype='<U1')}`:                         `{"a":["x"]}`,
	} {
		if got := template.AsText(decoded(text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"[a]", "[1, 2)", "{1, 2}", "['a'", "['a\\", "[1] or [2]", "[1 ... 9]", strings.Repeat("[", 1000)} {
		if got := decoded(text); got != any(text) {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestLeetCodeIsSplitByItsQuestions(t *testing.T) {
	var data string
	for i := range 100 {
		data += fmt.Sprintf(`{"prompt":"import math","query":"Q%d","entry_point":"Solution().f","test":"def check(f): pass"}`+"\n", i)
	}
	a := NewAdapter(Options{Note: t.Logf})
	a.Split = Split{HeldOut: 0.5}
	b, err := a.Adapt(a.Select(readAll(t, strings.NewReader(data))))
	if err != nil || b.Len() < 30 || b.Len() > 70 {
		t.Fatalf("%d rows of 100: %v", b.Len(), err)
	}
	if got := b.Value("data_prompt", 0); got != "import math" {
		t.Errorf("data_prompt is %v", got)
	}
}

func TestPromptRowsCanBeReadAgain(t *testing.T) {
	once, _, err := adapt(t, `{"question":"Q","choices":{"text":["x","y","z"],"label":["1","2","3"]},"answerKey":"2"}
{"question":"R","answer":["Lima","Lima City"]}`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	twice, err := NewAdapter(Options{Note: t.Logf}).Adapt(once)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"messages", "answer", "verifier"} {
		if column(once, name) != column(twice, name) {
			t.Errorf("%s went from %s to %s", name, column(once, name), column(twice, name))
		}
	}
}
