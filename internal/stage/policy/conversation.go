package policy

// This file turns rows into the texts that a reward model reads. Scoring and training share it, so that they agree.

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/hf/chat"
	"github.com/rlpipe/rlpipe/internal/run"
)

// RewardText is [Source.Text] for a reward model that serves the run in dir, which may be "" or not yet begun.
// A template that prints the date, as Llama 3.2's does, gets that run's, so that a resume gives the same rewards.
func (s Source) RewardText(args string, dir run.Dir) (*Text, error) {
	if s.Info.Date == "" && dir != "" && dir.IsRun() {
		served, err := dir.Info()
		if err != nil {
			return nil, err
		}
		s.Info.Date = served.Date
	}
	text, err := s.Text(args)
	if err != nil {
		return nil, err
	}
	return text, text.checkTemplateOf(s.Base.Adapter)
}

// checkTemplateOf refuses an adapter that was saved with another chat template than t, which is its base model's.
// It would score texts that are unlike those it was trained on. The adapter's folder may be "".
func (t *Text) checkTemplateOf(adapterDir string) error {
	if adapterDir == "" {
		return nil
	}
	template, err := chat.Load(adapterDir)
	if err != nil {
		return err
	}
	exchange := []format.Message{{Role: "user", Content: "question"}, {Role: "assistant", Content: "answer"}}
	const open = false
	ofAdapter, errOfAdapter := (&Text{template: template, options: t.options}).Render(exchange, "", open)
	ofBase, errOfBase := t.Render(exchange, "", open)
	// Most adapters have no template. If the base has none, only raw text can be scored, and chats are refused anyway.
	if errOfAdapter == nil && errOfBase == nil && ofAdapter != ofBase {
		return fmt.Errorf("the adapter %s has another chat template than its base model, and only the base's is used; "+
			"merge the two with PEFT, and save the adapter's tokenizer beside the result", adapterDir)
	}
	return nil
}

// WholeText encodes a row's prompt together with its completion. It ignores the row's token ids, which may be another
// tokenizer's. The result is nil for a row whose completion is null.
func (t *Text) WholeText(rows *format.Batch, i int) ([]int32, error) {
	row := rows.Slice(i, i+1)
	scan := format.NewScanner(row)
	completion := format.Completion.RequireNullable(scan)
	messages := format.Messages.Lookup(scan).Values[0]
	turns := format.Turns.Lookup(scan).Values[0]
	tools := format.Tools.Lookup(scan).Values[0]
	if err := scan.Err(); err != nil || !completion.Has(0) {
		return nil, err
	}
	if len(messages) == 0 {
		return t.wholeRawText(row, completion.Values[0])
	}
	if len(turns) == 0 {
		turns = []format.Message{{Role: "assistant", Content: completion.Values[0]}}
	}
	if err := CheckTextOnly(row, 0); err != nil {
		return nil, err
	}
	args, err := format.TemplateArgs(row, 0)
	if err != nil {
		return nil, err
	}
	turns = t.escaper().Messages(turns) // or else a policy could end its turn, and write the user's thanks
	const open, addSpecial = false, false
	text, err := t.WithArgs(args).Render(withReply(messages, turns), tools, open)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", row.Where(0), err)
	}
	return t.Encode(text, addSpecial), nil
}

func (t *Text) wholeRawText(row *format.Batch, completion string) ([]int32, error) {
	prompt, isText := row.Value(format.Prompt.Name(), 0).(string)
	if !isText {
		return nil, fmt.Errorf("%s: a reward model reads text, so the row needs messages or prompt; prompts adds them",
			row.Where(0))
	}
	ids, err := t.Prompts(format.Prompt.Fill(row, prompt+completion))
	if err != nil {
		return nil, err
	}
	return ids[0], nil
}

// withReply appends turns to a prompt's messages. Text that went on with the assistant's turn stays in that turn:
// the rest of a reply that the prompt began, and what an environment put inside a reply.
func withReply(messages, turns []format.Message) []format.Message {
	const assistant, inserted = "assistant", "environment"
	all := slices.Clone(messages)
	isOpen := true
	for _, turn := range turns {
		last := &all[len(all)-1]
		if last.Role == assistant && (turn.Role == inserted || turn.Role == assistant && isOpen) {
			last.Content += turn.Content
			last.More = slices.Concat(last.More, turn.More)
		} else {
			all = append(all, turn)
		}
		isOpen = turn.Role == inserted
	}
	return all
}

// CheckWholeText refuses a text that the model cannot read. The error is [ErrTooLong] if it does not fit the context.
func CheckWholeText(ids []int32, config *model.Config) error {
	if len(ids) > config.MaxPositions {
		return fmt.Errorf("the prompt and completion have %d tokens, and %w %d", len(ids), ErrTooLong, config.MaxPositions)
	}
	return CheckPrompt(ids, config.VocabSize)
}

// PooledExamples returns, for each text that is not nil, the example that gives a reward model's output for it.
// The texts of a group share the work on their common start. Groups has a label for each text.
func PooledExamples[Label comparable](texts [][]int32, groups []Label, config *model.Config) []*train.Example {
	read := make([][]int32, len(texts))
	var present []int
	for i, ids := range texts {
		if ids != nil {
			read[i] = ids[:config.PooledPosition(ids)+1]
			present = append(present, i)
		}
	}
	examples := make([]*train.Example, len(texts))
	for _, group := range gather.By(present, func(i int) Label { return groups[i] }) {
		common := read[group[0]]
		for _, i := range group {
			common = commonStart(common, read[i])
		}
		for _, i := range group {
			examples[i] = train.Pooled(read[i], max(0, len(common)-1))
		}
	}
	return examples
}

func commonStart(a, b []int32) []int32 {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return a[:length]
}
