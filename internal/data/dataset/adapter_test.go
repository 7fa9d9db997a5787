package dataset

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

func readAll(t *testing.T, in io.Reader) *format.Batch {
	t.Helper()
	var parts []*format.Batch
	for r := format.NewReader(in, "data"); ; {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return format.Concat(parts...)
		}
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, b)
	}
}

func adapt(t *testing.T, data string, o Options) (b *format.Batch, notes string, err error) {
	t.Helper()
	o.Note = func(f string, args ...any) { notes += fmt.Sprintf(f+"\n", args...) }
	a := NewAdapter(o)
	b, err = a.Adapt(readAll(t, strings.NewReader(data+"\n")))
	a.Report()
	return b, notes, err
}

func withTemplate(t *testing.T, text string) *template.Template {
	t.Helper()
	parsed, err := template.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestLayouts(t *testing.T) {
	const (
		q    = `[{"role":"user","content":"Q"}]`
		chat = `"messages":` + q
		told = `[{"role":"system","content":"S"},{"role":"user","content":"Q"}]`
	)
	for name, c := range map[string]struct {
		data    string
		options Options
		want    string
		note    string
	}{
		"GSM8K": {`{"question":"Q","answer":"so 2\n#### 1,002"}`, Options{},
			`{"question":"Q","data_answer":"so 2\n#### 1,002",` + chat + `,"answer":"1,002"}`, `after the #### in "answer"`},
		"MATH": {`{"problem":"Q","solution":"so $\\boxed{\\frac{1}{2}}$."}`, Options{},
			`{"problem":"Q","solution":"so $\\boxed{\\frac{1}{2}}$.",` + chat + `,"answer":"\\frac{1}{2}","verifier":"math"}`, `\boxed{} in "solution"`},
		"capitals":   {"Problem,ANSWER\nQ,025", Options{}, `{"Problem":"Q","ANSWER":"025",` + chat + `,"answer":"025"}`, `prompts from "Problem"`},
		"float":      {`{"query":"Q","answer":27.0}`, Options{}, `{"query":"Q","data_answer":27.0,` + chat + `,"answer":"27"}`, `kept as "data_answer"`},
		"huge":       {`{"text":"Q","target":123456789012345678901}`, Options{}, `{"text":"Q","target":123456789012345678901,` + chat + `,"answer":"123456789012345678901"}`, ""},
		"TRL text":   {`{"prompt":"[a] is","solution":"42"}`, Options{}, `{"solution":"42","prompt":"[a] is","answer":"42"}`, "as raw text"},
		"TRL chat":   {`{"prompt":` + q + `}`, Options{}, `{` + chat + `}`, "found no answers"},
		"CSV chat":   {"prompt,answer\n\"" + strings.ReplaceAll(q, `"`, `""`) + `",1`, Options{}, `{` + chat + `,"answer":"1"}`, "as chat turns"},
		"verl":       {`{"prompt":` + q + `,"reward_model":{"ground_truth":"[\"7\"]"}}`, Options{}, `{"reward_model":{"ground_truth":"[\"7\"]"},` + chat + `,"answer":"7"}`, "reward_model.ground_truth"},
		"supervised": {`{"messages":[{"role":"user","content":"Q"},{"role":"assistant","content":"A"}]}`, Options{}, `{"data_messages":[{"role":"user","content":"Q"},{"role":"assistant","content":"A"}],` + chat + `}`, "left out"},
		"taken names": {`{"question":"Q","index":"a7","completion":"C","step":1,"ref_logprobs":2,"verifier":"code"}`, Options{},
			`{"question":"Q","data_index":"a7","data_completion":"C","data_step":1,"data_ref_logprobs":2,"verifier":"code",` + chat + `}`, `"data_index"`},
		"verifier":  {`{"question":"Q","verifier":"code"}`, Options{Verifier: "math"}, `{"question":"Q","data_verifier":"code",` + chat + `,"verifier":"math"}`, ""},
		"named":     {`{"prompt":"P","question":"Q"}`, Options{Named: []string{"question"}}, `{"data_prompt":"P","question":"Q",` + chat + `}`, ""},
		"raw":       {`{"question":"Q"}`, Options{Raw: true}, `{"question":"Q","prompt":"Q"}`, ""},
		"raw turn":  {`{` + chat + `}`, Options{Raw: true}, `{"prompt":"Q"}`, ""},
		"system":    {`{"prompt":"Q"}`, Options{System: "S"}, `{"data_prompt":"Q","messages":` + told + `}`, ""},
		"no marker": {`{"problem":"Q","solution":"first this,\nthen that"}`, Options{}, `{"problem":"Q","solution":"first this,\nthen that",` + chat + `,"answer":null,"verifier":"math"}`, "no answer: 1 of 1"},
		"other system": {`{"messages":` + strings.Replace(told, "S", "T", 1) + `}`, Options{System: "S"},
			`{"data_messages":` + strings.Replace(told, "S", "T", 1) + `,"messages":` + told + `}`, "replaces"},
		"template of turns": {`{"prompt":` + q + `}`, Options{Template: withTemplate(t, "{question} {prompt}!")},
			`{"data_prompt":` + q + `,"messages":[{"role":"user","content":"Q Q!"}]}`, ""},
		"template alone": {`{"A":1,"b":{"c":[2]}}`, Options{Template: withTemplate(t, "{a} in {b.c}?"), Raw: true}, `{"A":1,"b":{"c":[2]},"prompt":"1 in [2]?"}`, "from --template"},
	} {
		t.Run(name, func(t *testing.T) {
			b, notes, err := adapt(t, c.data, c.options)
			if err != nil {
				t.Fatal(err)
			}
			want := readAll(t, strings.NewReader(c.want+"\n")).Row(0)
			if diff := cmp.Diff(want, b.Without("prompt_id").Row(0)); diff != "" || !strings.Contains(notes, c.note) {
				t.Errorf("(-want +got):\n%s\nwant %q among the notes:\n%s", diff, c.note, notes)
			}
		})
	}
}

func TestBadRows(t *testing.T) {
	for _, c := range []struct {
		data    string
		options Options
		want    string
	}{
		{`{"q":"Q"}`, Options{}, "--column question=NAME; the columns are q"},
		{`{"question":"Q"}` + "\n" + `{"question":" "}`, Options{}, `line 2: "question" is empty`},
		{`{"question":null}`, Options{Template: withTemplate(t, "Solve {question}")}, "is empty"},
		{`{"prompt":[1,2]}`, Options{}, "must be a list of turns"},
		{`{"messages":"hello"}`, Options{}, "must be a list of turns"},
		{`{"messages":[]}`, Options{}, "no turn to reply to"},
		{"prompt\n\"[{'role': 'user', 'content': 'Q...\"", Options{}, "chat turns as text"},
		{`{"question":"Q","verifier":3}`, Options{}, `"verifier" must be text`},
		{`{"question":"Q"}`, Options{Template: withTemplate(t, "{qestion}")}, "{qestion}, which is no column"},
		{`{"prompt":[{"role":"system","content":"S"},{"role":"user","content":"Q"}]}`, Options{Raw: true}, "--raw cannot"},
	} {
		if _, _, err := adapt(t, c.data, c.options); err == nil || !strings.Contains(err.Error(), c.want) || !strings.HasPrefix(err.Error(), "data, line") {
			t.Errorf("%s: got %v, want %q", c.data, err, c.want)
		}
	}
}

func TestTemplateLeavesTeXAlone(t *testing.T) {
	for text, want := range map[string]string{
		`{question} Use \boxed{}.`:          `{answer}? Use \boxed{}.`,
		`{question} Use \boxed{{}}.`:        `{answer}? Use \boxed{}.`,
		`{question} Use \boxed{answer}.`:    `{answer}? Use \boxed{answer}.`,
		`{question} Use \boxed{{answer}}.`:  `{answer}? Use \boxed{answer}.`,
		`{{answer}} {"a": {"b": 1}} {Hint}`: `{answer} {"a": {"b": 1}} H`,
	} {
		b, _, err := adapt(t, `{"question":"{answer}?","answer":"42","hint":"H"}`, Options{Template: withTemplate(t, text), Raw: true})
		if err != nil || b.Value("prompt", 0) != want {
			t.Errorf("%s: got %v, %v", text, b.Value("prompt", 0), err)
		}
	}
}

func TestGold(t *testing.T) {
	for text, want := range map[string]string{
		"a\n#### -3 \n":                               "-3",
		"#### Step 1\nso \\boxed{4}":                  "4",
		`So $\boxed{4}$, and later also $\boxed{6}$.`: "4, 6",
		`\boxed{1} or rather \boxed {2^{3}}`:          "2^{3}",
		`$\boxed{\{1,2\}}$`:                           `\{1,2\}`,
		`$\boxed 9$.`:                                 "9",
		`\fbox{x}`:                                    "x",
		"cut\n\\boxed{1":                              "",
	} {
		if got, _ := goldInText(solution, text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestPromptIDIgnoresLayout(t *testing.T) {
	b, notes, err := adapt(t, `{"question":"Q","answer":"1"}
{"Question":"Q","Answer":2}
{"prompt":[{"content":"Q","role":"user"}],"answer":NaN}
{"problem":"R"}
{"problem":"R","prompt_id":7}`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	ids, _ := format.PromptID.Get(b)
	if ids[0] != ids[1] || ids[0] != ids[2] || ids[0] == ids[3] || ids[4] != "7" {
		t.Errorf("ids are %v", ids)
	}
	for _, want := range []string{"prompt: 2 of 5 rows (first: data, line 2)", "no answer: 3 of 5 rows (first: data, line 3)"} {
		if !strings.Contains(notes, want) {
			t.Errorf("no %q in:\n%s", want, notes)
		}
	}
}

// MATH-500's authors took each answer from the same solutions, with their own code.
func TestBoxesOfMATH500(t *testing.T) {
	folder := os.Getenv("RLPIPE_TEST_DATA")
	if folder == "" {
		t.Skip("RLPIPE_TEST_DATA names no folder of public data")
	}
	f, err := os.Open(filepath.Join(folder, "math500", "test.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	data := readAll(t, f)
	got, err := NewAdapter(Options{Note: t.Logf}).Adapt(data.Without("answer"))
	if err != nil || got.Len() != 500 {
		t.Fatal(err)
	}
	for i := range got.Len() {
		if got, want := got.Value("answer", i), data.Value("answer", i); got != want {
			t.Errorf("%s: got %q, want %q", data.Where(i), got, want)
		}
	}
}
