package dataset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rlpipe/rlpipe/format"
)

func TestLayoutsBecomePromptRows(t *testing.T) {
	const (
		userTurn       = `[{"role":"user","content":"Q"}]`
		chat           = `"messages":` + userTurn
		withReply      = `[{"role":"user","content":"Q"},{"role":"assistant","content":"A"}]`
		withSystem     = `[{"role":"system","content":"S"},{"role":"user","content":"Q"}]`
		withDataSystem = `[{"role":"system","content":"T"},{"role":"user","content":"Q"}]`
	)
	tests := map[string]struct {
		data   string
		config Config
		want   string // the row, without its prompt_id
		note   string // a part of the notes
	}{
		"GSM8K": {
			data: `{"question":"Q","answer":"so 2\n#### 1,002"}`,
			want: `{"question":"Q","data_answer":"so 2\n#### 1,002",` + chat + `,"answer":"1,002"}`,
			note: `after the #### in "answer"`,
		},
		"MATH": {
			data: `{"problem":"Q","solution":"so $\\boxed{\\frac{1}{2}}$."}`,
			want: `{"problem":"Q","solution":"so $\\boxed{\\frac{1}{2}}$.",` + chat +
				`,"answer":"\\frac{1}{2}","verifier":"math"}`,
			note: `\boxed{} in "solution"`,
		},
		"names in capitals": {
			data: "Problem,ANSWER\nQ,025",
			want: `{"Problem":"Q","ANSWER":"025",` + chat + `,"answer":"025"}`,
			note: `prompts from "Problem"`,
		},
		"a float as the answer": {
			data: `{"query":"Q","answer":27.0}`,
			want: `{"query":"Q","data_answer":27.0,` + chat + `,"answer":"27"}`,
			note: `kept as "data_answer"`,
		},
		"a huge integer as the answer": {
			data: `{"text":"Q","target":123456789012345678901}`,
			want: `{"text":"Q","target":123456789012345678901,` + chat + `,"answer":"123456789012345678901"}`,
		},
		"TRL's raw text": {
			data: `{"prompt":"[a] is","solution":"42"}`,
			want: `{"solution":"42","prompt":"[a] is","answer":"42"}`,
			note: "as raw text",
		},
		"TRL's chat": {
			data: `{"prompt":` + userTurn + `}`,
			want: `{` + chat + `}`,
			note: "found no answers",
		},
		"a chat in CSV": {
			data: "prompt,answer\n\"" + strings.ReplaceAll(userTurn, `"`, `""`) + `",1`,
			want: `{` + chat + `,"answer":"1"}`,
			note: "as chat turns",
		},
		"verl": {
			data: `{"prompt":` + userTurn + `,"reward_model":{"ground_truth":"[\"7\"]"}}`,
			want: `{"reward_model":{"ground_truth":"[\"7\"]"},` + chat + `,"answer":"7"}`,
			note: "reward_model.ground_truth",
		},
		"a chat with its reply": {
			data: `{"messages":` + withReply + `}`,
			want: `{"data_messages":` + withReply + `,` + chat + `}`,
			note: "left out",
		},
		"reserved names": {
			data: `{"question":"Q","index":"a7","completion":"C","step":1,"ref_logprobs":2,"verifier":"code"}`,
			want: `{"question":"Q","data_index":"a7","data_completion":"C","data_step":1,"data_ref_logprobs":2,` +
				`"verifier":"code",` + chat + `}`,
			note: `"data_index"`,
		},
		"--verifier": {
			data:   `{"question":"Q","verifier":"code"}`,
			config: Config{Verifier: "math"},
			want:   `{"question":"Q","data_verifier":"code",` + chat + `,"verifier":"math"}`,
		},
		"--column": {
			data:   `{"prompt":"P","question":"Q"}`,
			config: Config{UserColumns: []string{"question"}},
			want:   `{"data_prompt":"P","question":"Q",` + chat + `}`,
		},
		"--raw": {
			data:   `{"question":"Q"}`,
			config: Config{Raw: true},
			want:   `{"question":"Q","prompt":"Q"}`,
		},
		"--raw on one turn": {
			data:   `{` + chat + `}`,
			config: Config{Raw: true},
			want:   `{"prompt":"Q"}`,
		},
		"--system": {
			data:   `{"prompt":"Q"}`,
			config: Config{System: "S"},
			want:   `{"data_prompt":"Q","messages":` + withSystem + `}`,
		},
		"--system over the data's own": {
			data:   `{"messages":` + withDataSystem + `}`,
			config: Config{System: "S"},
			want:   `{"data_messages":` + withDataSystem + `,"messages":` + withSystem + `}`,
			note:   "replaces",
		},
		"a solution without a marked answer": {
			data: `{"problem":"Q","solution":"first this,\nthen that"}`,
			want: `{"problem":"Q","solution":"first this,\nthen that",` + chat + `,"answer":null,"verifier":"math"}`,
			note: "no answer: 1 of 1",
		},
		"--template on a chat": {
			data:   `{"prompt":` + userTurn + `}`,
			config: Config{Template: parseTemplate(t, "{question} {prompt}!")},
			want:   `{"data_prompt":` + userTurn + `,"messages":[{"role":"user","content":"Q Q!"}]}`,
		},
		"--template without a question": {
			data:   `{"A":1,"b":{"c":[2]}}`,
			config: Config{Template: parseTemplate(t, "{a} in {b.c}?"), Raw: true},
			want:   `{"A":1,"b":{"c":[2]},"prompt":"1 in [2]?"}`,
			note:   "from --template",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			rows, notes := mustConvert(t, test.data, test.config)
			diff := cmp.Diff(parseRows(t, test.want).Row(0), rows.Without("prompt_id").Row(0))
			if diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if !strings.Contains(notes, test.note) {
				t.Errorf("want %q among the notes:\n%s", test.note, notes)
			}
		})
	}
}

func TestBadRowsAreRefusedByLine(t *testing.T) {
	withTemplate := func(text string) Config { return Config{Template: parseTemplate(t, text)} }
	const systemAndUser = `{"prompt":[{"role":"system","content":"S"},{"role":"user","content":"Q"}]}`
	const cutOffChat = `{"conversations":"[{'from': 'human', 'value': 'Q'} ... {'from': 'gpt', 'value': '7'}]"}`
	tests := []struct {
		data   string
		config Config
		want   string
	}{
		{data: `{"q":"Q"}`, want: "--column question=NAME; the columns are q"},
		{data: `{"question":"Q"}` + "\n" + `{"question":" "}`, want: `line 2: "question" is empty`},
		{data: `{"question":null}`, config: withTemplate("Solve {question}"), want: "is empty"},
		{data: `{"prompt":[1,2]}`, want: "must be a list of turns"},
		{data: `{"messages":"hello"}`, want: "must be a list of turns"},
		{data: `{"messages":[]}`, want: "no turn to reply to"},
		{data: "prompt\n\"[{'role': 'user', 'content': 'Q...\"", want: "chat turns as text"},
		{data: `{"question":"Q","verifier":3}`, want: `"verifier" must be text`},
		{data: `{"question":"Q"}`, config: withTemplate("{qestion}"), want: "{qestion}, which is no column"},
		{data: systemAndUser, config: Config{Raw: true}, want: "--raw cannot"},
		{data: `{"conversations":[{"from":"Ann","value":"Q"}]}`, want: `a turn from "Ann"`},
		{data: cutOffChat, want: "cannot be read as turns"},
		{data: `{"conversations":[{"from":"human","value":null}]}`, want: "no turn to reply to"},
		{data: `{"text":"Q\n### Answer: 7<|im_end|>","answer":7}`, want: "ends with the answer"},
	}
	for _, test := range tests {
		wantRefused(t, test.data, test.config, test.want)
	}
}

func TestTemplateLeavesTeXAndEscapedBracesAlone(t *testing.T) {
	const data = `{"question":"{answer}?","answer":"42","hint":"H"}`
	for text, want := range map[string]string{
		`{question} Use \boxed{}.`:          `{answer}? Use \boxed{}.`,
		`{question} Use \boxed{{}}.`:        `{answer}? Use \boxed{}.`,
		`{question} Use \boxed{answer}.`:    `{answer}? Use \boxed{answer}.`,
		`{question} Use \boxed{{answer}}.`:  `{answer}? Use \boxed{answer}.`,
		`{{answer}} {"a": {"b": 1}} {Hint}`: `{answer} {"a": {"b": 1}} H`,
	} {
		rows, _ := mustConvert(t, data, Config{Template: parseTemplate(t, text), Raw: true})
		wantColumn(t, rows, "prompt", want)
	}
}

func TestATemplateThatShowsTheAnswerGetsANote(t *testing.T) {
	_, notes := mustConvert(t, `{"question":"Q","answer":7}`, Config{Template: parseTemplate(t, "{question} {Answer}")})
	if !strings.Contains(notes, "may give the answer away") {
		t.Errorf("the notes are:\n%s", notes)
	}
}

func TestPromptIDDependsOnThePromptAndNotOnTheLayout(t *testing.T) {
	rows, notes := mustConvert(t, `{"question":"Q","answer":"1"}
{"Question":"Q","Answer":2}
{"prompt":[{"content":"Q","role":"user"}],"answer":NaN}
{"problem":"R"}
{"problem":"R","prompt_id":7}`, Config{})
	ids := strings.Split(columnText(rows, "prompt_id"), "|")
	if ids[0] != ids[1] || ids[0] != ids[2] || ids[0] == ids[3] || ids[4] != "7" {
		t.Errorf("the ids are %v", ids)
	}
	for _, want := range []string{
		"prompt: 2 of 5 rows (first: data, line 2)",
		"no answer: 3 of 5 rows (first: data, line 3)",
	} {
		if !strings.Contains(notes, want) {
			t.Errorf("want %q among the notes:\n%s", want, notes)
		}
	}
}

func TestNoReplyReachesThePrompt(t *testing.T) {
	const (
		question = `{"role":"user","content":"Q"}`
		reply    = `{"role":"assistant","content":"So 7."}`
	)
	quoted := func(text string) string { return string(format.AppendJSON(nil, text)) }
	for _, columns := range []string{
		`"messages":[` + question + `,` + reply + `,` + reply + `]`,
		`"messages":[{"role":"Human","content":"Q"},{"role":"model","content":"7"}]`,
		`"messages":[` + quoted(question) + `,` + quoted(reply) + `]`,
		`"messages":` + quoted(quoted(`[`+question+`,`+reply+`]`)),
		`"question":` + quoted("\n [\n"+question+`,`+reply+`]`),
		`"prompt":[` + question + `,` + reply + `]`,
		`"prompt":"[{'from': 'human', 'value': 'Q'}, {'from': 'gpt', 'value': '\\\\boxed{14/2}'}]"`,
		`"text":"Q So 7.","conversation":[` + question + `,` + reply + `]`,
	} {
		t.Run(columns, func(t *testing.T) {
			rows, _ := mustConvert(t, `{"answer":7,`+columns+`}`, Config{})
			wantColumn(t, rows, "messages", `[`+question+`]`)
		})
	}
}

func TestDemonstrationsComeFromTheUsualColumns(t *testing.T) {
	const (
		question = `{"role":"user","content":"Q"}`
		reply    = `{"role":"assistant","content":"A"}`
	)
	config := Config{Demonstrations: true}
	tests := []struct{ data, want string }{
		{`{"question":"Q","answer":"2 + 2\n#### 4"}`, "2 + 2\n#### 4"},
		{`{"prompt":"Q","completion":" A","answer":"4"}`, " A"},
		{`{"messages":[` + question + `,` + reply + `]}`, "A"},
		{`{"prompt":[` + question + `],"completion":[` + reply + `]}`, "A"},
		{`{"messages":[` + question + `],"solution":"S"}`, "S"},
		{quiz(gases, "1"), "B"},
	}
	for _, test := range tests {
		rows, _ := mustConvert(t, test.data, config)
		wantColumn(t, rows, "completion", test.want)
	}
	wantRefused(t, `{"question":"Q"}`, config, "no demonstration")
}

func TestShareGPTGivesARawPromptAndItsDemonstration(t *testing.T) {
	const data = `{"conversations":"[{'from': 'human', 'value': 'Q'}, {'from': 'gpt', 'value': 'A'}]"}`
	rows, _ := mustConvert(t, data, Config{Demonstrations: true, Raw: true})
	wantColumn(t, rows, "prompt", "Q")
	wantColumn(t, rows, "completion", "A")
}

func TestLeetCodeIsSplitByItsQuestionsAndNotByItsImports(t *testing.T) {
	const line = `{"prompt":"import math","query":"Q%d","entry_point":"Solution().f","test":"def check(f): pass"}` + "\n"
	var data strings.Builder
	for i := range 100 {
		fmt.Fprintf(&data, line, i)
	}
	converter := NewConverter(Config{Notef: t.Logf})
	half := converter.Select(parseRows(t, data.String()), Split{HeldOut: 0.5})
	if half.Len() < 30 || half.Len() > 70 {
		t.Fatalf("the split has %d rows of 100", half.Len())
	}
	rows, err := converter.Convert(half)
	if err != nil {
		t.Fatal(err)
	}
	wantColumn(t, rows.Slice(0, 1), "data_prompt", "import math")
}

func TestConvertingTwiceChangesNothing(t *testing.T) {
	once, _ := mustConvert(t, `{"question":"Q","choices":{"text":["x","y","z"],"label":["1","2","3"]},"answerKey":"2"}
{"question":"R","answer":["Lima","Lima City"]}`, Config{})
	twice, err := NewConverter(Config{Notef: t.Logf}).Convert(once)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"messages", "answer", "verifier"} {
		wantColumn(t, twice, name, columnText(once, name))
	}
}
