package verifier

import (
	"errors"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

var formatMethod = method.Entry[Verifier]{
	Name:    "format",
	Summary: "1 if the completion is reasoning in <think> tags and then a reply",
	New:     func() Verifier { return &formatVerifier{} },
}

const (
	thinkOpen   = "<think>"
	thinkClose  = "</think>"
	answerOpen  = "<answer>"
	answerClose = "</answer>"
)

// formatVerifier rewards the layout <think>...</think> REPLY, whatever the answer is.
type formatVerifier struct {
	think  bool   // require <think> tags
	answer bool   // require <answer> tags
	opened string // whether the prompt ends in <think>: auto, true or false
}

func (v *formatVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.Bool(&v.think, "think", true, "the completion must begin with reasoning in <think> tags"),
		method.Bool(&v.answer, "answer", false, "the completion must end with an answer in <answer> tags"),
		method.Choice(&v.opened, "opened", []string{"auto", "true", "false"}, "the prompt has already opened <think>"),
	}
}

func (v *formatVerifier) Init() error {
	if !v.think && !v.answer {
		return errors.New("think=false leaves nothing to check without answer=true")
	}
	return nil
}

func (v *formatVerifier) Purpose() Purpose { return Shaping }

func (v *formatVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check)
}

func (v *formatVerifier) check(row Row) Verdict {
	text := row.Completion
	withHeader := row.openChannel() + text
	switch {
	case v.think && final.HasChannels(withHeader):
		_, err := final.Completion{Text: withHeader}.Reply()
		if errors.Is(err, final.ErrEndlessReasoning) {
			return fail("", err.Error())
		}
		text = final.ChannelsAsTags(withHeader, thinkOpen, thinkClose)
	case v.think && v.promptOpensThink(row):
		text = thinkOpen + text
	}
	if err := v.checkTags(strings.TrimSpace(text)); err != nil {
		return fail("", err.Error())
	}
	return pass("", "the tags are in order")
}

// promptOpensThink reports whether the completion starts inside the think tags.
func (v *formatVerifier) promptOpensThink(row Row) bool {
	if v.opened != "auto" {
		return v.opened == "true"
	}
	_, hasTextPrompt := row.Value(format.Prompt.Name()).(string)
	hasRawPrompt := hasTextPrompt && row.Value(format.Messages.Name()) == nil
	if hasRawPrompt || row.Value(format.StartsInReasoning.Name()) != nil {
		return row.startsInReasoning()
	}
	// Another trainer's chat row does not show whether its template added the tag, so either start is accepted.
	return !strings.Contains(row.Completion, thinkOpen)
}

// checkTags returns an error that says what is wrong with the tags in text.
func (v *formatVerifier) checkTags(text string) error {
	if v.think {
		before, after, err := aroundTags(text, thinkOpen, thinkClose)
		switch {
		case err != nil:
			return err
		case before != "":
			return errors.New("text comes before " + thinkOpen)
		case after == "":
			return errors.New("no reply follows " + thinkClose)
		}
		text = after
	}
	if v.answer {
		_, after, err := aroundTags(text, answerOpen, answerClose)
		if err != nil {
			return err
		}
		if after != "" {
			return errors.New("text follows " + answerClose)
		}
	}
	return nil
}

// aroundTags returns the text before and after a pair of tags, which must occur once and hold something.
func aroundTags(text, opening, closing string) (before, after string, err error) {
	for _, tag := range []string{opening, closing} {
		count := strings.Count(text, tag)
		if count == 0 {
			return "", "", errors.New("there is no " + tag)
		}
		if count > 1 {
			return "", "", errors.New("there is more than one " + tag)
		}
	}
	before, rest, _ := strings.Cut(text, opening)
	inside, after, closed := strings.Cut(rest, closing)
	if !closed {
		return "", "", errors.New(closing + " comes before " + opening)
	}
	if strings.TrimSpace(inside) == "" {
		return "", "", errors.New(opening + " is empty")
	}
	return before, after, nil
}
