package verifier

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// eachCompletion returns the verdict of judge on each row that has a completion.
func eachCompletion(rows *format.Batch, judge func(row int, completion string) Verdict) ([]Verdict, error) {
	completions, absent, err := format.Completion.Nullable(rows)
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, rows.Len())
	for row, completion := range completions {
		if absent[row] {
			verdicts[row].Reason = "no completion"
		} else {
			verdicts[row] = judge(row, completion)
		}
	}
	return verdicts, nil
}

// againstGold returns a verifier that gives judge each row with its gold answer, trimmed.
func againstGold(judge func(rows *format.Batch, row int, gold string) Verdict) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		if err := needColumn(rows, format.Answer.Name()); err != nil {
			return nil, err
		}
		return eachCompletion(rows, func(row int, _ string) Verdict {
			gold := strings.TrimSpace(goldOf(rows, row))
			if gold == "" {
				return Verdict{Reason: "no gold answer"}
			}
			return judge(rows, row, gold)
		})
	}
}

// goldOf returns a row's answer as text, and a list or an object as JSON.
func goldOf(rows *format.Batch, row int) string {
	if text, isText := rows.Value(format.Answer.Name(), row).(string); isText {
		return text
	}
	golds, _, err := format.Answer.Nullable(rows.Slice(row, row+1))
	if err != nil {
		return jsonText(rows.Value(format.Answer.Name(), row))
	}
	return golds[0]
}

func passOrFail(correct bool, extracted, reason string) Verdict {
	reward := 0.0
	if correct {
		reward = 1
	}
	return Verdict{Reward: &reward, Correct: &correct, Extracted: extracted, Reason: reason}
}

// needColumn returns the usual error if rows lack a column, whatever its type.
func needColumn(rows *format.Batch, name string) error {
	if rows.Has(name) {
		return nil
	}
	_, _, err := format.NewColumn[string](name).Nullable(rows)
	return err
}

// excerpt keeps a long text from filling the extracted or the reason column.
func excerpt(text string) string {
	const most = 1024
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// noAnswer is the verdict on a completion that has no final answer, for the reason given.
func noAnswer(reason error) Verdict { return passOrFail(false, "", reason.Error()) }

// unread marks a verdict as one that a judge may overrule.
func (v Verdict) unread() Verdict {
	v.Unread = true
	return v
}
