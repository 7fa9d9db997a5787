package verifier

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// A Row is one rollout, as a verifier reads it.
type Row struct {
	// Completion is all that the model wrote, with its reasoning. Most verifiers want [Row.Reply] instead.
	Completion string

	batch *format.Batch
	index int
}

// RowAt returns row i of a batch. Completion is "" if the row has no completion.
func RowAt(rows *format.Batch, i int) Row {
	row := Row{batch: rows, index: i}
	row.Completion = row.Text(format.Completion.Name())
	return row
}

// eachRow returns the verdict of check on each row. A row without a completion is unscorable.
// It is an error if the batch lacks one of the required columns.
func eachRow(rows *format.Batch, check func(Row) Verdict, required ...string) ([]Verdict, error) {
	for _, name := range required {
		if err := RequireColumn(rows, name); err != nil {
			return nil, err
		}
	}
	scan := format.NewScanner(rows)
	completions := format.Completion.RequireNullable(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, rows.Len())
	for i, completion := range completions.Values {
		if completions.Has(i) {
			verdicts[i] = check(Row{Completion: completion, batch: rows, index: i})
		} else {
			verdicts[i] = Unscorable(noCompletion)
		}
	}
	return verdicts, nil
}

// RequireColumn returns the stream's usual error if rows lack a column. The column may have any type.
func RequireColumn(rows *format.Batch, name string) error {
	if rows.Has(name) {
		return nil
	}
	scan := format.NewScanner(rows)
	format.NewColumn[string](name).RequireNullable(scan)
	return scan.Err()
}

// Value returns the row's cell in a column, or nil.
func (r Row) Value(column string) any { return r.batch.Value(column, r.index) }

// Text returns the row's cell in a column if that is text, and otherwise "".
func (r Row) Text(column string) string {
	text, _ := r.Value(column).(string)
	return text
}

// JSON returns the row's cell in a column as JSON. A text cell is assumed to hold JSON already, as in a CSV file.
func (r Row) JSON(column string) string { return asJSON(r.Value(column)) }

func asJSON(cell any) string {
	if text, ok := cell.(string); ok {
		return text
	}
	return string(format.AppendJSON(nil, cell))
}

// Gold returns the answer column as text. A list or an object comes as JSON.
func (r Row) Gold() string {
	cell := r.Value(format.Answer.Name())
	if text, ok := cell.(string); ok {
		return text
	}
	scan := format.NewScanner(r.alone())
	golds := format.Answer.RequireNullable(scan)
	if scan.Err() != nil {
		return asJSON(cell)
	}
	return golds.Values[0]
}

// Question returns the last user message, or else the raw prompt, or else "".
func (r Row) Question() string {
	for _, message := range slices.Backward(r.messages(format.Messages)) {
		if message.Role == "user" {
			return message.Content
		}
	}
	return r.Text(format.Prompt.Name())
}

// Reply returns what the model says to the user, after its reasoning and its tool calls.
// If there is no such text, the error says why, and can serve as a verdict's reason.
func (r Row) Reply() (final.Reply, error) { return r.lastTurn().Reply() }

// FinalAnswer returns the answer that the math verifier extracts from the last turn, such as `\frac{1}{2}`,
// and whether there is an answer. [mathanswer.Number] converts the answer to a float64.
// Like math, it looks for the gold's kind of answer: a number, a formula or words. Without a gold, it seeks a number.
func (r Row) FinalAnswer() (answer string, found bool) {
	gold := r.Gold()
	if !mathanswer.IsUsableGold(gold) {
		gold = "0"
	}
	result, _ := mathanswer.Check(r.lastTurn(), gold, mathanswer.Options{Question: r.Question()}) // The gold is usable.
	return result.Extracted, result.Extracted != ""
}

// naturalFinishes are the values of finish, from rlpipe and from servers, which mean that the model ended
// its text itself. Any other value, such as length or the name of a stopping rule, means that it was cut off.
var naturalFinishes = []string{"", "stop", "turns", "tool_calls", "eos", "end_turn", "stop_sequence", "completed"}

// lastTurn returns the text that must hold the answer: the completion or, in an episode, the policy's last turn.
func (r Row) lastTurn() final.Completion {
	finish := cmp.Or(r.Text(format.Finish.Name()), r.Text("finish_reason"))
	completion := final.Completion{
		Text:              r.Completion,
		StartsInReasoning: r.startsInReasoning(),
		Cut:               !slices.Contains(naturalFinishes, strings.ToLower(finish)),
		// A server takes tool calls out of the text, so only finish shows them.
		EndsInToolCall: finish == "tool_calls",
	}
	turn, isEpisode := lastAssistantTurn(r.messages(format.Turns))
	if isEpisode {
		calls, _ := turn.More.Get("tool_calls")
		completion.Text = turn.Content
		completion.EndsInToolCall = calls != nil && asJSON(calls) != "[]"
	}
	completion.Text = r.openChannel() + completion.Text
	return completion
}

// lastAssistantTurn returns the policy's last turn in an episode. An environment may interrupt a turn
// with text of its own. That text is left out, and the pieces around it are joined.
func lastAssistantTurn(turns []format.Message) (turn format.Message, found bool) {
	for _, message := range slices.Backward(turns) {
		switch {
		case message.Role == "assistant" && found:
			turn.Content = message.Content + "\n" + turn.Content
		case message.Role == "assistant":
			turn = message
			found = true
		case message.Role != "environment" && found:
			return turn, true
		}
	}
	return turn, found
}

// startsInReasoning reports whether the prompt has already opened the reasoning, as with a trailing <think>.
// The column starts_in_reasoning takes precedence, because sample wrote it after seeing the rendered chat template.
func (r Row) startsInReasoning() bool {
	opened, known := r.Value(format.StartsInReasoning.Name()).(bool)
	if known {
		return opened
	}
	return final.OpensReasoning(r.textBeforeCompletion())
}

// openChannel returns the header of the channel that the prompt has opened for the reasoning, or "".
func (r Row) openChannel() string {
	if !r.startsInReasoning() {
		return ""
	}
	return cmp.Or(r.Text(format.StartsInChannel.Name()), final.OpenChannel(r.textBeforeCompletion()))
}

// textBeforeCompletion returns the raw prompt, or the beginning of the turn that a chat's completion continues.
func (r Row) textBeforeCompletion() string {
	messages := r.messages(format.Messages)
	if len(messages) == 0 {
		return r.Text(format.Prompt.Name())
	}
	last := messages[len(messages)-1]
	if last.Role != "assistant" {
		return ""
	}
	return "\n" + last.Content
}

func (r Row) messages(column format.Column[[]format.Message]) []format.Message {
	if !r.batch.Has(column.Name()) {
		return nil // the common case, which needs no allocation
	}
	return Conversations(r.alone(), column)[0]
}

// alone returns a batch that holds only this row.
func (r Row) alone() *format.Batch { return r.batch.Slice(r.index, r.index+1) }

// Conversations returns each row's list of messages in a column. The lists are nil if the column is
// missing, or if another trainer's rows use its name for something else.
func Conversations(rows *format.Batch, column format.Column[[]format.Message]) [][]format.Message {
	return column.Lookup(format.NewScanner(rows)).Values
}
