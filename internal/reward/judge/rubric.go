package judge

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// ScoresSuffix ends the name of the column in which rubric writes the score of each criterion.
const ScoresSuffix = "_scores"

func rubricEntry(models *Models) method.Entry[verifier.Verifier] {
	return method.Entry[verifier.Verifier]{
		Name:    "rubric",
		Summary: "the weighted mean of a model's scores on the criteria in the rubric column",
		New:     func() verifier.Verifier { return &rubricVerifier{grader: grader{models: models}} },
	}
}

// rubricVerifier has a model score each criterion of a row's rubric from 0 to 1. With weights w and scores s,
//
//	reward = (sum of w*s where w > 0, plus sum of |w|*(1-s) where w < 0) / (sum of |w|)
//
// The formula is this project's own, and is not taken from a paper's code.
type rubricVerifier struct {
	grader
	form      string
	retries   int
	maxTokens int
	name      string
}

func (v *rubricVerifier) Settings() []method.Setting {
	return v.settingsAfter(
		method.Choice(&v.form, "form", []string{"json", "yes"},
			"ask for all scores in one reply, or take each as a probability of yes"),
		method.Int(&v.retries, "retries", 2, "how often to ask again after a reply that cannot be read").Min(0).Max(100),
		method.Int(&v.maxTokens, "tokens", 256, "the most tokens in a reply").Min(1),
		method.String(&v.name, "as", "rubric", "the scores go to the column NAME_scores"),
	)
}

// Init accepts a missing model, because rubrics whose criteria are all patterns need no model.
func (v *rubricVerifier) Init() error { return v.openModel() }

func (v *rubricVerifier) Verify(rows *format.Batch) ([]verifier.Verdict, error) {
	if err := verifier.RequireColumn(rows, rubricColumn); err != nil {
		return nil, err
	}
	submissions, err := v.submissions(rows)
	if err != nil {
		return nil, err
	}
	cards := make([]*scorecard, rows.Len())
	var forJudge []*scorecard
	for i := range cards {
		rubric, err := ReadRubric(rows, i)
		if err != nil {
			cards[i] = &scorecard{failure: err.Error()}
			continue
		}
		cards[i] = newScorecard(submissions[i], rubric)
		if slices.ContainsFunc(rubric, Criterion.needsJudge) {
			forJudge = append(forJudge, cards[i])
		}
	}
	if err := v.score(forJudge); err != nil {
		return nil, err
	}
	verdicts := make([]verifier.Verdict, len(cards))
	for i, card := range cards {
		verdicts[i] = v.verdict(card)
	}
	return verdicts, nil
}

func (v *rubricVerifier) score(cards []*scorecard) error {
	switch {
	case len(cards) == 0:
		return nil
	case v.model == nil:
		return errNoJudge
	case v.form == "yes":
		return v.scoreOneByOne(cards)
	default:
		return v.scoreAsJSON(cards)
	}
}

func (v *rubricVerifier) verdict(card *scorecard) verifier.Verdict {
	if card.failure != "" {
		return verifier.Crashed(card.failure)
	}
	stored := make([]float32, len(card.scores))
	for i, score := range card.scores {
		stored[i] = float32(score)
	}
	return verifier.Verdict{
		Reward:  new(card.rubric.Reward(card.scores)),
		Reason:  fmt.Sprintf("the criteria score %.2g", stored),
		Columns: format.Object{{Name: v.name + ScoresSuffix, Value: stored}},
	}
}

const askForJSON = "Reply with only a JSON object that has each criterion's number and its score, " +
	`from 0 (not true of the response) to 1 (true), as in {"NUMBER": SCORE}.`

// scoreAsJSON asks for all of a card's scores in one reply. A retry continues the chat after the unreadable
// reply, because at temperature 0 the same prompt would only get the same reply again.
func (v *rubricVerifier) scoreAsJSON(cards []*scorecard) error {
	chats := make([]chat, len(cards))
	for i, card := range cards {
		chats[i] = card.submission.prompt("Criteria:\n" + numberedCriteria(card.rubric) + askForJSON)
	}
	for attempt := 0; attempt <= v.retries && len(cards) > 0; attempt++ {
		replies, err := v.replies(chats, v.maxTokens)
		if err != nil {
			return err
		}
		var retryCards []*scorecard
		var retryChats []chat
		for i, card := range cards {
			if readScores(replies[i], card) {
				card.failure = ""
				continue
			}
			card.failure = fmt.Sprintf("the judge's reply cannot be read: %.200q", replies[i])
			retryCards = append(retryCards, card)
			retryChats = append(retryChats, slices.Concat(chats[i], chat{
				{Role: "assistant", Content: template.WithoutSpecials(replies[i])},
				{Role: "user", Content: askForJSON},
			}))
		}
		cards = retryCards
		chats = retryChats
	}
	return nil
}

// numberedCriteria lists the criteria that need the judge, each under its position in the whole rubric.
func numberedCriteria(rubric Rubric) string {
	var list strings.Builder
	for i, criterion := range rubric {
		if criterion.needsJudge() {
			fmt.Fprintf(&list, "%d. %s\n", i+1, criterion.text)
		}
	}
	return list.String()
}

var flatJSONObject = regexp.MustCompile(`\{[^{}]*\}`)

// readScores fills in a card from the last JSON object in a reply, and reports whether the object had any score.
// A criterion that the object leaves out scores 0.
func readScores(reply string, card *scorecard) (ok bool) {
	objects := flatJSONObject.FindAllString(reply, -1)
	if len(objects) == 0 {
		return false
	}
	var byNumber map[string]any
	if err := json.Unmarshal([]byte(objects[len(objects)-1]), &byNumber); err != nil {
		return false
	}
	for i, criterion := range card.rubric {
		if !criterion.needsJudge() {
			continue
		}
		switch score := byNumber[strconv.Itoa(i+1)].(type) {
		case nil:
			card.scores[i] = 0
		case float64:
			card.scores[i] = min(1, max(0, score))
			ok = true
		case bool:
			card.scores[i] = verifier.Indicator(score)
			ok = true
		default:
			return false
		}
	}
	return ok
}
