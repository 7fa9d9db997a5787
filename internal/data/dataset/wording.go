package dataset

// This file and wording_code.go add to a question what a model needs in order to answer it.
// A change to any of these texts changes prompt ids, and so the data that a resumed run sees.

import "strings"

const (
	// askForLetter does not depend on the gold, so it does not reveal how many options are correct.
	askForLetter = "\n\nEnd your reply with \"Answer:\" and the letter of each correct option."
	askForPhrase = "\n\nEnd your reply with \"Answer:\" and the answer in as few words as you can."
	// answerCue replaces both instructions under --raw, for a base model to continue.
	answerCue = "\nAnswer:"
)

// passageColumns hold the text that a question is about, as in SQuAD and RACE.
var passageColumns = []string{"context", "passage", "article"}

// addRequest returns the prompt with its options, passage and instructions. IsRequest reports whether rlpipe wrote
// the result as a request. Such a request goes to the model as a user message unless --raw is given.
func (c *Converter) addRequest(r row, p prompt, source field, task *problem) (_ prompt, isRequest bool) {
	if task.layout.request != nil && !p.isChat() {
		return prompt{text: task.layout.request(r, p.text, c.config.Raw)}, true
	}
	if c.config.Template != nil { // with --template, the user decides on the wording
		return p, false
	}
	isFinished := p.isChat() || source.isRawPrompt()
	if task.options != nil {
		if isFinished && task.options.shownIn(p.question()) {
			return p, false
		}
		question := task.options.appendTo(p.question())
		return p.withQuestion(c.frameQuestion(r, question, askForLetter)), true
	}
	if task.gold.verifier == aliasVerifier && !isFinished && !r.namesVerifier() {
		return prompt{text: c.frameQuestion(r, p.text, askForPhrase)}, true
	}
	return p, false
}

// frameQuestion puts the row's passage before a question, and an instruction after it.
func (c *Converter) frameQuestion(r row, question, instruction string) string {
	for _, column := range passageColumns {
		passage, _ := r.value(column).(string)
		passage = strings.TrimSpace(passage)
		if !strings.Contains(question, passage) { // this also skips an empty passage, which every text contains
			question = passage + "\n\n" + question
			break
		}
	}
	if c.config.Raw {
		return question + answerCue
	}
	return question + instruction
}

// requestUnchanged is for a layout whose questions are complete requests, even in the column prompt.
func requestUnchanged(_ row, question string, _ bool) string { return question }
