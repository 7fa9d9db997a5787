// Package dataset turns the rows of a data set into prompt rows, and deals
// those into steps.
package dataset

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/sheet"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// Options say how prompts are made.
type Options struct {
	Template *template.Template // nil leaves the question as it is
	System   string             // a system message
	Raw      bool               // text instead of chat turns
	Verifier string             // for every row, in place of the data's own
	// DecimalComma says that answers write 1234.5 as 1.234,5.
	DecimalComma bool
	// Demonstrations gives each row a completion from the data.
	Demonstrations bool
	// Named lists the columns that the user supplied with --column. They win over guesses.
	Named []string
	// Note tells the user of each choice, once.
	Note func(format string, args ...any)
}

// An Adapter makes prompt rows. Each row uses the first of the usual columns
// that it has a value in, so files of different layouts can follow each other.
type Adapter struct {
	Split Split // for Select

	options Options
	noted   map[string]bool
	// changed holds the columns whose data differs from what is written under their name.
	changed map[string]bool
	census  census
	habits  map[habitKey]*habit // of the columns that name options
}

// NewAdapter returns an adapter for one data set.
func NewAdapter(options Options) *Adapter {
	return &Adapter{options: options, noted: map[string]bool{}, changed: map[string]bool{}, habits: map[habitKey]*habit{}}
}

// Adapt returns the rows with prompt_id, messages or prompt, and answer, and
// with the data's own columns out of the stream's way.
func (a *Adapter) Adapt(data *format.Batch) (*format.Batch, error) {
	data = withRewardModel(data)
	problems, hasAnswers, err := a.problems(data)
	if err != nil {
		return nil, err
	}
	prompts, err := a.prompts(data, problems)
	if err != nil {
		return nil, err
	}
	var answers []string
	var unanswered []bool
	if hasAnswers {
		answers, unanswered = a.answers(data, problems)
		for i, answer := range answers {
			if err := sheet.CheckAnswer(data, i, answer); err != nil {
				return nil, err
			}
		}
	} else if !a.options.Demonstrations && slices.ContainsFunc(problems, func(p problem) bool { return !p.layout.tested }) {
		a.note("found no answers, which only a reward of your own can do without; --column answer=NAME names their column")
	}

	b := prompts.set(a.setAside(data))
	if hasAnswers {
		b = format.Answer.Set(b, answers, unanswered)
	}
	b = setNumbers(setOptions(b, problems), problems)
	if a.options.Demonstrations {
		texts, err := a.demonstrations(data, problems)
		if err != nil {
			return nil, err
		}
		b = format.Completion.Set(b, texts, nil)
	}
	if b, err = a.setVerifiers(b, problems); err != nil {
		return nil, err
	}
	// A bad value is found now, and not when a run reaches its row.
	if _, _, err := format.Tools.Optional(b); err != nil {
		return nil, err
	}
	ids, err := format.PromptIDs(b)
	if err != nil {
		return nil, err
	}
	lacking := slices.Clone(unanswered)
	for i := range lacking {
		lacking[i] = lacking[i] && !problems[i].layout.tested
	}
	a.census.add(b, ids, lacking)
	return format.PromptID.Set(b, ids, nil), nil
}

// setAside renames to data_NAME each column whose name the stream has taken.
// One that is about to be written again with the same content is dropped.
func (a *Adapter) setAside(b *format.Batch) *format.Batch {
	for _, name := range b.Names() {
		switch name {
		case format.PromptID.Name(), format.Tools.Name():
			continue
		case format.Verifier.Name():
			if a.options.Verifier == "" {
				continue
			}
		case format.Messages.Name(), format.Prompt.Name(), format.Answer.Name():
			// What --column put here is still there under the data's name for it.
			if !a.changed[name] || slices.Contains(a.options.Named, name) {
				b = b.Without(name)
				continue
			}
		}
		if format.Known(name) {
			kept := "data_" + name
			if b.Has(kept) { // the rows have been here before: the older value steps back
				b = b.Rename(kept, freeName(b, kept))
			}
			b = b.Rename(name, kept)
			a.note(fmt.Sprintf("the data's own %q is kept as %q", name, kept))
		}
	}
	return b
}

func freeName(b *format.Batch, name string) string {
	for b.Has(name) {
		name = "data_" + name
	}
	return name
}

func (a *Adapter) note(message string) {
	if !a.noted[message] {
		a.noted[message] = true
		a.options.Note("%s", message)
	}
}

// Report tells the user of duplicates and missing answers among all the rows so far.
func (a *Adapter) Report() { a.census.report(a.options.Note) }
