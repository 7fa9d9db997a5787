package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var questionColumns = []string{
	"messages", "prompt", "question.stem", "question", "problem", "query",
	"conversations", "conversation", "question_content", "question_stem", "text",
}

// A questionReader finds the questions of a batch's rows.
type questionReader struct {
	usual    []field
	byLayout map[string][]field // which come first, unless the user named a column
}

func (a *Adapter) newQuestionReader(b *format.Batch) questionReader {
	reader := questionReader{usual: a.findAll(b, questionColumns), byLayout: map[string][]field{}}
	if len(reader.usual) == 1 && slices.Contains(a.options.Named, reader.usual[0].usual) {
		return reader
	}
	for _, l := range layouts {
		reader.byLayout[l.name] = findEach(b, l.questions...)
	}
	return reader
}

// read returns the column of row i's question, and its value, which is nil if there is none.
func (q questionReader) read(i int, l layout) (field, any) {
	if from, value := firstValue(q.byLayout[l.name], i); value != nil {
		return from, value
	}
	return firstValue(q.usual, i)
}

// A prompt is chat turns, or else raw text.
type prompt struct {
	turns []format.Message
	text  string
}

type promptList []prompt

func (a *Adapter) prompts(b *format.Batch, problems []problem) (promptList, error) {
	questions := a.newQuestionReader(b)
	template, err := bind(a.options.Template, b)
	if err != nil {
		return nil, err
	}
	if name := template.goldColumn(); name != "" {
		a.note(fmt.Sprintf("--template shows the model {%s}, which may give the answer away", name))
	}
	prompts := make(promptList, b.Len())
	for i := range prompts {
		var p prompt
		problem := &problems[i]
		from, value := questions.read(i, problem.layout)
		if value != nil {
			if p, err = a.read(row{b, i}, from, problem.gold.text); err != nil {
				return nil, err
			}
		} else if template == nil || template.asksQuestion(questions.usual) {
			return nil, noQuestion(b, i, questions.usual)
		}
		worded := false
		if value != nil {
			p, worded = a.word(row{b, i}, p, from, problem, template != nil)
		}
		if template != nil {
			p = p.withQuestion(template.fill(i, from, p.question(), problem.options))
		}
		if prompts[i], err = a.shape(p, from, worded); err != nil {
			return nil, fmt.Errorf("%s: %w", b.Where(i), err)
		}
		for _, name := range []string{format.Messages.Name(), format.Prompt.Name()} {
			if !a.changed[name] && (name != from.name || a.rewrites() || worded) && b.Value(name, i) != nil {
				a.changed[name] = true
			}
		}
	}
	return prompts, nil
}

func (a *Adapter) rewrites() bool { return a.options.Template != nil || a.options.System != "" }

func noQuestion(b *format.Batch, i int, fields []field) error {
	if fields == nil {
		return fmt.Errorf("%s: no column of questions, such as messages, prompt or question; "+
			"name yours with --column question=NAME; the columns are %s%s", b.Where(i), columnsOf(b), headerHint(b, i))
	}
	column, _, _ := strings.Cut(fields[0].name, ".")
	return fmt.Errorf("%s: %q is empty; fill it in or remove the row", b.Where(i), column)
}

// headerHint names the likely cause if a later row of a table has the name that its header lacks.
func headerHint(b *format.Batch, from int) string {
	const rowsOfTitle = 30
	for i := from; i < min(b.Len(), from+rowsOfTitle); i++ {
		for _, cell := range b.Row(i) {
			text, _ := cell.Value.(string)
			if slices.Contains(questionColumns, strings.ToLower(text)) {
				return fmt.Sprintf("; if %s is the header, remove the title above it", b.Where(i))
			}
		}
	}
	return ""
}

// read returns a row's prompt as the data has it, less any reply.
func (a *Adapter) read(r row, from field, gold string) (prompt, error) {
	all, err := from.turns(r.at)
	if err != nil {
		return prompt{}, err
	}
	if all == nil {
		text := template.AsText(from.value(r.at))
		if from.usual == "text" && !a.options.Demonstrations && endsInAnswer(text, gold) {
			return prompt{}, fmt.Errorf("%s: %q ends with the answer, as a text for supervised training does; "+
				"name the column of questions with --column question=NAME", r.data.Where(r.at), from.name)
		}
		return prompt{text: text}, nil
	}
	turns := a.withoutReply(all, from, gold)
	if len(turns) < len(all) {
		a.changed[from.name] = true
	}
	saysSomething := func(turn format.Message) bool { return strings.TrimSpace(turn.Content) != "" || turn.More != nil }
	if !slices.ContainsFunc(turns, saysSomething) {
		return prompt{}, fmt.Errorf("%s: %q has no turn to reply to; fill it in or remove the row",
			r.data.Where(r.at), from.name)
	}
	return prompt{turns: withSystem(turns, from, r)}, nil
}

var (
	// What leads in to an answer at the end of a text, and what may follow it, such as <|im_end|>.
	beforeAnswer = regexp.MustCompile(`(?i)(?:\\boxed\{|####|<answer>|(?:answer|response|assistant)(?: is|:|\n)|\nA:)[\s$*]*$`)
	afterAnswer  = regexp.MustCompile(`^(?:[\s$*.}]|<[^<>]*>)*$`)
)

func endsInAnswer(text, gold string) bool {
	at := strings.LastIndex(text, gold)
	return gold != "" && at >= 0 && afterAnswer.MatchString(text[at+len(gold):]) && beforeAnswer.MatchString(text[:at])
}

// lastUser returns the place of the last user turn, or -1.
func (p prompt) lastUser() int {
	for i, turn := range slices.Backward(p.turns) {
		if turn.Role == "user" {
			return i
		}
	}
	return -1
}

func (p prompt) question() string {
	if at := p.lastUser(); at >= 0 {
		return p.turns[at].Content
	}
	return p.text
}

func (p prompt) withQuestion(text string) prompt {
	if p.turns == nil {
		return prompt{text: text}
	}
	turns, at := slices.Clone(p.turns), p.lastUser()
	if at < 0 {
		return prompt{turns: append(turns, format.Message{Role: "user", Content: text})}
	}
	turns[at].Content = text
	return prompt{turns: turns}
}

// shape makes a prompt chat or raw text, as the options and its column say.
func (a *Adapter) shape(p prompt, from field, worded bool) (prompt, error) {
	how := "as chat turns"
	switch {
	case a.options.Raw:
		if p.turns != nil && (len(p.turns) > 1 || p.lastUser() < 0) {
			return p, fmt.Errorf("--raw cannot make one text of the chat turns in %q; leave it out", from.name)
		}
		p, how = prompt{text: p.question()}, "as raw text"
	case p.turns != nil:
	case from.usual == format.Prompt.Name() && !a.rewrites() && !worded:
		how = "as raw text with no chat template, as in TRL (--template {question} makes each a user message)"
	default:
		p, how = prompt{turns: []format.Message{{Role: "user", Content: p.text}}}, "each as a user message"
	}
	if system := a.options.System; system != "" {
		if p.turns[0].Role == "system" {
			a.note("--system replaces the data's own system message")
			p.turns = p.turns[1:]
		}
		p.turns = append([]format.Message{{Role: "system", Content: system}}, p.turns...)
	}
	source := `"` + from.name + `"`
	if from.name == "" {
		source = "--template"
	}
	a.note("prompts from " + source + ", " + how)
	return p, nil
}

// set adds messages, prompt or both, as the rows need.
func (list promptList) set(b *format.Batch) *format.Batch {
	turns, texts := make([][]format.Message, len(list)), make([]string, len(list))
	chat, raw := make([]bool, len(list)), make([]bool, len(list))
	for i, p := range list {
		turns[i], texts[i], chat[i], raw[i] = p.turns, p.text, p.turns != nil, p.turns == nil
	}
	if slices.Contains(chat, true) {
		b = format.Messages.Set(b, turns, raw)
	}
	if slices.Contains(raw, true) {
		b = format.Prompt.Set(b, texts, chat)
	}
	return b
}
