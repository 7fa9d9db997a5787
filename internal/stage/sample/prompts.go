package sample

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/stop"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// A prompt holds what all the rollouts of one row share: the tokens that they start from, and their stopping rules.
type prompt struct {
	input *format.Batch // the batch of input rows, unchanged
	shown *format.Batch // the same rows as the model sees them, with each context in place of the question
	row   int           // this prompt's index in input and in shown

	context    string // the text that replaces the question, if hasContext
	hasContext bool

	prefix          []int32 // the row's prefix_tokens, which each completion starts with
	namesSoftPrefix bool
	namedSoftPrefix int32
	stopRules       []stop.Rule

	// A tokenModel sets these.
	tokens      []int32
	trainTokens []int32 // the prompt that update is to train under, if it differs from tokens; else nil
}

// where returns the location of the prompt's row, for messages.
func (p *prompt) where() string { return p.input.Where(p.row) }

func (p *prompt) shownRow() *format.Batch { return p.shown.Slice(p.row, p.row+1) }

// prompts returns a prompt for each row, ready for the actor's model.
func (a *actor) prompts(rows *format.Batch) ([]*prompt, error) {
	contexts, err := a.contexts(rows)
	if err != nil {
		return nil, err
	}
	scan := format.NewScanner(rows)
	prefixes := format.PrefixTokens.Lookup(scan)
	rowRules := format.StopWhen.Lookup(scan)
	softPrefixes := format.SoftPrefix.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	shown := rows
	if hasAnyValue(contexts) {
		shown, err = template.WithQuestions(rows, contexts.Values, contexts.Nulls)
		if err != nil {
			return nil, err
		}
	}

	flagRules := strings.Join(a.stopWhen, "\n")
	prompts := make([]*prompt, rows.Len())
	for i := range prompts {
		if err := policy.CheckTextOnly(rows, i); err != nil {
			return nil, err
		}
		rules, err := stop.Parse(flagRules + "\n" + rowRules.Values[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
		prompts[i] = &prompt{
			input:           rows,
			shown:           shown,
			row:             i,
			context:         contexts.Values[i],
			hasContext:      contexts.Has(i),
			prefix:          prefixes.Values[i],
			namesSoftPrefix: softPrefixes.Has(i),
			namedSoftPrefix: softPrefixes.Values[i],
			stopRules:       rules,
		}
	}
	return prompts, a.model.prepare(rows, prompts)
}

// contexts returns the text that replaces each row's question, or a null if the question stays. The texts come from
// --context if that is given, and else from the column sample_context.
func (a *actor) contexts(rows *format.Batch) (format.Cells[string], error) {
	if a.context != nil {
		texts, missing, err := a.context.Fill(rows, nil)
		return format.Cells[string]{Values: texts, Nulls: missing}, err
	}
	scan := format.NewScanner(rows)
	contexts := format.SampleContext.Lookup(scan)
	return contexts, scan.Err()
}
