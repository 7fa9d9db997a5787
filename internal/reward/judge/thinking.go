package judge

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// noThinking asks a chat template, such as Qwen3's, for a reply without reasoning. Others ignore it.
const noThinking = `{"enable_thinking": false}`

// A seat is a model, with what has been learned of it. Some models reason whatever they are told, so
// their first token says nothing, and they need room for the reasoning before any reply.
type seat struct {
	model
	probed, thinks bool
}

// probe finds out, once, whether the model reasons. It costs a request, so it waits for a sign of that.
func (j judge) probe(c chat) (err error) {
	if !j.probed {
		j.thinks, j.probed, err = j.reasons(c, j.Int("thinking-tokens"))
	}
	return err
}

// replies gives what the model writes after any reasoning, in up to tokens.
func (j judge) replies(chats []chat, tokens int) ([]string, error) {
	if j.thinks {
		return j.repliesAfterReasoning(chats, tokens)
	}
	completions, err := j.write(chats, tokens)
	if err != nil {
		return nil, err
	}
	cut := slices.IndexFunc(completions, func(c final.Completion) bool { return c.Cut })
	if cut >= 0 {
		if err := j.probe(chats[cut]); err != nil {
			return nil, err
		}
		if j.thinks {
			return j.repliesAfterReasoning(chats, tokens)
		}
	}
	return textsOf(completions), nil
}

func (j judge) repliesAfterReasoning(chats []chat, tokens int) ([]string, error) {
	completions, err := j.write(chats, j.Int("thinking-tokens")+tokens)
	for i := range completions {
		// A server does not say that the template opened the reasoning, so a cut text is taken to be inside it.
		completions[i].StartsInReasoning = completions[i].StartsInReasoning || completions[i].Cut
	}
	return textsOf(completions), err
}

// textsOf has an empty text where the reasoning never ends.
func textsOf(completions []final.Completion) []string {
	texts := make([]string, len(completions))
	for i, completion := range completions {
		reply, _ := completion.Reply()
		texts[i] = reply.Text
	}
	return texts
}

// hasReasoning tells whether a completion opens or closes any.
func hasReasoning(c final.Completion) bool {
	_, err := c.Reply()
	if errors.Is(err, final.ErrEndlessReasoning) {
		return true
	}
	c.StartsInReasoning = true
	_, err = c.Reply()
	return !errors.Is(err, final.ErrEndlessReasoning)
}

// oddsOf gives the odds of each chat's first token or, for a model that reasons, of what it then says.
func (j judge) oddsOf(chats []chat) ([]odds, error) {
	if !j.thinks {
		all, err := j.weigh(chats)
		doubtful := slices.IndexFunc(all, func(o odds) bool { return o.yes+o.no < 0.5 })
		if err == nil && doubtful >= 0 {
			err = j.probe(chats[doubtful])
		}
		if err != nil || !j.thinks {
			return all, err
		}
	}
	const verdictTokens = 256
	replies, err := j.repliesAfterReasoning(chats, verdictTokens)
	all := make([]odds, len(replies))
	for i, reply := range replies {
		all[i].add(verdictIn(reply), 1)
	}
	return all, err
}

// verdictLine is a line that starts with yes or no as a word by itself, unlike "No step is wrong".
var verdictLine = regexp.MustCompile(
	`(?im)^\W*(?:(?:final )?(?:answer|verdict)(?: is)?\W*)?(?:boxed\W*(?:text\W*)?)?(yes|no) *(?:[^\w\s-]|- |\r?$)`)

// verdictIn is empty if a reply says neither yes nor no, or both.
func verdictIn(reply string) string {
	verdict := ""
	for _, groups := range verdictLine.FindAllStringSubmatch(reply, -1) {
		if verdict != "" && !strings.EqualFold(verdict, groups[1]) {
			return ""
		}
		verdict = groups[1]
	}
	return verdict
}
