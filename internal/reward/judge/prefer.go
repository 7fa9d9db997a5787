package judge

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// WinsSuffix ends the name of the column in which prefer writes 1 for a win, 0.5 for a tie and 0 for a loss.
const WinsSuffix = "_wins"

func preferEntry(models *Models) method.Entry[verifier.Verifier] {
	return method.Entry[verifier.Verifier]{
		Name:    "prefer",
		Summary: "the probability that a model prefers the completion to another, averaged over both orders",
		New:     func() verifier.Verifier { return &preferVerifier{grader: grader{models: models}} },
	}
}

// preferVerifier compares each completion with a rival. It asks in both orders, which cancels a judge's
// bias for one position:
//
//	reward = (P(the completion is better) + 1 - P(the rival is better)) / 2
type preferVerifier struct {
	grader
	rivalColumn string
	showRubric  bool
	name        string
}

func (v *preferVerifier) Settings() []method.Setting {
	return v.settingsAfter(
		method.String(&v.rivalColumn, "against", "base_completion", "the column of the other completion"),
		method.Bool(&v.showRubric, "rubric", false, "show the model the criteria in the rubric column"),
		method.String(&v.name, "as", "prefer", "whether the completion wins goes to the column NAME_wins"),
	)
}

func (v *preferVerifier) Verify(rows *format.Batch) ([]verifier.Verdict, error) {
	submissions, err := v.submissions(rows)
	if err != nil {
		return nil, err
	}
	scan := format.NewScanner(rows)
	rivals := format.NewColumn[string](v.rivalColumn).Require(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}

	var chats []chat // two for each row
	for i, own := range submissions {
		request, err := v.request(rows, i)
		if err != nil {
			return nil, err
		}
		chats = append(chats,
			comparison(own.context, own.response, rivals[i]).prompt(request),
			comparison(own.context, rivals[i], own.response).prompt(request),
		)
	}
	probabilities, err := v.probabilitiesOfYes(chats)
	if err != nil {
		return nil, err
	}

	verdicts := make([]verifier.Verdict, len(submissions))
	for i, own := range submissions {
		ownIsBetter := probabilities[2*i]
		rivalIsBetter := probabilities[2*i+1]
		if own.response == rivals[i] {
			rivalIsBetter = ownIsBetter // equal texts tie, even if rounding makes the two probabilities differ
		}
		verdicts[i] = probabilityVerdict((ownIsBetter+1-rivalIsBetter)/2, "the judge prefers it with %.3f")
		if verdicts[i].Reward != nil {
			verdicts[i].Columns = format.Object{{Name: v.name + WinsSuffix, Value: wins(ownIsBetter, rivalIsBetter)}}
		}
	}
	return verdicts, nil
}

// request returns the question that the judge is asked about row i.
func (v *preferVerifier) request(rows *format.Batch, i int) (string, error) {
	const question = "Is the response better than the rival?" + askYesOrNo
	if !v.showRubric {
		return question, nil
	}
	rubric, err := ReadRubric(rows, i)
	if err != nil {
		return "", fmt.Errorf("%s: %w", rows.Where(i), err)
	}
	var criteria strings.Builder
	for _, criterion := range rubric {
		if criterion.text != "" {
			fmt.Fprintf(&criteria, "%s (%+g)\n", criterion.text, criterion.Weight)
		}
	}
	return "Judge by these criteria:\n" + criteria.String() + question, nil
}

func comparison(context, response, rival string) submission {
	return submission{context: context + template.Tagged("rival", rival) + "\n", response: response}
}

func wins(ownIsBetter, rivalIsBetter float64) float64 {
	if ownIsBetter == rivalIsBetter {
		return 0.5
	}
	return verifier.Indicator(ownIsBetter > rivalIsBetter)
}
