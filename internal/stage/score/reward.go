package score

// This file runs a reward model, which reads the rows' text with a tokenizer and a chat template of its own.

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// rewardRows are a reward model's results for a batch.
type rewardRows struct {
	scores   format.Cells[float64]
	failures map[int]string // why a row that was to be scored has no score
}

// reward returns rows with the reward model's scores, and with their part in the reward.
func (sc *scorer) reward(rows *format.Batch) (*format.Batch, error) {
	if rows.Has(format.Reward.Name()) && !sc.stage.Given("weight") {
		return nil, errors.New("the rows have a reward already; " +
			"give --weight W to add W times the score to it, or --weight 0 to leave it as it is")
	}
	results := rewardRows{scores: format.NullCells[float64](rows.Len()), failures: map[int]string{}}
	examples, err := sc.wholeTexts(rows, results.failures)
	if err != nil {
		return nil, err
	}
	if err := sc.runRewardModel(examples, results); err != nil {
		return nil, err
	}
	rows = format.NewColumn[float64](sc.config.As+"_reward").Store(rows, results.scores)
	if policy.SameFile(sc.config.RewardModel, sc.config.Run) && !rows.Has(format.Policy.Name()) {
		rows = format.Policy.Fill(rows, sc.loader.DefaultVersion()) // so that eval --log knows what was evaluated
	}
	if sc.config.Weight == 0 {
		return rows, nil
	}
	return results.addTo(rows, sc.config.Weight)
}

// wholeTexts returns each row's example, or nil. It notes the rows that the model cannot read in failures.
func (sc *scorer) wholeTexts(rows *format.Batch, failures map[int]string) ([]*train.Example, error) {
	text, err := sc.tokenizer()
	if err != nil {
		return nil, err
	}
	texts := make([][]int32, rows.Len())
	for i, isSelected := range query.Passing(rows, sc.where) {
		if !isSelected {
			continue
		}
		ids, err := text.WholeText(rows, i)
		if err != nil {
			return nil, err
		}
		if ids == nil {
			failures[i] = "no completion"
			continue
		}
		// The score of a text that was cut would be that of another answer.
		switch err := policy.CheckWholeText(ids, sc.loader.Config); {
		case errors.Is(err, policy.ErrTooLong):
			failures[i] = "too long for the reward model"
			sc.warnOfLength(fmt.Errorf("%s: %w", rows.Where(i), err))
		case err != nil:
			return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		default:
			texts[i] = ids
		}
	}
	groups, err := format.Groups(rows)
	if err != nil {
		return nil, err
	}
	return policy.PooledExamples(texts, groups, sc.loader.Config), nil
}

func (sc *scorer) runRewardModel(examples []*train.Example, results rewardRows) error {
	m, err := sc.loader.Load(sc.loader.DefaultVersion())
	if err != nil {
		return err
	}
	rowOf := map[*train.Example]int{}
	var present []*train.Example
	for row, example := range examples {
		if example != nil {
			rowOf[example] = row
			present = append(present, example)
		}
	}
	if sc.loader.Info.Fixed[policy.HeadKey] == policy.RewardModelHead && !hasScalarHead(m) {
		// This is version 0 of a run that gave the model a new head. Only a baseline can be meant to have no scores.
		if sc.config.Policy == "" {
			return fmt.Errorf("the run %s has not trained its reward model yet", sc.config.RewardModel)
		}
		for _, row := range rowOf {
			results.scores.Put(row, 0)
		}
		return nil
	}
	scoreOf, err := scoreRule(m.ActiveClassifier(), sc.config.Label)
	if err != nil {
		return fmt.Errorf("%s %w", sc.config.RewardModel, err)
	}
	return sc.run(m, present, func(e *train.Example, scores train.Scores) {
		score := scoreOf(scores.Values)
		if math.IsNaN(score) || math.IsInf(score, 0) {
			results.failures[rowOf[e]] = fmt.Sprint("the reward model gave ", score)
			return
		}
		results.scores.Put(rowOf[e], score)
	})
}

func hasScalarHead(m *model.Model) bool {
	classifier := m.ActiveClassifier()
	return classifier != nil && len(classifier.Labels) == 1
}

// scoreRule returns the function that makes one score of a classifier's outputs. A single output is the score itself.
// Several are treated as transformers' text-classification pipeline treats them, and label then picks one.
func scoreRule(classifier *model.Classifier, label string) (func(outputs []float64) float64, error) {
	switch {
	case classifier == nil:
		return nil, errors.New("is a language model, and not a sequence classifier; " +
			"update --loss pairs trains one from it, and verify --judge asks it in words")
	case classifier.PerToken:
		return nil, errors.New("gives each token a value, and a text no score; give it as --critic-model")
	case label == "" && len(classifier.Labels) == 1:
		return func(outputs []float64) float64 { return outputs[0] }, nil
	}
	index, err := findLabel(classifier.Labels, label)
	if err != nil {
		return nil, err
	}
	switch {
	case len(classifier.Labels) == 1 || classifier.ProblemType == "regression":
		return func(outputs []float64) float64 { return outputs[index] }, nil
	case classifier.ProblemType == "multi_label_classification":
		return func(outputs []float64) float64 { return 1 / (1 + math.Exp(-outputs[index])) }, nil
	}
	return func(outputs []float64) float64 { return math.Exp(outputs[index] - floats.LogSumExp(outputs)) }, nil
}

// findLabel takes a label's name, or else its number.
func findLabel(labels []string, label string) (int, error) {
	if index := slices.Index(labels, label); index >= 0 && label != "" {
		return index, nil
	}
	index, err := strconv.Atoi(label)
	if err != nil || index < 0 || index >= len(labels) {
		return 0, fmt.Errorf("has the labels %.200s; name the one to reward with --label", strings.Join(labels, ", "))
	}
	return index, nil
}

// addTo adds the weighted scores to the rewards, or makes them the rewards if there are none.
// As in a sum of verifiers, a row is unscorable if either part is.
func (r rewardRows) addTo(rows *format.Batch, weight float64) (*format.Batch, error) {
	scan := format.NewScanner(rows)
	earlier := format.Reward.Lookup(scan)
	verdicts := format.Correct.Lookup(scan)
	reasons := format.Reason.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	standsAlone := !rows.Has(format.Reward.Name())
	rewards := format.NullCells[float64](rows.Len())
	keptVerdicts := format.NullCells[bool](rows.Len())
	for i := range rows.Len() {
		if failure, failed := r.failures[i]; failed {
			reasons.Put(i, failure)
			continue
		}
		if earlier.Has(i) || standsAlone && r.scores.Has(i) {
			rewards.Put(i, earlier.Or(i, 0)+weight*r.scores.Or(i, 0))
		}
		if verdicts.Has(i) {
			keptVerdicts.Put(i, verdicts.Values[i])
		}
	}
	if rows.Has(format.Correct.Name()) {
		rows = format.Correct.Store(rows, keptVerdicts)
	}
	return format.Reason.Store(format.Reward.Store(rows, rewards), reasons), nil
}
