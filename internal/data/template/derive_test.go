package template

import (
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func read(t *testing.T, lines string) *format.Batch {
	t.Helper()
	rows, err := format.NewStepReader(format.NewReader(strings.NewReader(lines), "rows")).Next()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

const group = `{"prompt":"Q","group":"a","completion":"r0","correct":true,"hint":{"text":"h"}}
{"prompt":"Q","group":"a","completion":"w {answer}","correct":false,"hint":{"text":""}}
{"prompt":"Q","group":"a","completion":"r2","correct":true,"hint":{"text":"h"}}
{"prompt":"Q","group":"a","completion":"unscored","correct":null,"hint":{"text":"h"}}
{"prompt":"P","group":"b","completion":"alone","correct":true,"hint":{"text":"h"}}
`

func TestContexts(t *testing.T) {
	for template, want := range map[string][]string{
		"{question}\n\nA {right1.completion}\n\nB {right2.completion}\n\nC {wrong.completion}": {
			"Q\n\nA r2\n\nC w {answer}", "Q\n\nA r0\n\nB r2", "Q\n\nA r0\n\nC w {answer}", "Q\n\nA r0\n\nB r2\n\nC w {answer}", "none",
		},
		"{right1.completion or completion}":                 {"r2", "r0", "r0", "r0", "alone"},
		"{question} \\boxed{answer}\n\n{lost or hint.text}": {"Q \\boxed{answer}\n\nh", "Q \\boxed{answer}", "Q \\boxed{answer}\n\nh", "Q \\boxed{answer}\n\nh", "P \\boxed{answer}\n\nh"},
	} {
		context, _ := ParseContext(template)
		got, none, err := context.Fill(read(t, group), nil)
		for i := range none {
			if none[i] {
				got[i] = "none"
			}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v", template, got, err)
		}
	}
}

func TestAMissingColumnIsNamedOnlyForAWantedRow(t *testing.T) {
	context, _ := ParseContext("{solution}")
	if _, _, err := context.Fill(read(t, group), []bool{false, false, true, false, false}); err == nil || !strings.Contains(err.Error(), "line 3: the row has no solution") {
		t.Error(err)
	}
}

func TestOnlyTheLastQuestionIsReplaced(t *testing.T) {
	rows := read(t, `{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]}`+"\n"+`{"prompt":"raw"}`+"\n")
	changed, err := WithQuestions(rows, []string{"x", "y"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	chats, _, _ := format.Messages.Optional(changed)
	before, _ := Questions(rows)
	after, _ := Questions(changed)
	if got := slices.Concat(before, after, []string{chats[0][0].Content}); !slices.Equal(got, []string{"c", "raw", "x", "y", "a"}) {
		t.Error(got)
	}
}
