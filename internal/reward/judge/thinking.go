package judge

// This file deals with models that reason whatever they are told. Their first token says nothing about
// their answer, and they need extra tokens for the reasoning before any reply.

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// noThinking asks a chat template, such as Qwen3's, for a reply without reasoning. Other templates ignore it.
const noThinking = `{"enable_thinking": false}`

// A reasoningMode says whether a model reasons although it is asked not to.
type reasoningMode int

const (
	reasoningUnknown reasoningMode = iota
	repliesDirectly
	alwaysReasons
)

// detectReasoningMode finds out whether the model reasons, unless that is known. It costs a request, so callers
// wait for a sign of reasoning and pass the chat that showed that sign.
func (g *grader) detectReasoningMode(probe chat) (err error) {
	if g.model.reasoning == reasoningUnknown {
		g.model.reasoning, err = g.model.backend.detectReasoning(probe, g.thinkingTokens)
	}
	return err
}

// replies returns what the model writes for each chat after any reasoning, in up to maxTokens.
func (g *grader) replies(chats []chat, maxTokens int) ([]string, error) {
	if g.model.reasoning == alwaysReasons {
		return g.repliesAfterReasoning(chats, maxTokens)
	}
	completions, err := g.model.backend.generate(chats, maxTokens)
	if err != nil {
		return nil, err
	}
	cutOff := slices.IndexFunc(completions, func(c final.Completion) bool { return c.Cut })
	if cutOff >= 0 {
		if err := g.detectReasoningMode(chats[cutOff]); err != nil {
			return nil, err
		}
	}
	if g.model.reasoning == alwaysReasons {
		return g.repliesAfterReasoning(chats, maxTokens)
	}
	return replyTexts(completions), nil
}

func (g *grader) repliesAfterReasoning(chats []chat, maxTokens int) ([]string, error) {
	completions, err := g.model.backend.generate(chats, g.thinkingTokens+maxTokens)
	if err != nil {
		return nil, err
	}
	for i, completion := range completions {
		// A server does not say whether its template opened the reasoning, so a text that was cut off is
		// assumed to be reasoning unless it has a closing tag.
		if completion.Cut {
			completions[i].StartsInReasoning = true
		}
	}
	return replyTexts(completions), nil
}

// replyTexts returns the text after each completion's reasoning, or "" where the reasoning never ends.
func replyTexts(completions []final.Completion) []string {
	texts := make([]string, len(completions))
	for i, completion := range completions {
		reply, _ := completion.Reply()
		texts[i] = reply.Text
	}
	return texts
}

// hasReasoning reports whether a completion opens or closes any reasoning.
func hasReasoning(completion final.Completion) bool {
	_, err := completion.Reply()
	if errors.Is(err, final.ErrEndlessReasoning) {
		return true
	}
	// To look for a closing tag, parse the text again as if it started inside reasoning.
	completion.StartsInReasoning = true
	_, err = completion.Reply()
	return !errors.Is(err, final.ErrEndlessReasoning)
}

// askYesNo returns, for each chat, the probabilities that the reply starts with yes and with no. For a model that
// reasons, the answer that follows the reasoning gets probability 1.
func (g *grader) askYesNo(chats []chat) ([]yesNo, error) {
	if g.model.reasoning == alwaysReasons {
		return g.yesNoAfterReasoning(chats)
	}
	answers, err := g.model.backend.firstWord(chats)
	if err != nil {
		return nil, err
	}
	prefersOtherWord := slices.IndexFunc(answers, func(p yesNo) bool { return p.yes+p.no < 0.5 })
	if prefersOtherWord >= 0 {
		if err := g.detectReasoningMode(chats[prefersOtherWord]); err != nil {
			return nil, err
		}
	}
	if g.model.reasoning == alwaysReasons {
		return g.yesNoAfterReasoning(chats)
	}
	return answers, nil
}

func (g *grader) yesNoAfterReasoning(chats []chat) ([]yesNo, error) {
	const replyTokens = 256
	replies, err := g.repliesAfterReasoning(chats, replyTokens)
	if err != nil {
		return nil, err
	}
	answers := make([]yesNo, len(replies))
	for i, reply := range replies {
		answers[i].add(findYesOrNo(reply), 1)
	}
	return answers, nil
}

// yesOrNoLine matches a line that starts with yes or no as an answer by itself, unlike "No step is wrong".
var yesOrNoLine = regexp.MustCompile(
	`(?im)^\W*(?:(?:final )?(?:answer|verdict)(?: is)?\W*)?(?:boxed\W*(?:text\W*)?)?(yes|no) *(?:[^\w\s-]|- |\r?$)`)

// findYesOrNo returns the answer in a reply, or "" if the reply says neither yes nor no, or says both.
func findYesOrNo(reply string) string {
	answer := ""
	for _, match := range yesOrNoLine.FindAllStringSubmatch(reply, -1) {
		if answer != "" && !strings.EqualFold(answer, match[1]) {
			return ""
		}
		answer = match[1]
	}
	return answer
}
