package judge

// This file reads a row's rubric, and scores it criterion by criterion.

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

const (
	rubricColumn = "rubric"
	maxCriteria  = 1000
)

// A Rubric is a list of criteria for one completion.
type Rubric []Criterion

// A Criterion is a statement that may be true of a completion.
type Criterion struct {
	// Weight is negative if the statement describes a fault.
	Weight float64

	text    string
	pattern *regexp.Regexp // if set, a match with it decides the criterion, and no judge is asked
}

func (c Criterion) needsJudge() bool { return c.pattern == nil }

var errRubricForm = fmt.Errorf("the rubric must be a list of 1 to %d texts, "+
	`or of objects such as {"criterion": "It gives the date", "weight": 2}`, maxCriteria)

// ReadRubric reads the rubric column of row i, which holds a list, or a list as JSON text.
func ReadRubric(rows *format.Batch, i int) (Rubric, error) {
	var items []json.RawMessage
	err := json.Unmarshal([]byte(template.AsText(rows.Value(rubricColumn, i))), &items)
	if err != nil || len(items) == 0 || len(items) > maxCriteria {
		return nil, errRubricForm
	}
	rubric := make(Rubric, len(items))
	totalWeight := 0.0
	for at, item := range items {
		rubric[at], err = readCriterion(item)
		if err != nil {
			return nil, err
		}
		totalWeight += math.Abs(rubric[at].Weight)
	}
	if totalWeight == 0 || math.IsInf(totalWeight, 0) {
		return nil, errors.New("the rubric's weights must be finite, and not all 0")
	}
	return rubric, nil
}

// readCriterion reads a criterion that is a string or an object. Data sets differ in the object's keys.
func readCriterion(item json.RawMessage) (Criterion, error) {
	var fields struct {
		Criterion, Description string
		Pattern, Contains      string
		Weight, Points         *float64
	}
	isText := json.Unmarshal(item, &fields.Criterion) == nil
	if !isText && json.Unmarshal(item, &fields) != nil {
		return Criterion{}, errRubricForm
	}
	criterion := Criterion{
		Weight: *cmp.Or(fields.Weight, fields.Points, new(1.0)),
		text:   cmp.Or(fields.Criterion, fields.Description),
	}
	pattern := cmp.Or(fields.Pattern, regexp.QuoteMeta(fields.Contains))
	if pattern == "" {
		if criterion.text == "" {
			return Criterion{}, errRubricForm
		}
		return criterion, nil
	}
	var err error
	criterion.pattern, err = regexp.Compile(pattern)
	if err != nil {
		return Criterion{}, fmt.Errorf("the rubric's pattern: %w", err)
	}
	return criterion, nil
}

// Reward returns the share of the total weight that scores earn. Each score says, from 0 to 1, how true
// its criterion is of the completion. A criterion with a negative weight describes a fault, and earns its absolute
// weight if the fault is absent.
func (r Rubric) Reward(scores []float64) float64 {
	var earned, total float64
	for i, criterion := range r {
		total += math.Abs(criterion.Weight)
		if criterion.Weight > 0 {
			earned += criterion.Weight * scores[i]
		} else {
			earned -= criterion.Weight * (1 - scores[i])
		}
	}
	return earned / total
}

// A scorecard collects the scores of one submission on its rubric.
type scorecard struct {
	submission submission
	rubric     Rubric
	scores     []float64 // one score for each criterion
	failure    string    // if it is not empty, the scores are unusable for this reason
}

// newScorecard scores the criteria that are patterns, and leaves the other scores at 0 until the judge is asked.
func newScorecard(submission submission, rubric Rubric) *scorecard {
	card := &scorecard{submission: submission, rubric: rubric, scores: make([]float64, len(rubric))}
	for i, criterion := range rubric {
		if !criterion.needsJudge() && criterion.pattern.MatchString(submission.response) {
			card.scores[i] = 1
		}
	}
	return card
}

// scoreOneByOne asks about each criterion in a chat of its own, and takes the probability of yes as its score.
func (g *grader) scoreOneByOne(cards []*scorecard) error {
	var chats []chat
	var targets []*float64 // the score that each chat decides
	for _, card := range cards {
		for i, criterion := range card.rubric {
			if criterion.needsJudge() {
				request := "Criterion: " + criterion.text + "\nIs that true of the response?" + askYesOrNo
				chats = append(chats, card.submission.prompt(request))
				targets = append(targets, &card.scores[i])
			}
		}
	}
	probabilities, err := g.probabilitiesOfYes(chats)
	if err != nil {
		return err
	}
	for i, probability := range probabilities {
		*targets[i] = probability
	}
	for _, card := range cards {
		if slices.ContainsFunc(card.scores, math.IsNaN) {
			card.failure = saidNeither
		}
	}
	return nil
}
