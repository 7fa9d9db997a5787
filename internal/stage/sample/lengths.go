package sample

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
)

// maxNamedSkips is how many skipped prompts get an individual warning. Later skips are only counted.
const maxNamedSkips = 20

// A lengthGuard skips or refuses prompts that are too long, and warns of them.
type lengthGuard struct {
	config Config
	warnf  func(format string, args ...any)

	prompts              int
	skipped              int
	warnedOfShortContext bool
}

// admit reports whether a prompt is short enough for the actor's model. It returns an error if the prompt is too long
// and --overlong does not allow skipping it.
func (g *lengthGuard) admit(a *actor, p *prompt) (bool, error) {
	g.prompts++
	m := a.model.traits()
	if !m.hasTokenizer {
		return true, nil // the server refuses what is too long for it
	}
	limit := m.contextLength - 1
	reason := fmt.Sprintf("the model's context holds %d with the completion", m.contextLength)
	if g.config.MaxPromptTokens > 0 && g.config.MaxPromptTokens < limit {
		limit = g.config.MaxPromptTokens
		reason = fmt.Sprintf("--max-prompt-tokens is %d", limit)
	}

	length := m.softPrefixLength + max(len(p.tokens), len(p.trainTokens))
	if length > limit || length+len(p.prefix) >= m.contextLength {
		return false, g.skip(p, length+len(p.prefix), reason)
	}
	room := m.contextLength - length
	if room < a.MaxTokens && !g.warnedOfShortContext {
		g.warnedOfShortContext = true
		g.warnf("%s: the model's context of %d tokens leaves room for %d, not --max-tokens %d; "+
			"a completion that fills it ends with finish=length", p.where(), m.contextLength, room, a.MaxTokens)
	}
	return true, nil
}

// skip counts an overlong prompt and warns of it, or returns an error if it may not be skipped. By default prompts are
// skipped only in a training run, because skipping would silently change an evaluation's score.
func (g *lengthGuard) skip(p *prompt, length int, reason string) error {
	name := "the prompt"
	id := p.input.Value(format.PromptID.Name(), p.row)
	if id != nil {
		name = fmt.Sprintf("the prompt %q", fmt.Sprint(id))
	}
	isTraining := p.input.Has(format.Step.Name())
	if g.config.Overlong == OverlongError || g.config.Overlong == "" && !isTraining {
		return fmt.Errorf("%s: %s has %d tokens, and %s; shorten it, or give --overlong skip",
			p.where(), name, length, reason)
	}
	g.skipped++
	if g.skipped <= maxNamedSkips {
		g.warnf("%s: skipped %s, which has %d tokens; %s", p.where(), name, length, reason)
	}
	return nil
}

// warnOfSkipped prints the number of skipped prompts, at the end of the stage.
func (g *lengthGuard) warnOfSkipped() {
	if g.skipped > 0 {
		g.warnf("%d of %d prompts were too long, and were skipped", g.skipped, g.prompts)
	}
}
