package judge

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

func judgeEntry(models *Models) method.Entry[verifier.Verifier] {
	return method.Entry[verifier.Verifier]{
		Name:    "judge",
		Summary: "the probability that a model answers yes to a question about the completion",
		New:     func() verifier.Verifier { return &judgeVerifier{grader: grader{models: models}} },
	}
}

// judgeVerifier asks a model one question about each completion:
//
//	reward = P(yes) / (P(yes) + P(no))
type judgeVerifier struct {
	grader
	question string
}

func (v *judgeVerifier) Settings() []method.Setting {
	return v.settingsAfter(
		method.String(&v.question, "question", "Is the response correct?", "what the model is asked"),
	)
}

func (v *judgeVerifier) Verify(rows *format.Batch) ([]verifier.Verdict, error) {
	submissions, err := v.submissions(rows)
	if err != nil {
		return nil, err
	}
	chats := make([]chat, len(submissions))
	for i, submission := range submissions {
		chats[i] = submission.prompt(v.question + askYesOrNo)
	}
	probabilities, err := v.probabilitiesOfYes(chats)
	if err != nil {
		return nil, err
	}
	verdicts := make([]verifier.Verdict, len(probabilities))
	for i, probability := range probabilities {
		verdicts[i] = probabilityVerdict(probability, "the judge's yes has %.3f")
	}
	return verdicts, nil
}
