package verifier

import (
	"errors"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

const (
	thinkOpen, thinkClose   = "<think>", "</think>"
	answerOpen, answerClose = "<answer>", "</answer>"
)

var formatEntry = method.Entry[Verifier]{
	Name:    "format",
	Summary: "1 if the completion is reasoning in <think> tags and then a reply",
	Settings: []method.Setting{
		method.Bool("think", true, "it must begin with reasoning in <think> tags"),
		method.Bool("answer", false, "it must end with an answer in <answer> tags"),
		method.Choice("opened", []string{"auto", "true", "false"}, "the prompt has already opened <think>"),
	},
	New: func(v method.Values) (Verifier, error) {
		rule := tagRule{think: v.Bool("think"), answer: v.Bool("answer"), opened: v.String("opened")}
		if !rule.think && !rule.answer {
			return nil, errors.New("think=false leaves nothing to check without answer=true")
		}
		return rule.verify, nil
	},
}

type tagRule struct {
	think, answer bool
	opened        string
}

func (r tagRule) verify(rows *format.Batch) ([]Verdict, error) {
	return eachCompletion(rows, func(row int, completion string) Verdict {
		if r.think && r.promptOpens(rows, row, completion) {
			completion = thinkOpen + completion
		}
		if fault := r.fault(strings.TrimSpace(completion)); fault != "" {
			return passOrFail(false, "", fault)
		}
		return passOrFail(true, "", "the tags are in order")
	})
}

// promptOpens reports whether the completion starts inside the think tags.
func (r tagRule) promptOpens(rows *format.Batch, row int, completion string) bool {
	if r.opened != "auto" {
		return r.opened == "true"
	}
	_, isText := rows.Value(format.Prompt.Name(), row).(string)
	isRaw := isText && rows.Value(format.Messages.Name(), row) == nil
	if isRaw || rows.Value(format.StartsInReasoning.Name(), row) != nil {
		return startsInReasoning(rows, row)
	}
	// A chat template may have added the tag, and another trainer's row does not show it.
	return !strings.Contains(completion, thinkOpen)
}

// fault says what is wrong with the tags, if anything.
func (r tagRule) fault(text string) string {
	if r.think {
		before, after, fault := cutTagged(text, thinkOpen, thinkClose)
		switch {
		case fault != "":
			return fault
		case before != "":
			return "text comes before " + thinkOpen
		case after == "":
			return "no reply follows " + thinkClose
		}
		text = after
	}
	if !r.answer {
		return ""
	}
	_, after, fault := cutTagged(text, answerOpen, answerClose)
	if fault == "" && after != "" {
		return "text follows " + answerClose
	}
	return fault
}

// cutTagged returns the text around one pair of tags that holds something.
func cutTagged(text, opening, closing string) (before, after, fault string) {
	for _, tag := range []string{opening, closing} {
		switch count := strings.Count(text, tag); {
		case count == 0:
			return "", "", "there is no " + tag
		case count > 1:
			return "", "", "there is more than one " + tag
		}
	}
	before, rest, _ := strings.Cut(text, opening)
	inside, after, closed := strings.Cut(rest, closing)
	switch {
	case !closed:
		fault = closing + " comes before " + opening
	case strings.TrimSpace(inside) == "":
		fault = opening + " is empty"
	}
	return before, after, fault
}
