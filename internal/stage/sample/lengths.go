package sample

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
)

// maxNamedSkips is how many skipped prompts get a warning of their own. Later ones are only counted.
const maxNamedSkips = 20

// A lengthGuard keeps out the prompts that are too long, and tells the user of them.
type lengthGuard struct {
	config Config
	warnf  func(format string, args ...any)

	prompts            int
	skipped            int
	warnedOfLittleRoom bool
}

// admit reports whether a prompt is short enough for an actor. The error is for one that may not be skipped.
func (g *lengthGuard) admit(a *actor, p *prompt) (bool, error) {
	g.prompts++
	m := a.model.traits()
	if !m.hasTokens {
		return true, nil // the server refuses what is too long for it
	}
	limit := m.context - 1
	reason := fmt.Sprintf("the model's context holds %d with the completion", m.context)
	if g.config.MaxPromptTokens > 0 && g.config.MaxPromptTokens < limit {
		limit = g.config.MaxPromptTokens
		reason = fmt.Sprintf("--max-prompt-tokens is %d", limit)
	}

	length := m.softPrefixLength + max(len(p.tokens), len(p.trainTokens))
	if length > limit || length+len(p.prefix) >= m.context {
		return false, g.skip(p, length+len(p.prefix), reason)
	}
	room := m.context - length
	if room < a.MaxTokens && !g.warnedOfLittleRoom {
		g.warnedOfLittleRoom = true
		g.warnf("%s: the model's context of %d tokens leaves room for %d, not --max-tokens %d; "+
			"a completion that fills it ends with finish=length", p.where(), m.context, room, a.MaxTokens)
	}
	return true, nil
}

// skip allows that by default only in a training run. In an evaluation it would silently change the score.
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

// warnOfSkipped gives the total, at the end of the stage.
func (g *lengthGuard) warnOfSkipped() {
	if g.skipped > 0 {
		g.warnf("%d of %d prompts were too long, and were skipped", g.skipped, g.prompts)
	}
}
